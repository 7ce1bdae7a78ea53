# SPDX-License-Identifier: Apache-2.0
"""What is measured: workloads, ways of waiting and host scenarios."""

import dataclasses

from benchmarks.harness import host
from benchmarks.jobs import job


@dataclasses.dataclass(frozen=True)
class Peer:
    name: str
    context_flag: int = 0
    #: hybrid-sync's policy; None runs without the runtime.
    policy: str | None = None
    #: The value of HYBRID_SYNC_THREADS.
    threads: str = "all"


SPIN = Peer("spin")
BLOCKING = Peer("blocking", job.BLOCKING_FLAG)
PAPER = Peer("paper", policy="poll-then-block")
ADAPTIVE = Peer("adaptive", policy="adaptive")
#: What an activated system gives a program that is not started with ``run``.
IMAGE = Peer("image", policy="adaptive", threads="off")
PEERS = (SPIN, BLOCKING, PAPER, IMAGE, ADAPTIVE)
#: The runtime of another checkout, which --baseline adds to the peers.
BASELINE = Peer("baseline", policy="adaptive")

ALONE = host.ALONE
STOCK = host.Scenario("3-stock", 3)
PLANNED = host.Scenario("3-planned", 3, planned=True)
SCENARIOS = (
    ALONE,
    host.Scenario("1-stock", 1),
    STOCK,
    PLANNED,
)


@dataclasses.dataclass(frozen=True)
class Workload:
    name: str
    #: What holds it: "kernels", or a module of ``benchmarks.jobs``.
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
    *_of("cupy", "cupy-matmul"),
    *_of("jax", "jax-matmul"),
    *_of("openmm", "openmm-water"),
    # Left out until the policy had been tuned on those above.
    *_of("pytorch", "encoder cholesky upload"),
    *_of("cupy", "cupy-fft cupy-solver"),
    *_of("jax", "jax-loop"),
    # Programs that were seen to lose.
    *_of("kernels", "mixed-3000"),
    *_of("pytorch", "infer-small"),
    *_of("cupy", "cupy-power"),
    *_of("numba", "numba-copy"),
)
