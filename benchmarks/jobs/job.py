# SPDX-License-Identifier: Apache-2.0
"""One step of a program. Each is made by a function of the context flag."""

from collections.abc import Callable
import dataclasses
from typing import Any

#: The driver's CU_CTX_SCHED_BLOCKING_SYNC. With no flag, 0, it spins.
BLOCKING_FLAG = 4


@dataclasses.dataclass(frozen=True)
class Job:
    submit: Callable[[], Any]
    #: Fetches what submit returned; None if submit does its own waiting.
    wait: Callable[[Any], Any] | None = None
    #: Steps differ, and repeat after this many.
    cycle: int = 1
