# SPDX-License-Identifier: Apache-2.0
"""Measure hybrid-sync and its peers. Needs root, a GPU and cgroup v2."""

import argparse
import os
import pathlib
import signal
import subprocess
import tempfile

from benchmarks.gpu import build
from benchmarks.gpu import catalogue
from benchmarks.gpu import host as hosting
from benchmarks.gpu import report
from benchmarks.gpu import results
from benchmarks.gpu import runner


def _parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        "python3 -m benchmarks.gpu", None, __doc__
    )
    add = parser.add_argument
    add("out", type=pathlib.Path, help="directory for the results")
    add("--workloads", nargs="+", default=["*"], help="names or patterns")
    add("--scenarios", nargs="+", default=["*"], help="names or patterns")
    add("--peers", nargs="+", default=["*"], help="names or patterns")
    add("--rounds", type=int, default=5, help="alone, and for 3-planned")
    add("--other-rounds", type=int, default=3, help="for the other scenarios")
    add("--cell-seconds", type=float, default=0.1)
    add("--cpu", type=int, default=max(os.sched_getaffinity(0)))
    add("--cgroup", type=pathlib.Path, default="/sys/fs/cgroup")
    return parser.parse_args()


def _schedule(args: argparse.Namespace) -> runner.Schedule:
    judged = (catalogue.ALONE, catalogue.PLANNED)
    return runner.Schedule(
        catalogue.choose(catalogue.WORKLOADS, args.workloads),
        [
            (s, args.rounds if s in judged else args.other_rounds)
            for s in catalogue.choose(catalogue.SCENARIOS, args.scenarios)
        ],
        catalogue.choose(catalogue.PEERS, args.peers),
        args.cell_seconds,
    )


def main() -> None:
    args = _parse()
    schedule = _schedule(args)
    hosting.check_cgroup(args.cgroup)
    # So that the neighbours and the cgroups are removed.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    args.out.mkdir(parents=True, exist_ok=True)
    os.sched_setaffinity(0, os.sched_getaffinity(0) - {args.cpu})
    # Or the first JAX process takes most of the GPU's memory.
    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
    with tempfile.TemporaryDirectory() as directory:
        built = pathlib.Path(directory)
        build.build(built)
        launch_cost = subprocess.check_output(
            [built / "bin/hybrid-sync", "run", built / "launch_cost"],
            text=True,
        )
        (args.out / "launch-ns.txt").write_text(launch_cost)
        with hosting.Host([args.cpu], args.cgroup, built) as host:
            host.open()
            rows = runner.run(host, built, schedule)
            results.write(args.out / "cells.csv", rows)
    if args.workloads == args.scenarios == args.peers == ["*"]:
        report.write(args.out)


if __name__ == "__main__":
    main()
