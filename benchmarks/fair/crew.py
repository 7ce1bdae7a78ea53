# SPDX-License-Identifier: Apache-2.0
"""The processes that run the jobs. Each starts once, and sleeps between."""

from collections.abc import Iterable, Sequence
import contextlib
import os
import pathlib
import subprocess
import sys
import time

from benchmarks.fair import catalogue
from benchmarks.fair import figures
from benchmarks.gpu import runner

_NOTICE_S = 0.03
_CPUS = sorted(os.sched_getaffinity(0))

#: The peer, the program, its weight, and which of those that are alike.
Role = tuple[catalogue.Peer, str, int, int]


class Worker(runner.Worker):
    def begin(
        self, job: catalogue.Job, place: int, start_s: float, end_s: float
    ) -> None:
        os.sched_setaffinity(self.pid, [_CPUS[-1 - 2 * place % len(_CPUS)]])
        request = (job.mode, job.kernel_us, job.asleep_percent, start_s, end_s)
        print(*request, file=self._process.stdin, flush=True)

    def trace(self) -> figures.Trace:
        cpu_percent, *ends_s = map(float, self.answer(60).split())
        return figures.Trace(cpu_percent, ends_s)


def roles(mix: catalogue.Mix, peer: catalogue.Peer) -> list[Role]:
    weights = [0 if peer.settings is None else w for w in mix.weights]
    kinds = list(zip((job.program for job in mix.jobs), weights, strict=True))
    return [(peer, *k, kinds[:i].count(k)) for i, k in enumerate(kinds)]


class Crew(contextlib.ExitStack):
    def __init__(self, built: pathlib.Path) -> None:
        super().__init__()
        self._built = built
        self._workers: dict[Role, Worker] = {}

    def start(self, peer: catalogue.Peer, program: str, weight: int) -> Worker:
        command = [sys.executable, "-m", "benchmarks.fair.pytorch", program]
        if program == "steps":
            command = [str(self._built / program)]
        if peer.settings is not None:
            run = [str(self._built / "bin/hybrid-sync"), "run"]
            command = [*run, f"--weight={weight}", "--", *command]
        process = subprocess.Popen(
            command,
            env=os.environ | dict(peer.settings or ()),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )
        self.enter_context(process)
        self.callback(process.kill)
        return Worker(f"{program} under {peer.name}", process)

    def hire(
        self, mixes: Iterable[catalogue.Mix], peers: Sequence[catalogue.Peer]
    ) -> None:
        """Starts them all now, so that nothing starts beside a measurement."""
        needed = {
            role: None
            for mix in mixes
            for each in (
                peers if len(mix.jobs) > 1 else (catalogue.DRIVER, *peers)
            )
            for role in roles(mix, each)
        }
        self._workers = {role: self.start(*role[:3]) for role in needed}
        for worker in self._workers.values():
            worker.answer()

    def run(
        self,
        mix: catalogue.Mix,
        peer: catalogue.Peer,
        warm_up_s: float,
        length_s: float,
        only: int | None = None,
    ) -> Sequence[figures.Trace]:
        """Runs the whole mix, or only the job in one place of it."""
        workers = {
            place: self._workers[role]
            for place, role in enumerate(roles(mix, peer))
            if only in (None, place)
        }
        start_s = time.monotonic() + _NOTICE_S
        end_s = start_s + warm_up_s + length_s
        for place, worker in workers.items():
            worker.begin(mix.jobs[place], place, start_s, end_s)
        traces = [worker.trace() for worker in workers.values()]
        return [trace.within(end_s - length_s, end_s) for trace in traces]
