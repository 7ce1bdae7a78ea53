# SPDX-License-Identifier: Apache-2.0
"""How much spinning the runtime finds, and how much work it takes for it."""

from concurrent import futures
import itertools
import os
import pathlib
import subprocess

_SECONDS = 3


def write(built: pathlib.Path, path: pathlib.Path) -> None:
    """Half of the CPUs are left for the threads that hold the locks."""
    width = max(len(os.sched_getaffinity(0)) // 2, 1)

    def measure(number: int) -> str:
        command = [built / "bin/hybrid-sync", "run", built / "survey"]
        arguments = map(str, (*command, number, _SECONDS))
        return subprocess.check_output(list(arguments), text=True)

    rows = ["Loop,Kind,Found (%),CPU (%)\n"]
    with futures.ThreadPoolExecutor(width) as pool:
        for first in itertools.count(0, width):
            rows += pool.map(measure, range(first, first + width))
            if not rows[-1]:
                break
    path.write_text("".join(rows))
