# SPDX-License-Identifier: Apache-2.0
"""Measure weighted sharing beside the driver's time-slicing. Needs a GPU."""

import argparse
from collections.abc import Iterable, Iterator, Sequence
import csv
import dataclasses
import itertools
import pathlib
import subprocess
import sys

from benchmarks.fair import catalogue
from benchmarks.fair import crew as crews
from benchmarks.fair import faults
from benchmarks.fair import runner
from benchmarks.gpu import build
from benchmarks.gpu import catalogue as gpu_catalogue

_HERE = pathlib.Path(__file__).parent


def _parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        "python3 -m benchmarks.fair", None, __doc__
    )
    add = parser.add_argument
    add("what", choices=("mixes", "faults", "launches"))
    add("--mixes", nargs="+", default=["*"], help="names or patterns")
    add("--peers", nargs="+", default=["driver", "fair"], help="likewise")
    add("--rounds", type=int, default=1)
    add("--seconds", type=float, default=7, help="for one mix")
    add("--build", type=pathlib.Path, default="build/fair", help="is reused")
    return parser.parse_args()


def _build(out: pathlib.Path) -> None:
    sources = (_HERE / "steps.cu", build.HERE / "jobs/launch_cost.cu")
    out.mkdir(parents=True, exist_ok=True)
    if not all((out / source.stem).exists() for source in sources):
        build.build_with(
            out, *([*build.NVCC, s, "-o", out / s.stem] for s in sources)
        )


def _mixes(args: argparse.Namespace) -> Iterator[Sequence[object]]:
    mixes = gpu_catalogue.choose(catalogue.MIXES, args.mixes)
    peers = gpu_catalogue.choose(catalogue.PEERS, args.peers)
    yield [field.name for field in dataclasses.fields(runner.Row)]
    with crews.Crew(args.build) as crew:
        crew.hire(mixes, peers)
        bench = runner.Runner(crew, args.seconds)
        for turn, mix, peer in itertools.product(
            range(args.rounds), mixes, peers
        ):
            if not turn or peer != catalogue.DRIVER:
                yield dataclasses.astuple(bench.measure(mix, peer))


def _launches(built: pathlib.Path) -> Iterator[Sequence[object]]:
    yield "options", "launch_ns", "added_ns"
    for options in ([], ["--weight=2"]):
        output = subprocess.check_output(
            [
                built / "bin/hybrid-sync",
                "run",
                *options,
                built / "launch_cost",
            ],
            text=True,
        )
        yield " ".join(options), *output.split()[:2]


def _print(rows: Iterable[Sequence[object]]) -> None:
    for row in rows:
        csv.writer(sys.stdout, lineterminator="\n").writerow(row)
        sys.stdout.flush()


def main() -> None:
    args = _parse()
    _build(args.build)
    if args.what == "mixes":
        _print(_mixes(args))
    elif args.what == "launches":
        _print(_launches(args.build))
    else:
        _print([("fault", "job", "resumed_ms")])
        for _ in range(args.rounds):
            _print(faults.measure(args.build))


if __name__ == "__main__":
    main()
