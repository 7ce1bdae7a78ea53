# SPDX-License-Identifier: Apache-2.0
"""Jobs that share one GPU: by weight, and by the driver's time-slicing."""
