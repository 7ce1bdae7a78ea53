# SPDX-License-Identifier: Apache-2.0
"""How long a job that is killed, stopped or hung holds up another."""

from collections.abc import Iterator
import os
import pathlib
import signal
import time

from benchmarks.fair import catalogue
from benchmarks.fair import crew as crews

_VICTIM = catalogue.Job("sync", 100)
_CASES = (
    ("killed", catalogue.Job("async", 1000), signal.SIGKILL),
    ("killed", catalogue.Job("sync", 100_000), signal.SIGKILL),
    ("stopped", catalogue.Job("async", 1000), signal.SIGSTOP),
    ("stopped", catalogue.Job("sync", 100_000), signal.SIGSTOP),
    ("hung", catalogue.Job("hang", 1000), 0),
)
#: A job in the mode "hang" does so this long before its end.
_AFTER_S = 0.5


def measure(built: pathlib.Path) -> Iterator[tuple[str, str, float]]:
    """The culprit's weight is such that it has the turn when it fails."""
    with crews.Crew(built) as crew:
        victim = crew.start(catalogue.FAIR, "steps", 1)
        culprits = [crew.start(catalogue.FAIR, "steps", 1000) for _ in _CASES]
        for worker in (victim, *culprits):
            worker.answer()
        for culprit, (name, job, sent) in zip(culprits, _CASES, strict=True):
            start_s = time.monotonic()
            fault_s = start_s + 0.75
            culprit.begin(job, 0, start_s, fault_s + _AFTER_S)
            victim.begin(_VICTIM, 1, start_s, fault_s + _AFTER_S)
            time.sleep(fault_s - time.monotonic())
            os.kill(culprit.pid, sent)
            resumed_s = min(t for t in victim.trace().ends_s if t > fault_s)
            yield name, job.name, round(1000 * (resumed_s - fault_s), 1)
