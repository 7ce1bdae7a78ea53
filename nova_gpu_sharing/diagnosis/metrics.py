# SPDX-License-Identifier: Apache-2.0
"""A host's status as Prometheus metrics."""

from collections.abc import Callable, Iterator

from prometheus_client import core
from prometheus_client import registry

from nova_gpu_sharing import specs
from nova_gpu_sharing.diagnosis import host_status
from nova_gpu_sharing.virt.kernel import sampler

_PREFIX = "nova_gpu_sharing_"

#: Name, help and value of each gauge of an instance; None leaves it out.
_GAUGES: tuple[
    tuple[str, str, Callable[[host_status.Instance], float | None]], ...
] = (
    (
        "guarantee_cpus",
        "CPU time that the instance is guaranteed, in host CPUs.",
        lambda i: _cpus(i.guest.tenant.sharing.guarantee_millicores),
    ),
    (
        "vcpu_guarantee_cpus",
        "The part of that guarantee that each shared vCPU has.",
        lambda i: (
            _cpus(i.guest.tenant.vcpu_guarantee_millicores)
            if i.planned
            else None
        ),
    ),
    (
        "entitlement_cpus",
        "CPU time that it gets when every instance is busy, in host CPUs.",
        lambda i: (
            _cpus(i.planned.entitlement_millicores) if i.planned else None
        ),
    ),
    (
        "vcpu_limit_cpus",
        "The flavor's cap on each vCPU, in host CPUs.",
        lambda i: (
            (limit := i.guest.tenant.sharing.limit_percent) and limit / 100
        ),
    ),
    (
        "boosted",
        "1 while a latency instance is boosted.",
        lambda i: i.is_boosted if i.guest.tenant.is_latency else None,
    ),
    (
        "drift",
        "How many settings in the kernel differ from the plan.",
        lambda i: len(i.drift),
    ),
)

#: Name, help and sampler.Counters field of each counter of a vCPU.
_COUNTERS = (
    ("vcpu_run_seconds", "Time that the vCPU ran.", "run_ns"),
    (
        "vcpu_delay_seconds",
        "Time that it was ready and did not run, throttling included.",
        "delay_ns",
    ),
    (
        "vcpu_throttled_seconds",
        "Time that a quota held it back.",
        "throttled_ns",
    ),
)


class Collector(registry.Collector):
    def __init__(self, read: Callable[[], host_status.HostStatus]) -> None:
        self._read = read

    def collect(self) -> Iterator[core.Metric]:
        status = self._read()
        yield core.GaugeMetricFamily(
            f"{_PREFIX}shared_cpus",
            "The host's CPUs that are shared and online.",
            len(status.machine.host.cpus),
        )
        yield core.CounterMetricFamily(
            f"{_PREFIX}shared_idle_seconds",
            "The time for which those have been idle.",
            sampler.CpuTimes.read().idle_s(status.machine.host.shared),
        )
        yield core.GaugeMetricFamily(
            f"{_PREFIX}offered_cpus",
            "CPU time that the host offers as guarantees, in host CPUs.",
            _cpus(status.sales.offered),
        )
        yield core.GaugeMetricFamily(
            f"{_PREFIX}oversold_cpus",
            "How far its running instances' guarantees exceed that.",
            _cpus(status.sales.excess_millicores),
        )
        instances = {i.guest.domain.uuid: i for i in status.instances}

        # Names stay out of the other series: users can change them.
        info = core.InfoMetricFamily(f"{_PREFIX}instance", "An instance.")
        for uuid, instance in instances.items():
            labels = {
                "uuid": uuid,
                "name": instance.guest.domain.display_name,
                "project": instance.guest.domain.project_id,
                "class": instance.guest.tenant.sharing.cpu_class.value,
            }
            info.add_metric([], labels)
        yield info

        for name, text, value_of in _GAUGES:
            gauge = core.GaugeMetricFamily(
                _PREFIX + name, text, labels=["uuid"]
            )
            for uuid, instance in instances.items():
                if (value := value_of(instance)) is not None:
                    gauge.add_metric([uuid], float(value))
            yield gauge

        totals = {uuid: i.counters() for uuid, i in instances.items()}
        for name, text, field in _COUNTERS:
            counter = core.CounterMetricFamily(
                _PREFIX + name, text, labels=["uuid", "vcpu"]
            )
            for uuid, vcpus in totals.items():
                if (
                    field == "throttled_ns"
                    and not instances[uuid].is_from_kernel
                ):
                    continue
                for index, total in sorted(vcpus.items()):
                    seconds = getattr(total, field) / 1e9
                    counter.add_metric([uuid, str(index)], seconds)
            yield counter


def _cpus(millicores: float) -> float:
    return millicores / specs.MILLICORES_PER_CPU
