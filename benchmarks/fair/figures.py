# SPDX-License-Identifier: Apache-2.0
"""From the times at which steps ended to throughput, fairness and overhead."""

import bisect
from collections.abc import Sequence
import dataclasses
import statistics


@dataclasses.dataclass(frozen=True)
class Trace:
    cpu_percent: float
    #: When each step ended, in seconds on the monotonic clock.
    ends_s: Sequence[float]
    #: When each was asked for, if the job is a server.
    dues_s: Sequence[float] = ()

    def within(self, start_s: float, end_s: float) -> "Trace":
        """A request belongs to the time at which it was made."""
        times_s = self.dues_s or self.ends_s
        kept = slice(*(bisect.bisect(times_s, t) for t in (start_s, end_s)))
        return Trace(self.cpu_percent, self.ends_s[kept], self.dues_s[kept])

    def latencies_ms(self) -> tuple[float, float]:
        """The median and the 99th percentile."""
        pairs = zip(self.dues_s, self.ends_s, strict=True)
        cuts = statistics.quantiles(
            [1000 * (end - due) for due, end in pairs],
            n=100,
            method="inclusive",
        )
        return cuts[49], cuts[98]

    def service_ms(self) -> float:
        """The median time for a request, less its wait behind earlier ones."""
        free_s = [0.0, *self.ends_s[:-1]]
        return 1000 * statistics.median(
            end - max(due, free)
            for due, free, end in zip(
                self.dues_s, free_s, self.ends_s, strict=True
            )
        )

    def rate(self) -> float:
        """Steps a second, as the slope of progress.

        A count would be off by up to a turn, depending on where it is cut.
        """
        if len(self.ends_s) < 2:
            return 0
        steps = range(len(self.ends_s))
        return statistics.linear_regression(self.ends_s, steps).slope

    def longest_gap_s(self) -> float:
        pairs = zip(self.ends_s, self.ends_s[1:], strict=False)
        return max((b - a for a, b in pairs), default=0)


def min_max_ratio(parts: Sequence[float], weights: Sequence[int]) -> float:
    """Each part is a job's throughput over its throughput alone."""
    served = [p / w for p, w in zip(parts, weights, strict=True)]
    return min(served) / max(served)


def counted_parts(
    traces: Sequence[Trace], alone_rates: Sequence[float]
) -> list[float]:
    """Each job's work, in GPUs, over whole steps of the slowest job."""
    slowest = traces[alone_rates.index(min(alone_rates))]
    if len(slowest.ends_s) < 2:
        slowest = max(traces, key=lambda trace: len(trace.ends_s))
    start_s, end_s = slowest.ends_s[0], slowest.ends_s[-1]
    return [
        len(trace.within(start_s, end_s).ends_s) / (end_s - start_s) / rate
        for trace, rate in zip(traces, alone_rates, strict=True)
    ]
