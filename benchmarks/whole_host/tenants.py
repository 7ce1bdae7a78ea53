# SPDX-License-Identifier: Apache-2.0
"""CPU tenants: python -m benchmarks.whole_host.tenants KIND PROCESSES

Each process prints a line for each piece of work. The server's line is the
time that the request took, in seconds.
"""

from collections.abc import Iterator
import hashlib
import itertools
import os
import pathlib
import random
import subprocess
import sys
import time
import zlib

_RUNTIME = pathlib.Path(__file__).parents[2] / "nova_gpu_sharing/guest/runtime"
_REQUESTS_PER_S = 500
#: A request that is older was made while the process was frozen or set aside.
_STALE_S = 0.2


def arrivals(per_s: int) -> Iterator[float]:
    """Sleeps until each. They are random, and the same in every second."""
    rng = random.Random(per_s)
    offsets = sorted(rng.random() for _ in range(per_s))
    for second in itertools.count(int(time.monotonic())):
        for due in (second + offset for offset in offsets):
            if (left_s := due - time.monotonic()) > 0:
                time.sleep(left_s)
            if left_s > -_STALE_S:
                yield due


def report(figure: object = "") -> None:
    """One write, since several processes share the pipe."""
    os.write(1, f"step {figure}\n".encode())


def compiler() -> None:
    source = _RUNTIME / "libthreads/x86/loop.c"
    command = ["cc", "-O2", "-S", "-I", _RUNTIME, source, "-o", os.devnull]
    while True:
        subprocess.run(command, check=True)
        report()


def compressor() -> None:
    text = b"".join(p.read_bytes() for p in sorted(_RUNTIME.rglob("*.c")))
    while True:
        zlib.compress(text)
        report()


def server() -> None:
    body = bytes(200_000)
    for due in arrivals(_REQUESTS_PER_S + os.getpid() % 64):
        hashlib.sha256(body).digest()
        report(time.monotonic() - due)


if __name__ == "__main__":
    for _ in range(int(sys.argv[2]) - 1):
        if not os.fork():
            break
    globals()[sys.argv[1]]()
