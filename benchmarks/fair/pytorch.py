# SPDX-License-Identifier: Apache-2.0
"""Runs one of the GPU benchmark's PyTorch workloads, as steps.cu its own."""

import gc
import importlib
import os
import sys
import time

_WARM_UP_STEPS = 10


def main(name: str) -> None:
    # Frameworks print too.
    answers = os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(2, 1)
    module = importlib.import_module("benchmarks.gpu.jobs.pytorch")
    job = getattr(module, name.replace("-", "_"))(0)
    for _ in range(_WARM_UP_STEPS):
        job.wait(job.submit())
    gc.freeze()
    print("ready", file=answers)
    for line in sys.stdin:
        start_s, end_s = map(float, line.split()[-2:])
        time.sleep(max(start_s - time.monotonic(), 0))
        cpu_s = time.process_time()
        ends_s = []
        while time.monotonic() < end_s:
            job.wait(job.submit())
            ends_s.append(time.monotonic())
        cpu_percent = 100 * (time.process_time() - cpu_s) / (end_s - start_s)
        print(cpu_percent, *ends_s, file=answers)


if __name__ == "__main__":
    main(sys.argv[1])
