# SPDX-License-Identifier: Apache-2.0
"""What the runtime aims at, and how each workload did."""

from collections.abc import Callable, Sequence
import dataclasses
import statistics

from benchmarks.gpu import catalogue
from benchmarks.gpu import cells
from benchmarks.harness import host

_ALONE, _PLANNED = catalogue.ALONE, catalogue.PLANNED
_SPIN, _ADAPTIVE = catalogue.SPIN, catalogue.ADAPTIVE
_OURS = {_ADAPTIVE: "run", catalogue.IMAGE: "image"}

#: The wait_us of a workload that waits inside the call that submits.
_UNTIMED_WAIT_US = 0


@dataclasses.dataclass(frozen=True)
class Target:
    aim: str
    #: Each workload that it applies to, with its figure.
    figures: dict[str, float]
    is_met: Callable[[float], bool]

    @property
    def misses(self) -> dict[str, float]:
        return {w: x for w, x in self.figures.items() if not self.is_met(x)}


def _waiting_for(results: cells.Results, least_us: float) -> list[str]:
    return [
        workload
        for workload in results.workloads
        if results.median(workload, _ALONE, _SPIN).wait_us >= least_us
    ]


def wait_bound(results: cells.Results) -> list[str]:
    """Those that spend most of a step waiting, for 50 us or more."""
    chosen = []
    for workload in results.workloads:
        alone = results.median(workload, _ALONE, _SPIN)
        if alone.wait_us == _UNTIMED_WAIT_US or alone.wait_us >= max(
            alone.step_us / 2, 50
        ):
            chosen.append(workload)
    return chosen


def slowdown_percent(
    results: cells.Results,
    workloads: Sequence[str],
    scenario: host.Scenario,
    peer: catalogue.Peer,
) -> float:
    """Over a dedicated core: the geometric mean of the ratios, less one."""
    ratios = [results.ratio(w, scenario, peer) for w in workloads]
    return 100 * (statistics.geometric_mean(ratios) - 1)


def assess(results: cells.Results) -> list[Target]:
    def slower(
        workload: str,
        scenario: host.Scenario,
        peer: catalogue.Peer = _ADAPTIVE,
    ) -> float:
        return slowdown_percent(results, [workload], scenario, peer)

    def cpu_over_blocking(workload: str) -> float:
        ours = results.median(workload, _ALONE, _ADAPTIVE)
        theirs = results.median(workload, _ALONE, catalogue.BLOCKING)
        return ours.cpu_percent - theirs.cpu_percent

    def left_to_neighbours(workload: str) -> float:
        alone = results.median(workload, _ALONE, _SPIN)
        shared = results.median(workload, _PLANNED, _ADAPTIVE)
        return shared.neighbours_percent * alone.step_us / alone.wait_us

    def worst_under_stock(workload: str, peer: catalogue.Peer) -> float:
        return 100 * max(
            results.ratio(workload, scenario, peer)
            / results.ratio(workload, scenario, _SPIN)
            - 1
            for scenario in catalogue.SCENARIOS
            if scenario.neighbours and not scenario.planned
        )

    everything = results.workloads
    long_waits = _waiting_for(results, 200)
    sleepers = [
        w
        for w in everything
        if w in long_waits
        or results.median(w, _ALONE, _SPIN).wait_us == _UNTIMED_WAIT_US
    ]
    return [
        *(
            Target(
                f"Alone, {how}: at most 2% slower than spinning (%)",
                {w: slower(w, _ALONE, peer) for w in everything},
                lambda percent: percent <= 2,
            )
            for peer, how in _OURS.items()
        ),
        *(
            Target(
                f"Stock Nova, {how}: at most 2% slower than spinning (%)",
                {w: worst_under_stock(w, peer) for w in everything},
                lambda percent: percent <= 2,
            )
            for peer, how in _OURS.items()
        ),
        Target(
            "Alone, waits of 200 µs or more: at most 5 points more CPU "
            "than blocking (points)",
            {w: cpu_over_blocking(w) for w in sleepers},
            lambda points: points <= 5,
        ),
        Target(
            "3 neighbours, planned, wait-bound: at most 3% slower than a "
            "dedicated core (%)",
            {w: slower(w, _PLANNED) for w in wait_bound(results)},
            lambda percent: percent <= 3,
        ),
        Target(
            "The same, waits of 500 µs or more: neighbours get at least 95% "
            "of the time that the job's real work leaves (%)",
            {w: left_to_neighbours(w) for w in _waiting_for(results, 500)},
            lambda percent: percent >= 95,
        ),
    ]
