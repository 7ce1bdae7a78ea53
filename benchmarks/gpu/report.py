# SPDX-License-Identifier: Apache-2.0
"""Turns a full run's cells into the manual's tables and plot.

Usage: python3 -m benchmarks.gpu.report DIRECTORY
"""

import pathlib
import statistics
import sys

from benchmarks.gpu import catalogue
from benchmarks.gpu import cells
from benchmarks.gpu import targets
from benchmarks.harness import host
from benchmarks.harness import results

_PEER_NAMES = [peer.name for peer in catalogue.PEERS]


def _targets(measured: cells.Results) -> results.Table:
    yield ["Target", "Met by", "Median", "Misses"]
    for target in targets.assess(measured):
        total, misses = len(target.figures), target.misses
        yield [
            target.aim,
            f"{total - len(misses)} of {total}",
            f"{statistics.median(target.figures.values()):.1f}",
            ", ".join(f"{w} ({x:.1f})" for w, x in misses.items()) or "none",
        ]


def _slowdowns(measured: cells.Results) -> results.Table:
    yield ["Workloads", "Scenario", *_PEER_NAMES]
    groups = {
        "all": measured.workloads,
        "wait-bound": targets.wait_bound(measured),
    }
    for group, workloads in groups.items():
        for scenario in catalogue.SCENARIOS:
            row = [group, scenario.name]
            for peer in catalogue.PEERS:
                mean = targets.slowdown_percent(
                    measured, workloads, scenario, peer
                )
                worst = max(
                    measured.ratio(w, scenario, peer) for w in workloads
                )
                row.append(f"{mean:.1f}% ({worst - 1:.0%})")
            yield row


def _scenario(
    measured: cells.Results, scenario: host.Scenario
) -> results.Table:
    planned = ["Guarantee"] if scenario.planned else []
    yield ["Workload", *planned, *_PEER_NAMES]
    for workload in measured.workloads:
        ours = measured.median(workload, scenario, catalogue.ADAPTIVE)
        row = [workload, *(f"{ours.guarantee_millicores:g}" for _ in planned)]
        for peer in catalogue.PEERS:
            cell = measured.median(workload, scenario, peer)
            key = cells.Key(workload, scenario.name, peer.name)
            spread = measured.spread_percent(key)
            shares = f"{cell.cpu_percent:.0f}%"
            if scenario.neighbours:
                shares += f" / {cell.neighbours_percent:.0f}%"
            row.append(
                f"| **{cell.step_us:.{int(cell.step_us < 100)}f}** "
                f"±{spread:.0f}%\n| p99 {cell.p99_us:.0f}\n| {shares}"
            )
        yield row


def steps(directory: pathlib.Path, processes: int) -> results.Table:
    """For part of a run: the median step, and that of each process."""
    yield *cells.Key._fields, "step_us", "each_process_us"
    for key, rounds in cells.Results(directory).rounds.items():
        parts = [rounds, *(rounds[i::processes] for i in range(processes))]
        whole, *each = (f"{results.median(p).step_us:.1f}" for p in parts)
        yield *key, whole, " ".join(each)


def tables(measured: cells.Results) -> dict[str, results.Table]:
    named = {"targets": _targets(measured), "slowdowns": _slowdowns(measured)}
    named |= {s.name: _scenario(measured, s) for s in catalogue.SCENARIOS}
    return named


def write(directory: pathlib.Path) -> None:
    from benchmarks.gpu import plot  # nothing else needs Matplotlib

    measured = cells.Results(directory)
    results.write_tables(directory, tables(measured))
    plot.draw(measured, directory / "plot.png")


if __name__ == "__main__":
    write(pathlib.Path(sys.argv[1]))
