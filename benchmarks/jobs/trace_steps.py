# SPDX-License-Identifier: Apache-2.0
"""Runs a workload of pytorch.py, with the protocol of trace_steps.cu."""

from collections.abc import Callable
import gc
import itertools
import sys
import time

from benchmarks.jobs import time_steps

_WARM_UP_STEPS = 10


def trace(step: Callable[[], object], request: str) -> list[float]:
    """The answer to one line: CPU use in percent, then each step's end."""
    start_s, end_s, _, *dues_s = map(float, request.split()[3:])
    time.sleep(max(start_s - time.monotonic(), 0))
    cpu_s = time.process_time()
    ends_s = []
    for due_s in dues_s or itertools.takewhile(
        lambda _: time.monotonic() < end_s, itertools.repeat(0)
    ):
        if (left_s := due_s - time.monotonic()) > 0:
            time.sleep(left_s)
        step()
        ends_s.append(time.monotonic())
    return [100 * (time.process_time() - cpu_s) / (end_s - start_s), *ends_s]


def main(name: str) -> None:
    answers = time_steps.claim_stdout()
    job = time_steps.load("pytorch", name, 0)

    def step() -> None:
        result = job.submit()
        if job.wait:
            job.wait(result)

    for _ in range(_WARM_UP_STEPS):
        step()
    gc.freeze()
    print("ready", file=answers)
    for line in sys.stdin:
        print(*trace(step, line), file=answers)


if __name__ == "__main__":
    main(sys.argv[1])
