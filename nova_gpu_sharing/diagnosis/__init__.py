# SPDX-License-Identifier: Apache-2.0
"""Show an operator what a compute host is doing. Nothing here writes."""
