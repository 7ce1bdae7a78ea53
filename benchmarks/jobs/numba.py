# SPDX-License-Identifier: Apache-2.0
"""Numba."""

import importlib

import numpy

from benchmarks.jobs import job

# numba-cuda still refers to this alias, which NumPy 2.5 has dropped.
numpy.__dict__.setdefault("row_stack", numpy.vstack)
cuda = importlib.import_module("numba.cuda")


@cuda.jit  # type: ignore[untyped-decorator]
def _iterate(points):  # type: ignore
    at = cuda.grid(1)
    x = points[at]
    for _ in range(200_000):
        x = x * 0.999 + 0.1
    points[at] = x


def numba_copy(_: int) -> job.Job:
    points = cuda.to_device(numpy.zeros(128 * 128))
    return job.Job(
        lambda: _iterate[128, 128](points), lambda _: points.copy_to_host()
    )
