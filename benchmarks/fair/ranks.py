# SPDX-License-Identifier: Apache-2.0
"""Two ranks on one GPU, which wait for each other at every step."""

import contextlib
import pathlib
import sys
import time

from benchmarks.fair import figures
from benchmarks.harness import build
from benchmarks.harness import results
from benchmarks.harness import worker

_LAUNCHERS = {
    "nccl": (
        *(sys.executable, "-m", "torch.distributed.run", "--no-python"),
        *("--standalone", "--local-addr=127.0.0.1", "--nproc-per-node=2"),
    ),
    "mpi": ("mpirun", "--allow-run-as-root", "--bind-to", "none", "-n", "2"),
}
#: For each peer, a shell's words before a rank's command.
_RANK = "${RANK:-$OMPI_COMM_WORLD_RANK}"
_PEERS = {
    "driver": "",
    "one-job": "$RUN --weight 1",
    "two-jobs": f"env HYBRID_SYNC_JOB={_RANK} $RUN --weight $((1+2*{_RANK}))",
}
#: Jobs that wait for each other have this long to find that out.
_FIRST_S = 1

Started = dict[tuple[str, str], worker.Worker]


def start(stack: contextlib.ExitStack, built: pathlib.Path) -> Started:
    run = " ".join(build.hybrid_sync(built, "run"))
    return {
        (library, peer): worker.Worker(
            stack,
            f"{library} under {peer}",
            [
                *("env", f"RUN={run}", *launcher),
                *("sh", "-c", f'exec {words} "$@"', "-"),
                *(sys.executable, "-m", "benchmarks.jobs.ranks", library),
            ],
        )
        for library, launcher in _LAUNCHERS.items()
        for peer, words in _PEERS.items()
    }


def measure(started: Started, length_s: float) -> results.Table:
    yield "library", "peer", "first_second_step_ms", "step_ms"
    for key, each in started.items():
        start_s = time.monotonic()
        trace = figures.Trace(0, each.ask(_FIRST_S + length_s / 2))
        middle_s = start_s + _FIRST_S
        first = len(trace.within(start_s, middle_s).ends_s)
        rest = trace.within(middle_s, trace.ends_s[-1])
        yield (
            *key,
            round(1000 * _FIRST_S / max(first, 1), 2),
            round(1000 / rest.rate(), 2),
        )
        each.send(0)
