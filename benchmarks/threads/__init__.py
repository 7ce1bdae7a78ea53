# SPDX-License-Identifier: Apache-2.0
"""The benchmark of threaded GPU programs."""
