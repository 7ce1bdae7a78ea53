# SPDX-License-Identifier: Apache-2.0
"""What ``nova-gpu-sharing check`` looks at. Nothing here writes."""
