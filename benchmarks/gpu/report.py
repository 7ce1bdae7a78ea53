# SPDX-License-Identifier: Apache-2.0
"""Turns a full run's cells into the manual's tables and plot.

Usage: python3 -m benchmarks.gpu.report DIRECTORY
"""

from collections.abc import Iterator
import csv
import pathlib
import statistics
import sys

from benchmarks.gpu import catalogue
from benchmarks.gpu import plot
from benchmarks.gpu import results as stored
from benchmarks.gpu import targets

_Table = Iterator[list[str]]
_PEER_NAMES = [peer.name for peer in catalogue.PEERS]


def _targets(results: stored.Results) -> _Table:
    yield ["Target", "Met by", "Median", "Misses"]
    for target in targets.assess(results):
        total, misses = len(target.figures), target.misses
        yield [
            target.aim,
            f"{total - len(misses)} of {total}",
            f"{statistics.median(target.figures.values()):.1f}",
            ", ".join(f"{w} ({x:.1f})" for w, x in misses.items()) or "none",
        ]


def _slowdowns(results: stored.Results) -> _Table:
    yield ["Workloads", "Scenario", *_PEER_NAMES]
    groups = {
        "all": list(results.guarantees),
        "wait-bound": targets.wait_bound(results),
    }
    for group, workloads in groups.items():
        for scenario in catalogue.SCENARIOS:
            percents = [
                targets.slowdown_percent(results, workloads, scenario, peer)
                for peer in catalogue.PEERS
            ]
            yield [group, scenario.name, *(f"{x:.1f}%" for x in percents)]


def _scenario(results: stored.Results, scenario: catalogue.Scenario) -> _Table:
    planned = ["Guarantee"] if scenario.planned else []
    yield ["Workload", *planned, *_PEER_NAMES]
    for workload, millicores in results.guarantees.items():
        row = [workload, *(str(millicores) for _ in planned)]
        for peer in catalogue.PEERS:
            cell = results.median(workload, scenario, peer)
            spread = results.spread_percent(workload, scenario, peer)
            shares = f"{cell.cpu_percent:.0f}%"
            if scenario.neighbours:
                shares += f" / {cell.neighbours_percent:.0f}%"
            row.append(
                f"| **{cell.step_us:.{int(cell.step_us < 100)}f}** "
                f"±{spread:.0f}%\n| p99 {cell.p99_us:.0f}\n| {shares}"
            )
        yield row


def write(directory: pathlib.Path) -> None:
    results = stored.Results(directory / "cells.csv")
    tables = {"targets": _targets(results), "slowdowns": _slowdowns(results)}
    tables |= {s.name: _scenario(results, s) for s in catalogue.SCENARIOS}
    for name, table in tables.items():
        path = directory / f"{name}.csv"
        with path.open("w", newline="", encoding="utf-8") as file:
            csv.writer(file, lineterminator="\n").writerows(table)
    plot.draw(results, directory / "plot.png")


if __name__ == "__main__":
    write(pathlib.Path(sys.argv[1]))
