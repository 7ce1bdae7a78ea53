# SPDX-License-Identifier: Apache-2.0
"""One GPU instance and CPU tenants that do real work, on a whole host."""
