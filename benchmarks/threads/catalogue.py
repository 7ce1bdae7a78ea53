# SPDX-License-Identifier: Apache-2.0
"""What is measured: threaded workloads, and the ways of running them."""

import dataclasses

from benchmarks.harness import host
from benchmarks.jobs import job

THREADS = (4, 8, 16)
NEIGHBOURS = (0, 1, 3)
PYTHON = "thread_pools"


@dataclasses.dataclass(frozen=True)
class Workload:
    name: str
    #: PYTHON, or a compiled program of ``benchmarks.jobs``.
    program: str
    #: The library whose threads spin; None for a loop of the program's own.
    library: str | None
    threads: tuple[int, ...] = THREADS

    @property
    def uses_openmp(self) -> bool:
        return (self.library or "").endswith("OpenMP")


WORKLOADS = (
    Workload("openmp", "openmp", "GNU OpenMP"),
    Workload("mpi", "mpi", "Open MPI"),
    Workload("namd", "barrier", None),
    Workload("pytorch", PYTHON, "GNU OpenMP"),
    Workload("barrier", "barrier", None, (8,)),
    Workload("openmp-fine", "openmp", "GNU OpenMP", (8,)),
    Workload("openmp-llvm", "openmp-llvm", "LLVM OpenMP", (8,)),
    Workload("openmp-intel", "openmp-intel", "Intel OpenMP", (8,)),
    Workload("numpy", PYTHON, "OpenBLAS", (8,)),
    Workload("mkl", PYTHON, "MKL on GNU OpenMP", (8,)),
)


@dataclasses.dataclass(frozen=True)
class Guest:
    """How a program is started."""

    context_flag: int = 0
    #: hybrid-sync's policy; None runs without the runtime.
    policy: str | None = None
    #: The value of HYBRID_SYNC_THREADS.
    threads: str = "off"
    #: With the variables of ``pools = sleep``.
    booted: bool = False
    variables: tuple[str, ...] = ()


@dataclasses.dataclass(frozen=True)
class Peer:
    name: str
    guest: Guest
    #: With the planner's settings; otherwise stock Nova's equal weights.
    planned: bool = False
    equal_quotas: bool = False
    #: Its threads may move between CPUs; otherwise each is pinned to one.
    floats: bool = False

    def suits(self, workload: Workload, neighbours: int) -> bool:
        """Whether to measure it: not if it would repeat another peer."""
        if self.guest == _PASSIVE and not workload.uses_openmp:
            return False
        if self == POOLS and workload.library in (None, "Open MPI"):
            return False
        # Without a guest's kernel, a floating thread would see the neighbours.
        if self.floats:
            return not neighbours and workload.program != PYTHON
        return bool(neighbours) or self not in (QUOTAS, BOOST, RUN_STOCK)

    def is_judged(self, neighbours: int) -> bool:
        """Whether a target rests on the cell."""
        if self == IMAGE:
            return not neighbours
        return self == RUN or (self == DEFAULT and neighbours < 3)

    def scenario(self, neighbours: int) -> host.Scenario:
        return host.Scenario(
            self.name, neighbours, self.planned, self.equal_quotas
        )


_PASSIVE = Guest(variables=("OMP_WAIT_POLICY=passive",))
_RUN = Guest(policy="adaptive", threads="all")

DEFAULT = Peer("default", Guest())
QUOTAS = Peer("quotas", Guest(), equal_quotas=True)
BOOST = Peer("boost", Guest(), planned=True)
IMAGE = Peer("image", Guest(policy="adaptive"), planned=True)
POOLS = Peer("pools", Guest(policy="adaptive", booted=True), planned=True)
RUN = Peer("run", _RUN, planned=True)
RUN_STOCK = Peer("run-stock", _RUN)
PINNED = (
    DEFAULT,
    Peer("blocking", Guest(job.BLOCKING_FLAG)),
    Peer("paper", Guest(policy="poll-then-block")),
    QUOTAS,
    BOOST,
    Peer("passive", _PASSIVE),
    RUN_STOCK,
    IMAGE,
    POOLS,
    Peer("known", Guest(policy="adaptive", threads="known"), planned=True),
    RUN,
)
FLOATING = (
    Peer("default-floating", Guest(), floats=True),
    Peer("passive-floating", _PASSIVE, floats=True),
    Peer("run-floating", _RUN, planned=True, floats=True),
)
PEERS = PINNED + FLOATING
