# SPDX-License-Identifier: Apache-2.0
"""The ways of sharing twelve CPUs between the instance and the tenants."""

from collections.abc import Sequence
import dataclasses
import enum
import pathlib

from benchmarks.harness import build


class Guest(enum.Enum):
    """How the job is started."""

    PLAIN = enum.auto()
    #: The driver's blocking wait, and OpenMP's passive one.
    BLOCKING = enum.auto()
    IMAGE = enum.auto()
    RUN = enum.auto()

    def command(self, built: pathlib.Path, job: Sequence[str]) -> list[str]:
        if self is Guest.PLAIN:
            return [*job]
        if self is Guest.BLOCKING:
            # The library takes itself out, so it goes after a shell.
            at = 4 if job[0] == "sh" else 0
            preload = f"LD_PRELOAD={built / 'blocking'}"
            variables = ["env", preload, "OMP_WAIT_POLICY=passive"]
            return [*job[:at], *variables, *job[at:]]
        threads = "all" if self is Guest.RUN else "off"
        run = build.hybrid_sync(built, "run", *job)
        return ["env", f"HYBRID_SYNC_THREADS={threads}", *run]


@dataclasses.dataclass(frozen=True)
class Peer:
    name: str
    guest: Guest = Guest.PLAIN
    #: Eight CPUs are the instance's alone.
    is_dedicated: bool = False
    #: Set by hand: the instance's weight and pins, and cpu.idle for tenants.
    weight: int = 100
    is_pinned: bool = False
    tenants_are_idle: bool = False
    is_planned: bool = False


DEDICATED = Peer("dedicated", is_dedicated=True)
RUN = Peer("run", Guest.RUN, is_planned=True)
IMAGE = Peer("image", Guest.IMAGE, is_planned=True)
RIVALS = (
    Peer("stock"),
    Peer("weights", weight=10_000, is_pinned=True),
    Peer("idle", weight=10_000, tenants_are_idle=True),
    Peer(
        "idle-blocking", Guest.BLOCKING, weight=10_000, tenants_are_idle=True
    ),
)
PEERS = (DEDICATED, *RIVALS, IMAGE, RUN)
