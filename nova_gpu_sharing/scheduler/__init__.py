# SPDX-License-Identifier: Apache-2.0
"""The filter and the weigher, under the names that nova.conf uses."""

from nova_gpu_sharing.scheduler.filter import GpuSharingFilter
from nova_gpu_sharing.scheduler.weigher import GpuSharingWeigher

__all__ = ["GpuSharingFilter", "GpuSharingWeigher"]
