# SPDX-License-Identifier: Apache-2.0
"""hybrid-sync beside the driver's waits and the paper's, on a real GPU."""
