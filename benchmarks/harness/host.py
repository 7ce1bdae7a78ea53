# SPDX-License-Identifier: Apache-2.0
"""Some CPUs of a compute host: a cgroup for each job and busy neighbour."""

from collections.abc import Iterable, Iterator, Sequence
import contextlib
import dataclasses
import os
import pathlib
import shlex
import signal
import sys
import tempfile
import time

from benchmarks.harness import build
from benchmarks.harness import cgroups
from nova_gpu_sharing import planning
from nova_gpu_sharing import specs

#: The most that a scenario may have; kernels.cu reads as many counters.
_NEIGHBOURS = 3


@dataclasses.dataclass(frozen=True)
class Scenario:
    name: str
    neighbours: int
    #: With the planner's settings; otherwise stock Nova's equal weights.
    planned: bool = False
    #: Each tenant is held to an equal part of the CPUs by a quota.
    equal_quotas: bool = False


ALONE = Scenario("alone", 0)


@contextlib.contextmanager
def prepare(
    parent: pathlib.Path, programs: Iterable[str]
) -> Iterator[pathlib.Path]:
    """Checks the parent cgroup, and builds into a temporary directory."""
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
    # As an exception, it lets a Host remove its neighbours and cgroups.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with tempfile.TemporaryDirectory() as directory:
        build.build(pathlib.Path(directory), {"neighbour", *programs})
        yield pathlib.Path(directory)


class Host(cgroups.Tree):
    """Each tenant has a vCPU for each of the host's CPUs."""

    def __init__(
        self, cpus: Sequence[int], parent: pathlib.Path, built: pathlib.Path
    ) -> None:
        super().__init__(parent)
        self.cpus = cpus
        #: For each CPU, the time that each neighbour has run there.
        self.counter_files = [
            built / f"counters-{i}" for i in range(len(cpus))
        ]
        self._program = built / "neighbour"
        self._neighbours: list[int] = []

    def open(self) -> None:
        for file in self.counter_files:
            file.write_bytes(bytes(8 * _NEIGHBOURS))
        for index in range(_NEIGHBOURS):
            script = ""
            for cpu, file in zip(self.cpus, self.counter_files, strict=True):
                command = ("taskset", "-c", cpu, self._program, file, index)
                script += shlex.join(map(str, command)) + " & "
            shell = ["sh", "-c", script + "wait"]
            self._neighbours.append(self.start("sh", shell, self.cpus).pid)
        for file in self.counter_files:
            while not all(memoryview(file.read_bytes()).cast("q")):
                time.sleep(0.005)
        for pid in self._neighbours:
            self.freeze(pid, True)

    def arrange(
        self, pid: int, scenario: Scenario, millicores: int = 0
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
            planning.Policy(guarantee_fraction=1),
        )
        period_us = specs.DEFAULT_PERIOD_US
        equal = planning.Bandwidth(
            len(vcpus) * period_us // len(tunings), period_us
        )
        for tenant, tuning in tunings.items():
            if scenario.equal_quotas:
                tuning = dataclasses.replace(tuning, domain_quota=equal)
            self.apply(int(tenant), tuning)
        self.confine(pid, self.cpus)
        for other in self._neighbours:
            self.freeze(other, other not in busy)
