# SPDX-License-Identifier: Apache-2.0
"""One timed stretch of one workload."""

import dataclasses


@dataclasses.dataclass(frozen=True)
class Cell:
    step_us: float
    p99_us: float
    #: The part of a step spent in the call that waits; 0 if it has none.
    wait_us: float
    cpu_percent: float
    #: The neighbours' throughput, as a share of the whole core's.
    neighbours_percent: float
