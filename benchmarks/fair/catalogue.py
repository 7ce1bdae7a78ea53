# SPDX-License-Identifier: Apache-2.0
"""The jobs, the mixes of them, and the ways of sharing that are compared."""

import dataclasses


@dataclasses.dataclass(frozen=True)
class Job:
    #: A mode of trace_steps.cu; with no kernel_us, a workload of pytorch.py.
    mode: str
    kernel_us: int = 0
    #: After each 10 ms of kernels it sleeps, for this part of its time alone.
    asleep_percent: int = 0
    #: A server's requests a second, which arrive at random.
    per_s: int = 0

    @property
    def program(self) -> str:
        return "trace_steps" if self.kernel_us else self.mode

    @property
    def is_slow(self) -> bool:
        """Whether a run holds only a few of its steps."""
        return self.kernel_us >= 1_000_000

    @property
    def name(self) -> str:
        return "-".join(str(x) for x in dataclasses.astuple(self) if x)


@dataclasses.dataclass(frozen=True)
class Mix:
    name: str
    weights: tuple[int, ...]
    jobs: tuple[Job, ...]
    #: A multiple of --seconds: long kernels need longer for equal precision.
    length: float = 1

    @property
    def has_ratio(self) -> bool:
        """Whether every job wants more than its share."""
        return not any(
            job.asleep_percent or job.mode.endswith("eager")
            for job in self.jobs
        )

    def reference(self, peer: "Peer") -> "Peer":
        """The peer for its jobs alone. One job shows the runtime's cost."""
        return peer if len(self.jobs) > 1 and peer != RIVAL else DRIVER


@dataclasses.dataclass(frozen=True)
class Peer:
    name: str
    #: The environment for hybrid-sync; None to run without it.
    settings: tuple[str, ...] | None = None


DRIVER = Peer("driver")
FAIR = Peer("fair", ())
#: The runtime of the checkout that --baseline names.
BASELINE = Peer("baseline", ())
#: Another tool, which --rival starts.
RIVAL = Peer("rival")
PEERS = (
    DRIVER,
    FAIR,
    BASELINE,
    RIVAL,
    *(
        Peer(f"slice-{ms}", (f"HYBRID_SYNC_SLICE={ms}",))
        for ms in (6, 30, 100)
    ),
)

_THREE = (1, 2, 3)
_SIX = (1, 2, 2, 3, 3, 4)
_ASYNC = Job("async", 1000)
_SYNC = Job("sync", 100)
_SIZES = (Job("async", 20), _ASYNC, Job("async", 100_000))
_OTHERS = ("encoder", "triton-softmax", "cholesky")

MIXES = (
    Mix("async-3", _THREE, (_ASYNC,) * 3),
    Mix("sync-3", _THREE, (_SYNC,) * 3),
    Mix("both-3", _THREE, (_ASYNC, Job("sync", 20), _SYNC)),
    Mix("both-6", _SIX, (_ASYNC, _SYNC) * 3),
    Mix("sizes-3", _THREE, _SIZES, 2),
    Mix(
        "sizes-6",
        _SIX,
        (*_SIZES[:2], Job("graph", 20), Job("sync", 10_000), _SYNC, _SIZES[2]),
        2,
    ),
    Mix("varied-3", _THREE, (Job("varied", 20_000), _ASYNC, _SYNC)),
    Mix("sleeper", (2, 2), (Job("async", 1000, 50), _ASYNC), 0.4),
    Mix("long-100ms", (1, 1), (_SYNC, Job("sync", 100_000))),
    Mix("long-1s", (1, 1), (_SYNC, Job("sync", 1_000_000)), 3),
    Mix("long-10s", (1, 1), (_SYNC, Job("sync", 10_000_000)), 14),
    Mix("paced-3", _THREE, (Job("paced", 30),) * 3),
    Mix("torch-eager", (1, 2), (Job("train-eager"), Job("infer-eager"))),
    Mix("torch-graphs", (1, 2), (Job("train-graph"), Job("infer-graph"))),
    Mix("torch-matmul", _THREE, (Job("matmul-small"),) * 3),
    # Left out of tuning.
    Mix("torch-others", _THREE, tuple(map(Job, _OTHERS))),
    Mix("alone-async", (1,), (Job("async", 20),), 0.25),
    Mix("alone-sync", (1,), (Job("sync", 20),), 0.25),
)

_SERVER = Job("serve", 300, per_s=150)
_GRAPH_SERVER = Job("tokens-graph", per_s=100)
_EAGER_SERVER = Job("infer-eager", per_s=40)


def _beside(name: str, server: Job, trainer: Job, weight: int = 10) -> Mix:
    return Mix(name, (weight, 1), (server, trainer))


#: The first job of each is the server.
SERVERS = (
    _beside("kernel/graphs", _SERVER, Job("graph", 100)),
    _beside("kernel/launches", _SERVER, Job("async", 100)),
    _beside("kernel/launches-1:1", _SERVER, Job("async", 100), 1),
    _beside("kernel/100ms", _SERVER, Job("sync", 100_000), 1),
    _beside("kernel/1s", _SERVER, Job("sync", 1_000_000), 1),
    _beside("kernel/10s", _SERVER, Job("sync", 10_000_000), 1),
    _beside("graph/train-graph", _GRAPH_SERVER, Job("train-graph")),
    _beside("graph/train-eager", _GRAPH_SERVER, Job("train-eager")),
    _beside("graph/encoder", _GRAPH_SERVER, Job("encoder")),
    _beside("eager/train-graph", _EAGER_SERVER, Job("train-graph")),
    _beside("eager/train-eager", _EAGER_SERVER, Job("train-eager")),
)
