# SPDX-License-Identifier: Apache-2.0
"""Runs each workload's cells, in every scenario and under every peer."""

from collections.abc import Iterator, Mapping, Sequence
import dataclasses
import itertools
import math
import os
import pathlib
import sys

from benchmarks.gpu import catalogue
from benchmarks.gpu import cells
from benchmarks.harness import build
from benchmarks.harness import host as hosting
from benchmarks.harness import rounds
from benchmarks.harness import worker
from nova_gpu_sharing import planning
from nova_gpu_sharing import specs

#: Untimed, before each cell: the GPU has just been running another process.
_WARM_UP_PART = 0.2
#: A margin, since the same work takes more CPU time beside neighbours.
_HEADROOM = 1.5
#: Guarantees are round figures, as a flavor's would be.
_STEP_MILLICORES = 50
#: Those of a job's answer that a cell keeps.
_FIGURES = 5

_Workers = Mapping[tuple[catalogue.Peer, int], worker.Worker]


@dataclasses.dataclass(frozen=True)
class Schedule:
    workloads: Sequence[catalogue.Workload]
    #: For each scenario, the cells that each process runs in it.
    rounds: Mapping[hosting.Scenario, int]
    peers: Sequence[catalogue.Peer]
    #: For each peer and program.
    processes: int
    cell_s: float


def _guarantee_millicores(alone: cells.Cell) -> int:
    """What covers the job's CPU use in the busiest period of its quota."""
    period_us = planning.Policy().boost_period_us
    steps = math.ceil(period_us / alone.step_us)
    busy_us = steps * alone.step_us * alone.cpu_percent / 100
    wanted = _HEADROOM * specs.MILLICORES_PER_CPU * busy_us / period_us
    rounded = _STEP_MILLICORES * math.ceil(wanted / _STEP_MILLICORES)
    return min(rounded, specs.MILLICORES_PER_CPU)


def command(
    built: pathlib.Path,
    workload: catalogue.Workload,
    peer: catalogue.Peer,
    counters: pathlib.Path,
) -> list[str]:
    program = workload.program
    job = [sys.executable, "-m", "benchmarks.jobs.time_steps", program]
    if program == "kernels":
        job = [str(built / program)]
    if peer.policy:
        home = built / peer.name if peer == catalogue.BASELINE else built
        job = build.hybrid_sync(home, "run", "--policy", peer.policy, *job)
        job = ["env", f"HYBRID_SYNC_THREADS={peer.threads}", *job]
    return [*job, str(peer.context_flag), str(counters), workload.name]


def _start(
    host: hosting.Host,
    built: pathlib.Path,
    schedule: Schedule,
    first: catalogue.Workload,
) -> _Workers:
    cpus = itertools.cycle(sorted(os.sched_getaffinity(0)))
    workers = {
        (peer, process): host.start(
            f"{first.program} under {peer.name}",
            command(built, first, peer, host.counter_files[0]),
            [next(cpus)],
        )
        # The guarantee is sized under adaptive, whichever peers are chosen.
        for peer in dict.fromkeys([*schedule.peers, catalogue.ADAPTIVE])
        for process in range(schedule.processes)
    }
    for each in workers.values():
        each.wait_until_ready()
    return workers


def _load(host: hosting.Host, workers: _Workers, name: str) -> None:
    """All at once, since nothing is timed meanwhile."""
    cpus = itertools.cycle(sorted(os.sched_getaffinity(0)))
    for each in workers.values():
        host.arrange(each.pid, catalogue.ALONE)
        host.confine(each.pid, [next(cpus)])
        each.send(name, 1e-6, 1e-6)
    for each in workers.values():
        each.receive()


def _measure(
    host: hosting.Host, workers: _Workers, name: str, schedule: Schedule
) -> Iterator[tuple[cells.Key, cells.Cell]]:
    """A peer's processes run its rounds in rotation."""
    print(f"Measuring {name}", file=sys.stderr)
    cell_s, warm_up_s = schedule.cell_s, _WARM_UP_PART * schedule.cell_s
    job = workers[catalogue.ADAPTIVE, 0]
    host.arrange(job.pid, catalogue.ALONE)
    alone = job.ask(name, 2 * warm_up_s, cell_s)[:_FIGURES]
    millicores = _guarantee_millicores(cells.Cell(0, *alone))
    for number, scenario, peer in rounds.take_turns(
        list(schedule.rounds),
        schedule.peers,
        lambda scenario, _: schedule.rounds[scenario] * schedule.processes,
    ):
        job = workers[peer, number % schedule.processes]
        host.arrange(job.pid, scenario, millicores)
        figures = job.ask(name, warm_up_s, cell_s)[:_FIGURES]
        key = cells.Key(name, scenario.name, peer.name)
        yield key, cells.Cell(millicores, *figures)


def run(
    host: hosting.Host, built: pathlib.Path, schedule: Schedule
) -> Iterator[tuple[cells.Key, cells.Cell]]:
    """One program at a time, or their processes would not fit on the GPU."""
    for program in dict.fromkeys(w.program for w in schedule.workloads):
        workloads = [w for w in schedule.workloads if w.program == program]
        workers = _start(host, built, schedule, workloads[0])
        for workload in workloads:
            _load(host, workers, workload.name)
            yield from _measure(host, workers, workload.name, schedule)
        for each in workers.values():
            host.end(each.pid)
