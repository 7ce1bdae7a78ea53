# SPDX-License-Identifier: Apache-2.0
"""Takes the peers through each workload by turns, so that they share noise."""

from collections.abc import Iterator, Sequence
import dataclasses
import itertools
import os
import pathlib
import select
import subprocess
import sys

from benchmarks.gpu import catalogue
from benchmarks.gpu import cell
from benchmarks.gpu import host as hosting
from benchmarks.gpu import results

_WARM_UP_PART = 0.2
#: A program that takes longer than this has hung.
_START_S = 600
_CELL_S = 60


class Worker:
    """One program under one peer. It sleeps until it is asked to measure."""

    def __init__(self, name: str, process: "subprocess.Popen[str]") -> None:
        self._name = name
        self._process = process
        self.pid = process.pid

    def answer(self, timeout_s: float = _START_S) -> str:
        assert self._process.stdout
        if not select.select([self._process.stdout], [], [], timeout_s)[0]:
            sys.exit(f"{self._name} gave no answer in {timeout_s} s.")
        if line := self._process.stdout.readline():
            return line
        sys.exit(f"{self._name} failed; its messages are above.")

    def ask(self, *request: object) -> list[float]:
        print(*request, file=self._process.stdin, flush=True)
        return list(map(float, self.answer(_CELL_S).split()))

    def measure(self, workload: str, length_s: float) -> cell.Cell:
        warm_up_s = _WARM_UP_PART * length_s
        return cell.Cell(*self.ask(workload, warm_up_s, length_s))


@dataclasses.dataclass(frozen=True)
class Schedule:
    workloads: Sequence[catalogue.Workload]
    #: Each scenario with its number of rounds.
    rounds: Sequence[tuple[catalogue.Scenario, int]]
    peers: Sequence[catalogue.Peer]
    cell_s: float


def _start_one(
    host: hosting.Host,
    built: pathlib.Path,
    cpu: int,
    peer: catalogue.Peer,
    workloads: Sequence[catalogue.Workload],
) -> Worker:
    program = workloads[0].program
    command = [sys.executable, "-m", "benchmarks.gpu.worker", program]
    if program == "kernels":
        command = [str(built / program)]
    if peer.policy:
        run = [str(built / "bin/hybrid-sync"), "run", "--policy"]
        command = [*run, peer.policy, "--", *command]
    command += [str(peer.context_flag), str(host.counter_files[0])]
    command += [workload.name for workload in workloads]
    return Worker(f"{program} under {peer.name}", host.start(command, [cpu]))


def _start(
    host: hosting.Host, built: pathlib.Path, schedule: Schedule
) -> dict[tuple[str, catalogue.Peer], Worker]:
    cpus = itertools.cycle(sorted(os.sched_getaffinity(0)))
    programs = dict.fromkeys(w.program for w in schedule.workloads)
    workers = {
        (program, peer): _start_one(
            host,
            built,
            next(cpus),
            peer,
            [w for w in schedule.workloads if w.program == program],
        )
        for program in programs
        for peer in dict.fromkeys([*schedule.peers, catalogue.ADAPTIVE])
    }
    # Nothing is timed while a program is still starting on the GPU.
    for worker in workers.values():
        worker.answer()
    return workers


def run(
    host: hosting.Host, built: pathlib.Path, schedule: Schedule
) -> Iterator[results.Row]:
    workers = _start(host, built, schedule)
    for workload in schedule.workloads:
        print(f"Measuring {workload.name}", file=sys.stderr)
        sizer = workers[workload.program, catalogue.ADAPTIVE]
        host.arrange(sizer.pid, catalogue.ALONE, 0)
        alone = sizer.measure(workload.name, 2 * schedule.cell_s)
        millicores = hosting.guarantee_millicores(alone)
        for turn in range(max(rounds for _, rounds in schedule.rounds)):
            first = turn % len(schedule.peers)
            peers = [*schedule.peers[first:], *schedule.peers[:first]]
            scenarios = [s for s, rounds in schedule.rounds if turn < rounds]
            for scenario, peer in itertools.product(scenarios, peers):
                worker = workers[workload.program, peer]
                host.arrange(worker.pid, scenario, millicores)
                yield results.Row(
                    workload.name,
                    scenario.name,
                    peer.name,
                    millicores,
                    worker.measure(workload.name, schedule.cell_s),
                )
