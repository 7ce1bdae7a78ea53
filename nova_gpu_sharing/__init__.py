# SPDX-License-Identifier: Apache-2.0
"""GPU instances on shared host CPUs, at dedicated-core speed."""
