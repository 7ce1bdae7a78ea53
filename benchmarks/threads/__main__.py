# SPDX-License-Identifier: Apache-2.0
"""Measure threaded GPU programs. Needs root, a GPU, 16 CPUs and cgroup v2."""

import argparse
from collections.abc import Iterator
import itertools
import os
import pathlib
import signal
import sys
import tempfile

from benchmarks.gpu import catalogue as choosing
from benchmarks.gpu import host as hosting
from benchmarks.threads import catalogue
from benchmarks.threads import cells
from benchmarks.threads import programs
from benchmarks.threads import report
from benchmarks.threads import survey
from benchmarks.threads import team

_Rows = Iterator[tuple[cells.Key, cells.Cell]]


def _parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        "python3 -m benchmarks.threads", None, __doc__
    )
    add = parser.add_argument
    add("out", type=pathlib.Path, help="directory for the results")
    add("--workloads", nargs="+", default=["*"], help="names or patterns")
    add("--peers", nargs="+", default=["*"], help="names or patterns")
    add(
        "--threads",
        nargs="+",
        type=int,
        default=catalogue.THREADS,
        choices=catalogue.THREADS,
    )
    add(
        "--neighbours",
        nargs="+",
        type=int,
        default=catalogue.NEIGHBOURS,
        choices=catalogue.NEIGHBOURS,
    )
    add("--rounds", type=int, default=3, help="for judged cells")
    add("--other-rounds", type=int, default=1, help="for the rest")
    add("--cell-seconds", type=float, default=1, help="for judged cells")
    add("--other-seconds", type=float, default=0.3, help="for the rest")
    add("--cgroup", type=pathlib.Path, default="/sys/fs/cgroup")
    args = parser.parse_args()
    if max(args.threads) > (cpus := len(os.sched_getaffinity(0))):
        parser.error(f"--threads: there are only {cpus} CPUs; ask for fewer")
    args.is_whole = args.workloads == args.peers == ["*"] and set(
        args.neighbours
    ) == set(catalogue.NEIGHBOURS)
    args.workloads = choosing.choose(catalogue.WORKLOADS, args.workloads)
    args.peers = choosing.choose(catalogue.PEERS, args.peers)
    return args


def _measure_on(
    host: hosting.Host, built: pathlib.Path, args: argparse.Namespace
) -> _Rows:
    """The peers take turns, so that they share noise."""
    threads = len(host.cpus)
    plan = [
        (workload, neighbours, peer)
        for workload, neighbours, turn, peer in itertools.product(
            args.workloads,
            args.neighbours,
            range(args.rounds),
            args.peers,
        )
        if threads in workload.threads
        and peer.suits(workload, neighbours)
        and (turn < args.other_rounds or peer.is_judged(neighbours))
    ]
    # Cells share a process, unless it would learn from another host's ways.
    keys = {
        (w, peer): (
            bool(peer.guest.policy) and peer.planned,
            tuple(programs.command(host, built, w, peer.guest)),
        )
        for w, peer in dict.fromkeys((w, peer) for w, _, peer in plan)
    }
    teams = {
        key: team.Team(host, list(key[1]))
        for key in dict.fromkeys(keys.values())
    }
    for each in teams.values():
        each.wait_until_ready()
    print(f"Measuring {threads} threads", file=sys.stderr)
    for workload, neighbours, peer in plan:
        is_judged = peer.is_judged(neighbours)
        length_s = args.cell_seconds if is_judged else args.other_seconds
        yield (
            cells.Key(workload.name, threads, neighbours, peer.name),
            teams[keys[workload, peer]].measure(
                workload, peer, neighbours, length_s
            ),
        )


def _measure(built: pathlib.Path, args: argparse.Namespace) -> _Rows:
    for threads in args.threads:
        cpus = sorted(os.sched_getaffinity(0))[-threads:]
        with hosting.Host(cpus, args.cgroup, built) as host:
            host.open()
            yield from _measure_on(host, built, args)


def main() -> None:
    args = _parse()
    hosting.check_cgroup(args.cgroup)
    # So that the neighbours and the cgroups are removed.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    args.out.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as directory:
        built = pathlib.Path(directory)
        programs.build(built, {w.program for w in args.workloads})
        cells.write(args.out / "cells.csv", _measure(built, args))
        if args.is_whole:
            survey.write(built, args.out / "loops.csv")
            report.write(args.out)


if __name__ == "__main__":
    main()
