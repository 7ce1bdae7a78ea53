# SPDX-License-Identifier: Apache-2.0
"""Polling with a deadline."""

from collections.abc import Callable
import time
from typing import TypeVar

from nova_gpu_sharing.lab import errors

_T = TypeVar("_T")


def until(
    probe: Callable[[], _T | None],
    what: str,
    timeout_s: float = 300,
    interval_s: float = 0.2,
) -> _T:
    """Return the first true value that ``probe`` gives."""
    deadline = time.monotonic() + timeout_s
    while not (value := probe()):
        if time.monotonic() > deadline:
            raise errors.LabError(f"Waited {timeout_s:g} s for {what}.")
        time.sleep(interval_s)
    return value
