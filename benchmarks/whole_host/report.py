# SPDX-License-Identifier: Apache-2.0
"""Turns the cells into the manual's table.

Usage: python3 -m benchmarks.whole_host.report DIRECTORY
"""

import pathlib
import sys
from typing import NamedTuple

from benchmarks.harness import results
from benchmarks.whole_host import peers


class Key(NamedTuple):
    job: str
    peer: str


class Cell(NamedTuple):
    step_ms: float
    p99_ms: float
    cpus: float
    #: The part of the time in which feedback kept the boost on.
    boosted: float
    compiled_per_s: float
    compressed_per_s: float
    server_p99_ms: float


def _table(rounds: dict[Key, list[Cell]]) -> results.Table:
    yield (
        *("Job", "Peer", "Speed", "Each process", "p99", "Its CPUs"),
        *("Compiler", "Compressor", "Server's p99 (ms)"),
    )
    for key, cells in rounds.items():
        cell = results.median(cells)
        base = results.median(rounds[Key(key.job, peers.DEDICATED.name)])
        speeds = sorted(100 * base.step_ms / each.step_ms for each in cells)
        yield (
            *key,
            f"{base.step_ms / cell.step_ms:.1%}",
            f"{speeds[0]:.0f} to {speeds[-1]:.0f}%",
            f"{cell.p99_ms / base.p99_ms:.2f}",
            f"{cell.cpus:.1f}",
            f"{cell.compiled_per_s / base.compiled_per_s:.2f}",
            f"{cell.compressed_per_s / base.compressed_per_s:.2f}",
            f"{cell.server_p99_ms:.1f}",
        )


def write(directory: pathlib.Path) -> None:
    rounds = results.read_cells(directory, Key, Cell)
    results.write_tables(directory, {"peers": _table(rounds)})


if __name__ == "__main__":
    write(pathlib.Path(sys.argv[1]))
