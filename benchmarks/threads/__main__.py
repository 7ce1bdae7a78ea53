# SPDX-License-Identifier: Apache-2.0
"""Measure threaded GPU programs. Needs root, a GPU, 16 CPUs and cgroup v2."""

import argparse
from collections.abc import Iterator
import os
import pathlib
import sys

from benchmarks.harness import host as hosting
from benchmarks.harness import options
from benchmarks.harness import results
from benchmarks.harness import rounds
from benchmarks.threads import catalogue
from benchmarks.threads import cells
from benchmarks.threads import loops
from benchmarks.threads import report
from benchmarks.threads import tenant

_Rows = Iterator[tuple[cells.Key, cells.Cell]]


def _parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        "python3 -m benchmarks.threads", None, __doc__
    )
    add = parser.add_argument
    add("out", type=pathlib.Path, help="directory for the results")
    options.add_choice(parser, "--workloads", catalogue.WORKLOADS)
    options.add_choice(parser, "--peers", catalogue.PEERS)
    for option, counts in (
        ("--threads", catalogue.THREADS),
        ("--neighbours", catalogue.NEIGHBOURS),
    ):
        add(option, nargs="+", type=int, default=counts, choices=counts)
    add("--rounds", type=int, default=3, help="for cells with a target")
    add("--other-rounds", type=int, default=1, help="for the rest")
    add(
        "--cell-seconds", type=float, default=1, help="for cells with a target"
    )
    add("--other-seconds", type=float, default=0.3, help="for the rest")
    options.add_cgroup(parser)
    args = parser.parse_args()
    if max(args.threads) > (cpus := len(os.sched_getaffinity(0))):
        parser.error(f"--threads: there are only {cpus} CPUs; ask for fewer")
    return args


def _measure_on(
    host: hosting.Host,
    built: pathlib.Path,
    args: argparse.Namespace,
    program: str,
) -> _Rows:
    def count(neighbours: int, peer: catalogue.Peer) -> int:
        is_judged = peer.is_judged(neighbours)
        return int(args.rounds if is_judged else args.other_rounds)

    threads = len(host.cpus)
    # Cells beside the same neighbours follow each other, and stock and planned
    # hosts get separate processes, since the runtime adapts to its host.
    # So does each round, since processes differ by chance.
    plan = [
        (workload, neighbours, peer, number)
        for workload in args.workloads
        for neighbours in args.neighbours
        for number, _, peer in rounds.take_turns(
            [neighbours], args.peers, count
        )
        if workload.program == program
        and threads in workload.threads
        and peer.suits(workload, neighbours)
    ]
    keys = {
        (w, peer, number): (
            bool(peer.guest.policy) and peer.planned,
            number,
            tuple(tenant.command(host, built, w, peer.guest)),
        )
        for w, peer, number in dict.fromkeys((w, p, n) for w, _, p, n in plan)
    }
    tenants = {
        key: tenant.Tenant(host, list(key[-1]))
        for key in dict.fromkeys(keys.values())
    }
    for each in tenants.values():
        each.wait_until_ready()
    for workload, neighbours, peer, number in plan:
        is_judged = peer.is_judged(neighbours)
        length_s = args.cell_seconds if is_judged else args.other_seconds
        yield (
            cells.Key(workload.name, threads, neighbours, peer.name),
            tenants[keys[workload, peer, number]].measure(
                workload, peer, neighbours, length_s
            ),
        )
    for each in tenants.values():
        each.end()


def _measure(built: pathlib.Path, args: argparse.Namespace) -> _Rows:
    for threads in args.threads:
        cpus = sorted(os.sched_getaffinity(0))[-threads:]
        with hosting.Host(cpus, args.cgroup, built) as host:
            host.open()
            print(f"Measuring {threads} threads", file=sys.stderr)
            for program in dict.fromkeys(w.program for w in args.workloads):
                yield from _measure_on(host, built, args, program)


def main() -> None:
    args = _parse()
    programs = {w.program for w in args.workloads} - {catalogue.PYTHON}
    everything = catalogue.WORKLOADS, catalogue.PEERS, {*catalogue.NEIGHBOURS}
    with hosting.prepare(args.cgroup, [*programs, "loops"]) as built:
        args.out.mkdir(parents=True, exist_ok=True)
        results.write_cells(args.out, _measure(built, args))
        if (args.workloads, args.peers, {*args.neighbours}) == everything:
            loops.write(built, args.out / "loops.csv")
            report.write(args.out)


if __name__ == "__main__":
    main()
