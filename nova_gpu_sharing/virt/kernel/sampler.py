# SPDX-License-Identifier: Apache-2.0
"""Measure vCPUs and CPUs from the host kernel's own counters.

libvirt reports run-queue delay too, but at many times the cost and without
the throttled time that must be taken out of it.
"""

from collections.abc import Callable, Iterable, Mapping
import dataclasses
import os
import pathlib
import time
from typing import NamedTuple, Protocol

from nova_gpu_sharing import planning
from nova_gpu_sharing import specs
from nova_gpu_sharing.planning import feedback
from nova_gpu_sharing.virt.kernel import cgroups

PROC = pathlib.Path("/proc")
clock_ns = time.monotonic_ns


class Counters(NamedTuple):
    """One vCPU's totals since it started."""

    at_ns: int
    run_ns: int
    delay_ns: int
    throttled_ns: float


class Probe:
    """The files that describe one domain's vCPUs."""

    def __init__(
        self, hierarchy: cgroups.Hierarchy, groups: cgroups.DomainGroups
    ) -> None:
        self._files = {}
        self._domain_stat = None
        for index, tid in hierarchy.vcpu_threads(groups).items():
            stat = groups.vcpus[index] / "cpu.stat.local"
            if not stat.exists():
                # Before Linux 6.6 a group counts only its own quota.
                stat = groups.vcpus[index] / "cpu.stat"
                self._domain_stat = str(groups.inner / "cpu.stat")
            schedstat = PROC / str(tid) / "schedstat"
            self._files[index] = str(schedstat), str(stat)
            # Any thread's directory has the whole process's times.
            self._process_stat = str(PROC / str(tid) / "stat")

    def emulator_ns(self, counters: Mapping[int, Counters]) -> float:
        """The time that QEMU has run for, other than as these vCPUs."""
        fields = _read(self._process_stat).rpartition(b")")[2].split()
        ticks = int(fields[11]) + int(fields[12])  # utime and stime
        return ticks * 1e9 / os.sysconf("SC_CLK_TCK") - sum(
            [each.run_ns for each in counters.values()]
        )

    def is_runnable(self, index: int) -> bool:
        """Whether a vCPU is running, or waiting to, at this moment."""
        stat = self._files[index][0].replace("schedstat", "stat")
        return _read(stat).rpartition(b")")[2].split()[0] == b"R"

    def read(self) -> dict[int, Counters]:
        inherited_ns = 0.0
        if self._domain_stat:
            inherited_ns = _throttled_ns(self._domain_stat) / len(self._files)
        now_ns = clock_ns()
        counters = {}
        for index, (schedstat, stat) in self._files.items():
            run_ns, delay_ns, _ = _read(schedstat).split()
            throttled_ns = _throttled_ns(stat) + inherited_ns
            counters[index] = Counters(
                now_ns, int(run_ns), int(delay_ns), throttled_ns
            )
        return counters


def usage(
    before: Counters,
    after: Counters,
    idle_millicores: float,
    emulator_ns: float = 0,
) -> feedback.VcpuUsage:
    scale = specs.MILLICORES_PER_CPU / (after.at_ns - before.at_ns)
    used = (after.run_ns - before.run_ns) * scale
    # The kernel counts a wait when it ends, however long ago it began.
    delay = min(
        (after.delay_ns - before.delay_ns) * scale,
        max(specs.MILLICORES_PER_CPU - used, 0),
    )
    # A group can be throttled while its vCPU sleeps, which costs it nothing.
    throttled = min((after.throttled_ns - before.throttled_ns) * scale, delay)
    return feedback.VcpuUsage(
        used_millicores=used,
        throttled_millicores=throttled,
        contended_millicores=delay - throttled,
        idle_millicores=idle_millicores,
        emulator_millicores=emulator_ns * scale,
    )


