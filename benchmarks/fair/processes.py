# SPDX-License-Identifier: Apache-2.0
"""The processes that run the jobs. Each starts once, and sleeps between."""

from collections.abc import Iterable, Iterator, Sequence
import contextlib
import os
import pathlib
import random
import sys
import time

from benchmarks.fair import catalogue
from benchmarks.fair import figures
from benchmarks.harness import build
from benchmarks.harness import worker

#: Time for every job to read its request, so that all start together.
_START_DELAY_S = 0.03
#: Jobs stay in the runtime's queue for a second, and start with some credit.
_FORGOTTEN_S, _SETTLED_S, _WARM_S = 1.02, 0.6, 0.1
_LONGEST_S = 600
_CPUS = sorted(os.sched_getaffinity(0))

#: Names a process: its peer, program and weight, and a number to tell it from
#: others with the same three. Mixes that need the same key share the process.
Key = tuple[catalogue.Peer, str, int, int]


def _arrivals_s(per_s: int, start_s: float, end_s: float) -> Iterator[float]:
    """Drawn from the end back, so that they are the same after any warm-up."""
    rng = random.Random(per_s)
    while per_s and (end_s := end_s - rng.expovariate(per_s)) > start_s:
        yield end_s


class Process(worker.Worker):
    _dues_s: Sequence[float] = ()

    def begin(
        self, job: catalogue.Job, index: int, start_s: float, end_s: float
    ) -> None:
        """The job's index in its mix chooses its CPU: every second one."""
        os.sched_setaffinity(self.pid, [_CPUS[-1 - 2 * index % len(_CPUS)]])
        self._dues_s = sorted(_arrivals_s(job.per_s, start_s, end_s))
        work = job.mode, job.kernel_us, job.asleep_percent
        self.send(*work, start_s, end_s, len(self._dues_s), *self._dues_s)

    def trace(self) -> figures.Trace:
        cpu_percent, *ends_s = self.receive(_LONGEST_S)
        return figures.Trace(cpu_percent, ends_s, self._dues_s)


def keys(mix: catalogue.Mix, peer: catalogue.Peer) -> list[Key]:
    weights = [0 if peer.settings is None else w for w in mix.weights]
    if peer == catalogue.RIVAL:
        weights = [round(100 * w / sum(mix.weights)) for w in mix.weights]
    kinds = list(zip((job.program for job in mix.jobs), weights, strict=True))
    return [(peer, *k, kinds[:i].count(k)) for i, k in enumerate(kinds)]


class Pool(contextlib.ExitStack):
    def __init__(self, built: pathlib.Path, rival: str = "") -> None:
        super().__init__()
        self._rival = rival
        self._built = built
        self._processes: dict[Key, Process] = {}
        self._last_ended_s = 0.0

    def start(
        self, peer: catalogue.Peer, program: str, weight: int
    ) -> Process:
        command = [str(self._built / program)]
        if program != "trace_steps":
            module = "benchmarks.jobs.trace_steps"
            command = [sys.executable, "-m", module, program]
        if peer.settings is not None:
            home = self._built
            if peer == catalogue.BASELINE:
                home /= peer.name
            run = build.hybrid_sync(home, "run", f"--weight={weight}")
            command = ["env", *peer.settings, *run, "--", *command]
        if peer == catalogue.RIVAL:
            script = f'PERCENT={weight}; {self._rival} "$@"'
            command = ["bash", "-c", script, "-", *command]
        return Process(self, f"{program} under {peer.name}", command)

    def start_all(
        self, mixes: Iterable[catalogue.Mix], peers: Sequence[catalogue.Peer]
    ) -> None:
        """Starts them all now, so that nothing starts beside a measurement."""
        needed = dict.fromkeys(
            key
            for mix in mixes
            for peer in peers
            for key in keys(mix, mix.reference(peer)) + keys(mix, peer)
        )
        # A rival may know its process as the one that is new on the GPU.
        rivals = [key for key in needed if key[0] == catalogue.RIVAL]
        others = [key for key in needed if key not in rivals]
        for batch in (others, *([key] for key in rivals)):
            self._processes |= {key: self.start(*key[:3]) for key in batch}
            for key in batch:
                self._processes[key].wait_until_ready()
        self._last_ended_s = time.monotonic()

    def run(
        self,
        mix: catalogue.Mix,
        peer: catalogue.Peer,
        length_s: float,
        only: int | None = None,
    ) -> Sequence[figures.Trace]:
        """Runs the whole mix, or only the job with that index."""
        running = {
            index: self._processes[key]
            for index, key in enumerate(keys(mix, peer))
            if only in (None, index)
        }
        start_s = time.monotonic() + _START_DELAY_S
        end_s = start_s + _WARM_S + length_s
        if peer.settings is not None:
            warm_up_s = _SETTLED_S if len(running) > 1 else _WARM_S
            start_s = max(
                start_s, self._last_ended_s + _FORGOTTEN_S - warm_up_s
            )
            self._last_ended_s = end_s = start_s + warm_up_s + length_s
        for index, process in running.items():
            process.begin(mix.jobs[index], index, start_s, end_s)
        traces = [process.trace() for process in running.values()]
        return [trace.within(end_s - length_s, end_s) for trace in traces]
