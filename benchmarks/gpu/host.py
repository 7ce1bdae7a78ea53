# SPDX-License-Identifier: Apache-2.0
"""One core of a compute host: a cgroup for each tenant, and busy ones."""

import contextlib
import math
import os
import pathlib
import signal
import subprocess

from benchmarks.gpu import catalogue
from benchmarks.gpu import cell
from nova_gpu_sharing import planning
from nova_gpu_sharing import specs
from nova_gpu_sharing.virt import sched_attr

_NEIGHBOURS = max(scenario.neighbours for scenario in catalogue.SCENARIOS)
_HEADROOM = 1.5
_STEP_MILLICORES = 50


def guarantee_millicores(alone: cell.Cell) -> int:
    """What covers the job's CPU use in the busiest period of its quota."""
    period_us = planning.Policy().boost_period_us
    steps = math.ceil(period_us / alone.step_us)
    busy_us = steps * alone.step_us * alone.cpu_percent / 100
    wanted = _HEADROOM * specs.MILLICORES_PER_CPU * busy_us / period_us
    rounded = _STEP_MILLICORES * math.ceil(wanted / _STEP_MILLICORES)
    return min(rounded, specs.MILLICORES_PER_CPU)


def _threads(pid: int) -> list[int]:
    return [int(tid) for tid in os.listdir(f"/proc/{pid}/task")]


class Host(contextlib.ExitStack):
    """Leaving it ends its processes and removes its cgroups."""

    def __init__(
        self, cpu: int, parent: pathlib.Path, scratch: pathlib.Path
    ) -> None:
        super().__init__()
        self.counter_file = scratch / "counters"
        self._cpu = cpu
        self._root = parent / f"hybrid-sync-benchmark-{os.getpid()}"
        self._program = scratch / "neighbour"
        self._neighbours: list[int] = []

    def open(self) -> None:
        self._make_group(self._root)
        (self._root / "cgroup.subtree_control").write_text("+cpu")
        self.counter_file.write_bytes(bytes(8 * _NEIGHBOURS))
        for index in range(_NEIGHBOURS):
            command = [self._program, self.counter_file, index]
            pid = self.start(list(map(str, command)), self._cpu).pid
            os.kill(pid, signal.SIGSTOP)
            self._neighbours.append(pid)

    def start(self, command: list[str], cpu: int) -> "subprocess.Popen[str]":
        """Start a tenant, which sees one CPU as a guest of one vCPU would."""
        process = subprocess.Popen(
            ["taskset", "-c", str(cpu), *command],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )
        group = self._root / str(process.pid)
        try:
            self._make_group(group)
        finally:
            self.callback(process.wait)
            self.callback(process.kill)
        (group / "cgroup.procs").write_text(str(process.pid))
        return process

    def arrange(
        self, pid: int, scenario: catalogue.Scenario, millicores: int
    ) -> None:
        """Put a job on the core, with the scenario's neighbours."""
        sharing = specs.Sharing()
        if scenario.planned:
            sharing = specs.Sharing(specs.Class.LATENCY, millicores)
        busy = self._neighbours[: scenario.neighbours]
        vcpus = (planning.Vcpu(0),)
        tunings = planning.plan(
            planning.Host((planning.Cpu(self._cpu),)),
            [
                planning.Tenant(str(pid), vcpus, sharing),
                *(planning.Tenant(str(other), vcpus) for other in busy),
            ],
        )
        for tenant, tuning in tunings.items():
            self._apply(int(tenant), tuning)
        for other in self._neighbours:
            os.kill(other, signal.SIGCONT if other in busy else signal.SIGSTOP)

    def _apply(self, pid: int, tuning: planning.Tuning) -> None:
        group, quota = self._root / str(pid), tuning.domain_quota
        (group / "cpu.weight").write_text(str(tuning.weight))
        (group / "cpu.max").write_text(
            f"{quota.quota_us} {quota.period_us}" if quota else "max"
        )
        for tid in _threads(pid):
            with contextlib.suppress(ProcessLookupError):
                os.sched_setaffinity(tid, {self._cpu})
                sched_attr.set_slice_ns(tid, tuning.slice_ns or 0)

    def _make_group(self, group: pathlib.Path) -> None:
        group.mkdir()
        self.callback(group.rmdir)
