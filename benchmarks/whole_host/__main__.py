# SPDX-License-Identifier: Apache-2.0
"""Measure a whole host. Needs root, a GPU, 16 CPUs and cgroup v2."""

import argparse
from collections.abc import Iterator, Sequence
import os
import pathlib
import statistics
import sys
import time

from benchmarks.harness import cgroups
from benchmarks.harness import host as hosting
from benchmarks.harness import options
from benchmarks.harness import results
from benchmarks.harness import rounds
from benchmarks.whole_host import control
from benchmarks.whole_host import jobs
from benchmarks.whole_host import peers
from benchmarks.whole_host import report
from benchmarks.whole_host import steps

_CPUS = 12
#: The vCPUs of each.
_TENANTS = {"compiler": 6, "compressor": 6, "server": 2}
_PROCESSES = 3
#: Shorter than the driver's 2 s, so that feedback acts within a cell.
_CONTROL_INTERVAL_S = 0.5
_FIRST_STEPS = 5


def _p99(lengths: Sequence[float]) -> float:
    return statistics.quantiles(lengths, n=100, method="inclusive")[-1]


class _Host:
    def __init__(self, tree: cgroups.Tree, built: pathlib.Path) -> None:
        self._tree, self._built = tree, built
        everything = sorted(os.sched_getaffinity(0))
        self._cpus = everything[-_CPUS:]
        os.sched_setaffinity(0, everything[:-_CPUS] or everything)
        module = [sys.executable, "-m", "benchmarks.whole_host.tenants"]
        self._tenants = [
            self._start(name, [*module, name, str(vcpus)], self._cpus)
            for name, vcpus in _TENANTS.items()
        ]
        self._daemon = tree.start(
            "daemon",
            [str(built / "restless"), "bursty"],
            self._cpus,
            control.SERVICES,
        )

    def _start(
        self,
        name: str,
        command: list[str],
        cpus: Sequence[int],
        step: bytes = jobs.Job.step,
    ) -> steps.Steps:
        command = ["sh", "-c", 'exec "$@" 2>&1', "-", *command]
        started = self._tree.start(name, command, cpus, control.MACHINES)
        return steps.Steps(name, started, step)

    def _freeze_tenants(self, frozen: bool) -> None:
        for tenant in self._tenants:
            self._tree.freeze(tenant.pid, frozen)

    def measure(
        self, job: jobs.Job, args: argparse.Namespace
    ) -> Iterator[tuple[report.Key, report.Cell]]:
        print(f"Measuring {job.name}", file=sys.stderr)
        self._freeze_tenants(True)
        command = job.prepare(self._built)
        guests = dict.fromkeys(peer.guest for peer in args.peers)
        processes = {
            (guest, number): self._start(
                f"{job.name} ({guest.name})",
                guest.command(self._built, command),
                # Every other one, so that they start sooner.
                self._cpus[: jobs.VCPUS]
                if number % 2
                else self._cpus[-jobs.VCPUS :],
                job.step,
            )
            for guest in guests
            for number in range(_PROCESSES)
        }
        for process in steps.first_steps(processes.values(), _FIRST_STEPS):
            self._tree.freeze(process.pid, True)
        self._freeze_tenants(False)
        for number, _, peer in rounds.take_turns(
            [job], args.peers, lambda *_: _PROCESSES * args.rounds
        ):
            process = processes[peer.guest, number % _PROCESSES]
            cell = self._cell(peer, process, args.seconds)
            yield report.Key(job.name, peer.name), cell
        for process in processes.values():
            self._tree.end(process.pid)

    def _cell(
        self, peer: peers.Peer, job: steps.Steps, length_s: float
    ) -> report.Cell:
        vcpus = dict(
            zip((t.pid for t in self._tenants), _TENANTS.values(), strict=True)
        )
        loop = control.Control(self._tree, self._cpus, peer, job.pid, vcpus)
        sources = [job, *self._tenants]
        loop.begin(self._daemon.pid)
        self._tree.freeze(job.pid, False)
        steps.follow(sources, _CONTROL_INTERVAL_S)
        for source in sources:
            source.lengths.clear()
        start_s, (used_s, _) = time.monotonic(), self._tree.times_s(job.pid)
        boosts = []
        for _ in range(max(round(length_s / _CONTROL_INTERVAL_S), 1)):
            loop.step()
            boosts.append(peer.is_planned and loop.state.boosted)
            steps.follow(sources, _CONTROL_INTERVAL_S)
        self._tree.freeze(job.pid, True)
        wall_s = time.monotonic() - start_s
        compiler, compressor, server = self._tenants
        return report.Cell(
            1e3 * statistics.mean(job.lengths),
            1e3 * _p99(job.lengths),
            (self._tree.times_s(job.pid)[0] - used_s) / wall_s,
            statistics.mean(boosts),
            len(compiler.lengths) / wall_s,
            len(compressor.lengths) / wall_s,
            1e3 * _p99(server.lengths),
        )


def main() -> None:
    parser = argparse.ArgumentParser(
        "python3 -m benchmarks.whole_host", None, __doc__
    )
    add = parser.add_argument
    add("out", type=pathlib.Path, help="directory for the results")
    options.add_choice(parser, "--jobs", jobs.JOBS)
    options.add_choice(parser, "--peers", peers.PEERS)
    add("--rounds", type=int, default=1, help="for each process")
    add("--seconds", type=float, default=2, help="of a cell")
    options.add_cgroup(parser)
    args = parser.parse_args()
    with (
        hosting.prepare(args.cgroup, ["blocking", "restless"]) as built,
        cgroups.Tree(args.cgroup) as tree,
    ):
        args.out.mkdir(parents=True, exist_ok=True)
        host = _Host(tree, built)
        results.write_cells(
            args.out, (c for job in args.jobs for c in host.measure(job, args))
        )
    if peers.DEDICATED in args.peers:
        report.write(args.out)
        print((args.out / "peers.csv").read_text(), end="")


if __name__ == "__main__":
    main()
