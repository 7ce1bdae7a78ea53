# SPDX-License-Identifier: Apache-2.0
"""Some cores of a compute host: a cgroup for each tenant, and busy ones."""

from collections.abc import Sequence
import contextlib
import dataclasses
import math
import os
import pathlib
import shlex
import subprocess
import sys
import time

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


def _threads(group: pathlib.Path) -> list[int]:
    return list(map(int, (group / "cgroup.threads").read_text().split()))


def _empty(group: pathlib.Path) -> None:
    """End what a tenant has started."""
    (group / "cgroup.kill").write_text("1")
    while _threads(group):
        time.sleep(0.005)


def check_cgroup(parent: pathlib.Path) -> None:
    controllers = parent / "cgroup.subtree_control"
    if not (
        os.access(controllers, os.W_OK)
        and "cpu" in controllers.read_text().split()
    ):
        sys.exit(
            f"--cgroup: cannot make groups with the cpu controller in "
            f"{parent}. Run as root, and name a cgroup v2 directory "
            f"whose cgroup.subtree_control lists cpu."
        )


class Host(contextlib.ExitStack):
    """Leaving it ends its processes and removes its cgroups.

    Each tenant has a vCPU for each of the host's CPUs, and is known by the id
    of its first process.
    """

    def __init__(
        self, cpus: Sequence[int], parent: pathlib.Path, scratch: pathlib.Path
    ) -> None:
        super().__init__()
        self.cpus = cpus
        #: For each CPU, the time that each neighbour has run there.
        self.counter_files = [
            scratch / f"counters-{i}" for i in range(len(cpus))
        ]
        self._root = parent / f"hybrid-sync-benchmark-{os.getpid()}"
        self._program = scratch / "neighbour"
        self._neighbours: list[int] = []

    def open(self) -> None:
        self._make_group(self._root)
        (self._root / "cgroup.subtree_control").write_text("+cpu")
        for file in self.counter_files:
            file.write_bytes(bytes(8 * _NEIGHBOURS))
        for index in range(_NEIGHBOURS):
            script = "".join(
                shlex.join(
                    map(
                        str, ("taskset", "-c", cpu, self._program, file, index)
                    )
                )
                + " & "
                for cpu, file in zip(
                    self.cpus, self.counter_files, strict=True
                )
            )
            pid = self.start(["sh", "-c", script + "wait"], self.cpus).pid
            self._neighbours.append(pid)
        for file in self.counter_files:
            while not all(memoryview(file.read_bytes()).cast("q")):
                time.sleep(0.005)
        for pid in self._neighbours:
            self.freeze(pid, True)

    def start(
        self, command: list[str], cpus: Sequence[int]
    ) -> "subprocess.Popen[str]":
        """Start a tenant, which sees those CPUs as a guest sees its vCPUs."""
        # It waits for a line, so that its children are born in its group.
        gate = ["sh", "-c", 'read line && exec "$@"', "-"]
        process = subprocess.Popen(
            [*gate, "taskset", "-c", ",".join(map(str, cpus)), *command],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )
        self.callback(process.wait)
        self.callback(process.kill)
        group = self.group(process.pid)
        self._make_group(group)
        self.callback(_empty, group)
        (group / "cgroup.procs").write_text(str(process.pid))
        print(file=process.stdin, flush=True)
        return process

    def group(self, pid: int) -> pathlib.Path:
        return self._root / str(pid)

    def threads(self, pid: int) -> list[int]:
        return _threads(self.group(pid))

    def freeze(self, pid: int, frozen: bool) -> None:
        (self.group(pid) / "cgroup.freeze").write_text(str(int(frozen)))

    def arrange(
        self, pid: int, scenario: catalogue.Scenario, millicores: int
    ) -> None:
        """Put a job on the host's CPUs, with the scenario's neighbours."""
        sharing = specs.Sharing()
        if scenario.planned:
            sharing = specs.Sharing(specs.Class.LATENCY, millicores)
        busy = self._neighbours[: scenario.neighbours]
        vcpus = tuple(map(planning.Vcpu, range(len(self.cpus))))
        tunings = planning.plan(
            planning.Host(tuple(map(planning.Cpu, self.cpus))),
            [
                planning.Tenant(str(pid), vcpus, sharing),
                *(planning.Tenant(str(other), vcpus) for other in busy),
            ],
        )
        period_us = specs.DEFAULT_PERIOD_US
        equal = planning.Bandwidth(
            len(vcpus) * period_us // len(tunings), period_us
        )
        for tenant, tuning in tunings.items():
            if scenario.equal_quotas:
                tuning = dataclasses.replace(tuning, domain_quota=equal)
            self._apply(int(tenant), tuning)
        for tid in self.threads(pid):
            with contextlib.suppress(ProcessLookupError):
                os.sched_setaffinity(tid, self.cpus)
        for other in self._neighbours:
            self.freeze(other, other not in busy)

    def _apply(self, pid: int, tuning: planning.Tuning) -> None:
        group, quota = self.group(pid), tuning.domain_quota
        (group / "cpu.weight").write_text(str(tuning.weight))
        (group / "cpu.max.burst").write_text("0")
        (group / "cpu.max").write_text(
            f"{quota.quota_us} {quota.period_us}" if quota else "max"
        )
        (group / "cpu.max.burst").write_text(str(tuning.burst_us))
        for tid in self.threads(pid):
            with contextlib.suppress(ProcessLookupError):
                sched_attr.set_slice_ns(tid, tuning.slice_ns or 0)

    def _make_group(self, group: pathlib.Path) -> None:
        group.mkdir()
        self.callback(group.rmdir)
