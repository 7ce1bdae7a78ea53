# SPDX-License-Identifier: Apache-2.0
"""What is measured: workloads, ways of waiting and host scenarios."""

from collections.abc import Sequence
import dataclasses
import fnmatch
import sys
from typing import Protocol, TypeVar


class _HasName(Protocol):
    @property
    def name(self) -> str: ...


_Named = TypeVar("_Named", bound=_HasName)


def choose(among: Sequence[_Named], patterns: list[str]) -> list[_Named]:
    names = [item.name for item in among]
    for pattern in patterns:
        if not fnmatch.filter(names, pattern):
            sys.exit(f"{pattern!r} matches none of: {' '.join(names)}")
    return [
        item
        for item in among
        if any(fnmatch.fnmatch(item.name, pattern) for pattern in patterns)
    ]


@dataclasses.dataclass(frozen=True)
class Peer:
    name: str
    #: The driver's CU_CTX_SCHED_* flag; 0 is its default, which spins.
    context_flag: int = 0
    #: hybrid-sync's policy; None runs without the runtime.
    policy: str | None = None


SPIN = Peer("spin")
YIELD = Peer("yield", context_flag=2)
BLOCKING = Peer("blocking", context_flag=4)
PAPER = Peer("paper", policy="poll-then-block")
ADAPTIVE = Peer("adaptive", policy="adaptive")
PEERS = (SPIN, YIELD, BLOCKING, PAPER, ADAPTIVE)


@dataclasses.dataclass(frozen=True)
class Scenario:
    name: str
    neighbours: int
    #: With the planner's settings; otherwise stock Nova's equal weights.
    planned: bool = False
    #: Each tenant is held to an equal part of the CPUs by a quota.
    equal_quotas: bool = False


ALONE = Scenario("alone", 0)
STOCK = Scenario("3-stock", 3)
PLANNED = Scenario("3-planned", 3, planned=True)
SCENARIOS = (
    ALONE,
    Scenario("1-stock", 1),
    Scenario("1-planned", 1, planned=True),
    STOCK,
    PLANNED,
)


@dataclasses.dataclass(frozen=True)
class Workload:
    name: str
    #: The program that holds it: "kernels", or a module of ``jobs``.
    program: str


def _of(program: str, names: str) -> list[Workload]:
    return [Workload(name, program) for name in names.split()]


# A kernel workload is WAY-MICROSECONDS; kernels.cu says what each way does.
WORKLOADS = (
    *_of("kernels", "steady-5 steady-20 steady-50 steady-100 steady-200"),
    *_of("kernels", "steady-500 steady-1000 steady-4000 steady-20000"),
    *_of("kernels", "steady-100000 varying-500 varying-4000 varying-20000"),
    *_of("kernels", "drifting-1000 sizes-1000 event-500 device-500"),
    *_of("kernels", "copy-500 query-500 graph-500 queue-50"),
    *_of("pytorch", "matmul infer-eager infer-graph train-eager train-graph"),
    *_of("pytorch", "triton-softmax tokens-eager tokens-graph"),
    *_of("arrays", "cupy-matmul"),
    *_of("xla", "jax-matmul"),
    *_of("molecules", "openmm-water"),
    # Left out until the policy had been tuned on those above.
    *_of("pytorch", "encoder cholesky upload"),
    *_of("arrays", "cupy-fft cupy-solver"),
    *_of("xla", "jax-loop"),
)
