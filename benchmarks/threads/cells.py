# SPDX-License-Identifier: Apache-2.0
"""The measured cells: a CSV file, and their medians."""

import collections
from collections.abc import Iterable
import csv
import dataclasses
import pathlib
import statistics
from typing import NamedTuple


class Key(NamedTuple):
    workload: str
    threads: int
    neighbours: int
    peer: str


@dataclasses.dataclass(frozen=True)
class Cell:
    step_us: float
    p99_us: float
    #: From the end of the GPU wait until the last thread starts; 0 in Python.
    wake_us: float
    #: All three as a share of all the cores.
    cpu_percent: float
    neighbours_percent: float
    throttled_percent: float
    #: For each thread and step.
    migrations: float
    sleeps: float


def write(path: pathlib.Path, rows: Iterable[tuple[Key, Cell]]) -> None:
    """Each row is written as it comes, so a run that is cut short is kept."""
    figures = [field.name for field in dataclasses.fields(Cell)]
    with path.open("w", buffering=1) as file:
        print(*Key._fields, *figures, sep=",", file=file)
        for key, cell in rows:
            values = (f"{value:.5g}" for value in dataclasses.astuple(cell))
            print(*key, *values, sep=",", file=file)


def medians(path: pathlib.Path) -> dict[Key, Cell]:
    rounds = collections.defaultdict(list)
    with path.open(newline="") as file:
        _, *rows = csv.reader(file)
    for workload, threads, neighbours, peer, *figures in rows:
        key = Key(workload, int(threads), int(neighbours), peer)
        rounds[key].append(list(map(float, figures)))
    return {
        key: Cell(*map(statistics.median, zip(*cells, strict=True)))
        for key, cells in rounds.items()
    }
