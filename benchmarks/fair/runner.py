# SPDX-License-Identifier: Apache-2.0
"""Measures one mix under one peer, against each of its jobs alone."""

import dataclasses

from benchmarks.fair import catalogue
from benchmarks.fair import crew as crews
from benchmarks.fair import figures

#: The jobs of the mix before stay in the queue for a second.
_WARM_UP_S = 1.02
_ALONE_S = 0.35
_PYTHON_ALONE_S = 1.5


@dataclasses.dataclass(frozen=True)
class Row:
    mix: str
    peer: str
    #: Not for a mix with a sleeper, which does not ask for its share.
    ratio: float | None
    overhead: float | None
    #: Only for such a mix.
    use_percent: float | None
    #: The longest that any job went between the ends of two steps.
    longest_gap_ms: float
    #: Each job's throughput over its throughput alone.
    parts: str
    cpu_percents: str


def _warm_up_s(peer: catalogue.Peer) -> float:
    return 0.1 if peer == catalogue.DRIVER else _WARM_UP_S


class Runner:
    def __init__(self, crew: crews.Crew, length_s: float) -> None:
        self._crew = crew
        self._length_s = length_s
        self._rates: dict[tuple[crews.Role, catalogue.Job], float] = {}

    def _alone_rate(
        self, mix: catalogue.Mix, peer: catalogue.Peer, place: int
    ) -> float:
        """Of the same process, since processes differ by more than the target.

        A sleeper's is what it would do if it did not sleep.
        """
        jobs = [dataclasses.replace(j, asleep_percent=0) for j in mix.jobs]
        mix = dataclasses.replace(mix, jobs=tuple(jobs))
        key = crews.roles(mix, peer)[place], jobs[place]
        in_python = not jobs[place].kernel_us
        # Python's speed drifts, so it is measured each time.
        if in_python or key not in self._rates:
            length_s = _PYTHON_ALONE_S if in_python else _ALONE_S
            traces = self._crew.run(
                mix, peer, _warm_up_s(peer), length_s, place
            )
            self._rates[key] = traces[0].rate()
        return self._rates[key]

    def measure(self, mix: catalogue.Mix, peer: catalogue.Peer) -> Row:
        # One job's mix is there to show what the runtime itself costs.
        base = peer if len(mix.jobs) > 1 else catalogue.DRIVER
        alone = [self._alone_rate(mix, base, i) for i in range(len(mix.jobs))]
        # The driver's turns are short, so it needs less time.
        length_s = self._length_s / (5 if peer == catalogue.DRIVER else 1)
        traces = self._crew.run(
            mix, peer, _warm_up_s(peer), length_s * mix.length
        )
        parts = [t.rate() / a for t, a in zip(traces, alone, strict=True)]
        total = figures.total(traces, alone)
        ratio = figures.min_max_ratio(parts, mix.weights)
        return Row(
            mix.name,
            peer.name,
            None if mix.has_sleeper else round(ratio, 4),
            None if mix.has_sleeper else round(1 / total, 4),
            round(100 * total, 1) if mix.has_sleeper else None,
            round(1000 * max(trace.longest_gap_s() for trace in traces), 1),
            " ".join(f"{part:.4f}" for part in parts),
            " ".join(f"{trace.cpu_percent:.0f}" for trace in traces),
        )
