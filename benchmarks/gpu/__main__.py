# SPDX-License-Identifier: Apache-2.0
"""Measure hybrid-sync and its peers. Needs root, a GPU and cgroup v2."""

import argparse
import os
import pathlib
import subprocess
import sys

from benchmarks.gpu import catalogue
from benchmarks.gpu import report
from benchmarks.gpu import runner
from benchmarks.harness import build
from benchmarks.harness import host as hosting
from benchmarks.harness import options
from benchmarks.harness import results


def _parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        "python3 -m benchmarks.gpu", None, __doc__
    )
    add = parser.add_argument
    add("out", type=pathlib.Path, help="directory for the results")
    options.add_choice(parser, "--workloads", catalogue.WORKLOADS)
    options.add_choice(parser, "--scenarios", catalogue.SCENARIOS)
    options.add_choice(parser, "--peers", catalogue.PEERS)
    add("--baseline", type=pathlib.Path, help="a checkout to compare with")
    add("--processes", type=int, default=3, help="for each peer")
    add("--rounds", type=int, default=2, help="for each process, alone")
    add("--other-rounds", type=int, default=1, help="beside neighbours")
    add("--cell-seconds", type=float, default=0.07)
    add("--cpu", type=int, default=max(os.sched_getaffinity(0)))
    options.add_cgroup(parser)
    args = parser.parse_args()
    if args.processes < 1:
        parser.error(f"--processes: give 1 or more, not {args.processes}")
    return args


def _schedule(args: argparse.Namespace) -> runner.Schedule:
    rounds = {
        scenario: args.other_rounds if scenario.neighbours else args.rounds
        for scenario in args.scenarios
    }
    peers = (*args.peers, catalogue.BASELINE) if args.baseline else args.peers
    return runner.Schedule(
        args.workloads, rounds, peers, args.processes, args.cell_seconds
    )


def main() -> None:
    args = _parse()
    os.sched_setaffinity(0, os.sched_getaffinity(0) - {args.cpu})
    # Or the first JAX process takes most of the GPU's memory.
    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
    with hosting.prepare(args.cgroup, ["kernels", "launch_cost"]) as built:
        if args.baseline:
            build.runtime(built / catalogue.BASELINE.name, args.baseline)
        args.out.mkdir(parents=True, exist_ok=True)
        launch_cost = build.hybrid_sync(built, "run", built / "launch_cost")
        launch_ns = subprocess.check_output(launch_cost, text=True)
        (args.out / "launch-ns.txt").write_text(launch_ns)
        with hosting.Host([args.cpu], args.cgroup, built) as host:
            host.open()
            measured = runner.run(host, built, _schedule(args))
            results.write_cells(args.out, measured)
    everything = (catalogue.WORKLOADS, catalogue.SCENARIOS, catalogue.PEERS)
    if (args.workloads, args.scenarios, args.peers) == everything:
        report.write(args.out)
    else:
        results.write_rows(sys.stdout, report.steps(args.out, args.processes))


if __name__ == "__main__":
    main()
