# SPDX-License-Identifier: Apache-2.0
"""The measured cells: a CSV file, and their medians."""

import collections
from collections.abc import Iterable
import csv
import dataclasses
import pathlib
import statistics

from benchmarks.gpu import catalogue
from benchmarks.gpu import cell

_KEYS = ("workload", "scenario", "peer", "guarantee_millicores")
_FIGURES = tuple(field.name for field in dataclasses.fields(cell.Cell))


@dataclasses.dataclass(frozen=True)
class Row:
    workload: str
    scenario: str
    peer: str
    guarantee_millicores: int
    figures: cell.Cell


def write(path: pathlib.Path, rows: Iterable[Row]) -> None:
    """Each row is written as it comes, so a run that is cut short is kept."""
    with path.open("w", newline="", buffering=1) as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(_KEYS + _FIGURES)
        for row in rows:
            *keys, figures = dataclasses.astuple(row)
            writer.writerow([*keys, *(round(value, 2) for value in figures)])


class Results:
    def __init__(self, path: pathlib.Path) -> None:
        self.guarantees: dict[str, int] = {}
        self._cells = collections.defaultdict(list)
        with path.open(newline="") as file:
            for row in csv.DictReader(file):
                workload, scenario, peer, millicores = map(row.get, _KEYS)
                figures = [float(row[name]) for name in _FIGURES]
                self._cells[workload, scenario, peer].append(figures)
                self.guarantees[str(workload)] = int(str(millicores))

    def has(
        self, workload: str, scenario: catalogue.Scenario, peer: catalogue.Peer
    ) -> bool:
        return (workload, scenario.name, peer.name) in self._cells

    def median(
        self, workload: str, scenario: catalogue.Scenario, peer: catalogue.Peer
    ) -> cell.Cell:
        cells = self._cells[workload, scenario.name, peer.name]
        return cell.Cell(*map(statistics.median, zip(*cells, strict=True)))

    def spread_percent(
        self, workload: str, scenario: catalogue.Scenario, peer: catalogue.Peer
    ) -> float:
        """The median distance of a round's step time from the median."""
        cells = self._cells[workload, scenario.name, peer.name]
        middle_us = self.median(workload, scenario, peer).step_us
        return statistics.median(
            100 * abs(cell.Cell(*figures).step_us / middle_us - 1)
            for figures in cells
        )

    def ratio(
        self, workload: str, scenario: catalogue.Scenario, peer: catalogue.Peer
    ) -> float:
        """Step time over that of the driver's default on a dedicated core."""
        dedicated = self.median(workload, catalogue.ALONE, catalogue.SPIN)
        step_us = self.median(workload, scenario, peer).step_us
        return step_us / dedicated.step_us
