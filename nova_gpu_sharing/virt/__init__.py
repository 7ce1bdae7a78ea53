# SPDX-License-Identifier: Apache-2.0
"""The compute host: read the domains, plan, apply the difference."""
