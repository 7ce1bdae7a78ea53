# SPDX-License-Identifier: Apache-2.0
"""How each host would stand if it took the request.

A summary is up to a minute old. Nova's own counts follow every claim and each
instance of a multi-create, so the difference is load that is on its way.
"""

from collections.abc import Sequence
from typing import Any

from nova_gpu_sharing import summary
from nova_gpu_sharing.scheduler import demand as demands
from nova_gpu_sharing.scheduler import locality

#: The use of CPU, memory and network, and the load of the GPU's node, where 1
#: is full; then the harm to GPU work, on the scale of 1 minus ability. A plain
#: tuple, as a named one would cost a fifth of the weigher's time.
Outlook = tuple[float, float, float, float, float]

#: The harm of taking all of a request from what free GPUs need.
STRANDING = 0.5
#: Of leaving a host's GPUs partly used, which turns larger flavors away.
FRAGMENTING = 0.1
#: Of joining latency guests that wait for DELAYED_PERMILLE of their time.
DELAYING = 0.3
DELAYED_PERMILLE = 100
#: Of putting a GPU and its RDMA device on different nodes.
PARTING = 1.0

#: A new vCPU is taken to be this much busier than the cloud's average.
CAUTION = 1.5
#: The least that it is taken to use, in CPUs. An idle cloud says little.
_LEAST_USE = 0.1
#: A long run queue says that a host is full, but not by how much.
_MOST_DELAY_PERMILLE = 500


def project(
    hosts: Sequence[Any],
    reports: Sequence[summary.Summary | None],
    demand: demands.Demand,
) -> list[Outlook]:
    vcpu_use, vcpu_network = _averages(reports)
    new_vcpu_use = vcpu_use * CAUTION
    own_use = max(
        demand.competing_vcpus * new_vcpu_use,
        demand.guarantee_millicores / 1000,
    )
    vcpus, ram_mb = demand.vcpus, demand.ram_mb
    delaying = DELAYING / DELAYED_PERMILLE if demand.competing_vcpus else 0.0
    locator = locality.Locator(demand) if demand.has_devices else None

    outlooks = []
    for host, report in zip(hosts, reports, strict=True):
        total_mb = host.total_usable_ram_mb or 1
        if report is None:
            # Its instances are taken to be like the measured ones.
            cpu = host.vcpus_used * vcpu_use + own_use
            cpu /= host.vcpus_total or cpu or 1
            memory = 1 - (host.free_ram_mb - ram_mb) / total_mb
            network = host.vcpus_used * vcpu_network
            outlooks.append((cpu, memory, network, cpu, 0.0))
            continue

        (
            _,
            cpus,
            cpu_permille,
            memory_permille,
            network_permille,
            delay_permille,
            latency_delay_permille,
            _,
            known_vcpus,
            vcpus_per_gpu,
            ram_mb_per_gpu,
            _,
            _,
            _,
        ) = report
        since = host.vcpus_used - known_vcpus
        coming = own_use + since * (new_vcpu_use if since > 0 else vcpu_use)
        coming = coming / cpus if cpus else 0.0
        if delay_permille > _MOST_DELAY_PERMILLE:
            delay_permille = _MOST_DELAY_PERMILLE
        node = cpu = (cpu_permille + delay_permille) / 1000 + coming
        harm = latency_delay_permille * delaying
        if harm > DELAYING:
            harm = DELAYING

        if ram_mb_per_gpu:
            free_gpus = locality.free_gpus(host, report)
            if locator:
                gpus, load, apart = locator.fit(host, report)
                free_gpus -= gpus
                harm += PARTING * apart
                if load is not None:
                    node = load + coming
                if gpus and free_gpus > 0:
                    harm += FRAGMENTING * free_gpus / (free_gpus + gpus)
            if free_gpus > 0:
                # The part of the request that the free GPUs would miss.
                spare_mb = (
                    host.free_ram_mb
                    + total_mb * (host.ram_allocation_ratio - 1)
                    - free_gpus * ram_mb_per_gpu
                )
                spare_vcpus = (
                    cpus * host.cpu_allocation_ratio
                    - host.vcpus_used
                    - free_gpus * vcpus_per_gpu
                )
                if spare_mb < ram_mb or spare_vcpus < vcpus:
                    spare = min(spare_mb / ram_mb, spare_vcpus / vcpus)
                    harm += STRANDING * (1 - spare if spare > 0 else 1)
        outlooks.append(
            (
                cpu,
                memory_permille / 1000 + ram_mb / total_mb,
                network_permille / 1000 + (since + vcpus) * vcpu_network,
                node,
                harm,
            )
        )
    return outlooks


def _averages(
    reports: Sequence[summary.Summary | None],
) -> tuple[float, float]:
    """The CPUs, and the part of a link, that the average vCPU uses."""
    known = list(filter(None, reports))
    vcpus = cpu_permille = network_permille = 0
    # A few hundred hosts give as good an average as all.
    for report in known[:: len(known) // 200 + 1]:
        if report.measured_vcpus > 0:
            vcpus += report.measured_vcpus
            cpu_permille += report.cpu_permille * report.shared_cpus
            network_permille += report.network_permille
    scale = 1000 * vcpus or 1
    use = min(max(cpu_permille / scale, _LEAST_USE), 1.0)
    return use, network_permille / scale
