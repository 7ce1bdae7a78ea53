# SPDX-License-Identifier: Apache-2.0
"""Holds one program's workloads, and times one on each request.

Usage: time_steps PROGRAM CONTEXT_FLAG COUNTER_FILE WORKLOAD

It prints "ready", then answers each line "WORKLOAD WARM_UP_S LENGTH_S" with
the mean step, its 99th percentile and the mean wait in microseconds, then its
own CPU use and the neighbours' in percent, and the 99.9th percentile.
kernels.cu does the same, but for the last.

It holds one workload at a time, so that many processes fit on the GPU.
"""

import ctypes
import gc
import importlib
import os
import pathlib
import sys
import time
from typing import TextIO

from benchmarks.jobs import job


def _set_context_flag(flag: int) -> None:
    if flag:
        driver = ctypes.CDLL("libcuda.so.1")
        if driver.cuInit(0) or driver.cuDevicePrimaryCtxSetFlags_v2(0, flag):
            sys.exit(f"The driver refused the context flag {flag}.")


def read_neighbours_ns(counters: pathlib.Path) -> int:
    return sum(memoryview(counters.read_bytes()).cast("q"))


def _measure(
    work: job.Job, length_s: float, counters: pathlib.Path
) -> tuple[float, ...]:
    steps_ns: list[int] = []
    wait_ns = 0
    neighbours_ns = read_neighbours_ns(counters)
    cpu_ns = time.process_time_ns()
    start_ns = last_ns = time.monotonic_ns()
    while last_ns - start_ns < length_s * 1e9 or len(steps_ns) % work.cycle:
        result = work.submit()
        submitted_ns = time.monotonic_ns()
        if work.wait:
            work.wait(result)
        now_ns = time.monotonic_ns()
        wait_ns += now_ns - submitted_ns if work.wait else 0
        steps_ns.append(now_ns - last_ns)
        last_ns = now_ns
    cpu_ns = time.process_time_ns() - cpu_ns
    neighbours_ns = read_neighbours_ns(counters) - neighbours_ns
    steps_ns.sort()
    wall_ns, count = last_ns - start_ns, len(steps_ns)
    return (
        wall_ns / count / 1e3,
        steps_ns[count * 99 // 100] / 1e3,
        wait_ns / count / 1e3,
        100 * cpu_ns / wall_ns,
        100 * neighbours_ns / wall_ns,
        steps_ns[count * 999 // 1000] / 1e3,
    )


def claim_stdout() -> TextIO:
    """Keep stdout for the answers; what frameworks print goes to stderr."""
    answers = os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(2, 1)
    return answers


def load(program: str, name: str, flag: int) -> job.Job:
    module = importlib.import_module(f"benchmarks.jobs.{program}")
    made: job.Job = getattr(module, name.replace("-", "_"))(flag)
    return made


def _prepare(
    program: str, name: str, flag: int, counters: pathlib.Path
) -> job.Job:
    gc.unfreeze()
    gc.collect()
    if torch := sys.modules.get("torch"):
        torch.cuda.empty_cache()
    _set_context_flag(flag)
    work = load(program, name, flag)
    _measure(work, 1e-6, counters)
    # A framework may have put its own flags in place.
    _set_context_flag(flag)
    gc.freeze()
    return work


def main(program: str, flag: str, counter_file: str, first: str) -> None:
    answers = claim_stdout()
    counters = pathlib.Path(counter_file)
    held = {first: _prepare(program, first, int(flag), counters)}
    print("ready", file=answers)
    for line in sys.stdin:
        name, warm_up_s, length_s = line.split()
        if name not in held:
            held.clear()
            held[name] = _prepare(program, name, int(flag), counters)
        _measure(held[name], float(warm_up_s), counters)
        measured = _measure(held[name], float(length_s), counters)
        print(*measured, file=answers)


if __name__ == "__main__":
    main(*sys.argv[1:])
