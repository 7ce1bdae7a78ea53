# SPDX-License-Identifier: Apache-2.0
"""Measure weighted sharing beside the driver's time-slicing. Needs a GPU."""

import argparse
import pathlib
import subprocess
import tempfile

from benchmarks.fair import catalogue
from benchmarks.fair import faults
from benchmarks.fair import processes
from benchmarks.fair import ranks
from benchmarks.fair import runner
from benchmarks.harness import build
from benchmarks.harness import options
from benchmarks.harness import results
from benchmarks.harness import rounds

_TABLES = ("mixes", "servers", "ranks", "faults", "launches")
_LONGEST_UNDER_DRIVER = 10


def _parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        "python3 -m benchmarks.fair", None, __doc__
    )
    add = parser.add_argument
    add("out", type=pathlib.Path, help="directory for the results")
    add("--tables", nargs="+", choices=_TABLES, default=_TABLES)
    options.add_choice(parser, "--mixes", catalogue.MIXES)
    options.add_choice(parser, "--servers", catalogue.SERVERS)
    usual = (catalogue.DRIVER, catalogue.FAIR)
    options.add_choice(parser, "--peers", catalogue.PEERS, usual)
    add("--baseline", type=pathlib.Path, help="a checkout to compare with")
    add("--rival", help="shell words before a job, which is due $PERCENT")
    add("--rounds", type=int, default=1)
    add("--seconds", type=float, default=4, help="for one mix")
    args = parser.parse_args()
    for peer in (catalogue.BASELINE, catalogue.RIVAL):
        if (peer in args.peers) != bool(getattr(args, peer.name)):
            parser.error(f"--{peer.name} and --peers {peer.name} go together")
    return args


def _mixes(args: argparse.Namespace, run: runner.Runner) -> results.Table:
    yield runner.Row._fields
    for _, mix, peer in rounds.take_turns(
        args.mixes,
        args.peers,
        # The driver's shorter run would not hold two of the longest kernels.
        lambda mix, peer: (
            args.rounds
            * (peer != catalogue.DRIVER or mix.length < _LONGEST_UNDER_DRIVER)
        ),
    ):
        yield run.measure(mix, peer)


def _servers(args: argparse.Namespace, run: runner.Runner) -> results.Table:
    yield runner.ServerRow._fields
    for _, mix, peer in rounds.take_turns(
        args.servers, args.peers, lambda *_: args.rounds
    ):
        yield run.measure_server(mix, peer)


def _faults(args: argparse.Namespace, built: pathlib.Path) -> results.Table:
    yield "fault", "job", "resumed_ms"
    for _ in range(args.rounds):
        yield from faults.measure(built)


def _launches(built: pathlib.Path) -> results.Table:
    yield "options", "launch_ns", "added_ns"
    for flags in ([], ["--weight=2"]):
        command = build.hybrid_sync(
            built, "run", *flags, built / "launch_cost"
        )
        output = subprocess.check_output(command, text=True)
        yield " ".join(flags), *output.split()[:2]


def _measure(args: argparse.Namespace, built: pathlib.Path) -> None:
    with processes.Pool(built, args.rival) as pool:
        started = ranks.start(pool, built) if "ranks" in args.tables else {}
        pool.start_all(
            [
                *(args.mixes if "mixes" in args.tables else ()),
                *(args.servers if "servers" in args.tables else ()),
            ],
            args.peers,
        )
        for each in started.values():
            each.wait_until_ready()
        run = runner.Runner(pool, args.seconds)
        tables = {
            "mixes": _mixes(args, run),
            "servers": _servers(args, run),
            "ranks": ranks.measure(started, args.seconds),
            "faults": _faults(args, built),
            "launches": _launches(built),
        }
        results.write_tables(args.out, {t: tables[t] for t in args.tables})


def main() -> None:
    args = _parse()
    args.out.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as directory:
        built = pathlib.Path(directory)
        build.build(built, ("trace_steps", "launch_cost"))
        if args.baseline:
            build.runtime(built / catalogue.BASELINE.name, args.baseline)
        _measure(args, built)


if __name__ == "__main__":
    main()