class Source(Protocol):
    """A ``Probe``, or what stands in for one."""

    def read(self) -> dict[int, Counters]: ...

    def emulator_ns(self, counters: Mapping[int, Counters]) -> float: ...


class Meter:
    """One domain's use from each reading to the next."""

    def __init__(self, find: Callable[[], Source]) -> None:
        """:param find: Called at first, and after each failure."""
        self._find = find
        self._probe: Source | None = None
        self._counters: Mapping[int, Counters] = {}
        self._emulator_ns = 0.0

    @classmethod
    def of(cls, hierarchy: cgroups.Hierarchy, domain_id: int) -> "Meter":
        return cls(lambda: Probe(hierarchy, hierarchy.domain(domain_id)))

    def restart(self) -> None:
        """Make the next reading a first one."""
        self._counters = {}

    def take(
        self,
        pins: Mapping[int, planning.CpuSet],
        idle_millicores: Mapping[int, float],
    ) -> dict[int, feedback.VcpuUsage]:
        """By vCPU. Empty at the first call, and after one that raised."""
        probe, self._probe = self._probe, None
        before, self._counters = self._counters, {}
        probe = probe or self._find()
        counters = probe.read()
        emulator_ns = probe.emulator_ns(counters) if counters else 0.0
        since_ns = max(emulator_ns - self._emulator_ns, 0)
        self._probe, self._counters = probe, counters
        self._emulator_ns = emulator_ns
        return {
            index: usage(
                before[index],
                counters[index],
                total(idle_millicores, cpus) / len(cpus),
                since_ns / len(counters),
            )
            for index, cpus in pins.items()
            if index in before and index in counters
        }


@dataclasses.dataclass(frozen=True)
class CpuTimes:
    """Each CPU's idle time since boot, in clock ticks."""

    at_ns: int
    idle_ticks: Mapping[int, int]

    @classmethod
    def read(cls) -> "CpuTimes":
        ticks = {}
        for line in (PROC / "stat").read_bytes().splitlines()[1:]:
            if not line.startswith(b"cpu"):
                break
            name, _, _, _, idle, iowait, _ = line.split(None, 6)
            ticks[int(name[3:])] = int(idle) + int(iowait)
        return cls(clock_ns(), ticks)

    def age_s(self) -> float:
        return (clock_ns() - self.at_ns) / 1e9

    def idle_s(self, cpus: Iterable[int]) -> float:
        return total(self.idle_ticks, cpus) / os.sysconf("SC_CLK_TCK")

    def idle_millicores(self, before: "CpuTimes") -> dict[int, float]:
        # Idle time is exact on a tickless kernel; busy time is only sampled.
        ticks = (self.at_ns - before.at_ns) * os.sysconf("SC_CLK_TCK") / 1e9
        return {
            cpu: specs.MILLICORES_PER_CPU
            * min((idle - before.idle_ticks[cpu]) / ticks, 1.0)
            for cpu, idle in self.idle_ticks.items()
            if cpu in before.idle_ticks
        }


def total(idle_millicores: Mapping[int, float], cpus: Iterable[int]) -> float:
    return sum([idle_millicores.get(cpu, 0.0) for cpu in cpus])


def host_usage(
    idle_millicores: Mapping[int, float], shared: planning.CpuSet
) -> feedback.HostUsage:
    idle = total(idle_millicores, shared)
    return feedback.HostUsage(
        len(shared) * specs.MILLICORES_PER_CPU - idle, idle
    )


def _throttled_ns(path: str) -> int:
    words = _read(path).split()
    for name, ns in ((b"throttled_usec", 1000), (b"throttled_time", 1)):
        if name in words:
            return int(words[words.index(name) + 1]) * ns
    return 0  # a kernel without quotas


def _read(path: str) -> bytes:
    # A third of the cost of open(), which counts with hundreds of vCPUs.
    descriptor = os.open(path, os.O_RDONLY)
    try:
        return os.read(descriptor, 4096)
    finally:
        os.close(descriptor)
