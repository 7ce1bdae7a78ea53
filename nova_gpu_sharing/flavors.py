# SPDX-License-Identifier: Apache-2.0
"""Read the extra specs from Nova's own objects."""

from typing import Any

from nova_gpu_sharing import specs


def sharing(flavor: Any, numa_topology: Any) -> specs.Sharing | None:
    """As specs.parse, counting the vCPUs that Nova has made dedicated."""
    return specs.parse(
        flavor.extra_specs, flavor.vcpus, dedicated_vcpus(numa_topology)
    )


def dedicated_vcpus(numa_topology: Any) -> int:
    cells = numa_topology.cells if numa_topology else ()
    return sum(len(cell.pcpuset) for cell in cells if "pcpuset" in cell)
