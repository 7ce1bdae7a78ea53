# SPDX-License-Identifier: Apache-2.0
"""CuPy."""

import cupy

from benchmarks.jobs import job


def cupy_matmul(_: int) -> job.Job:
    a = cupy.random.rand(2048, 2048, dtype=cupy.float32)
    return job.Job(lambda: (a @ a)[0], cupy.ndarray.get)


def cupy_fft(_: int) -> job.Job:
    signal = cupy.random.rand(8192, 8192, dtype=cupy.float32)
    return job.Job(lambda: cupy.fft.rfft2(signal)[0], cupy.ndarray.get)


def cupy_solver(_: int) -> job.Job:
    """Relaxation that fetches its residual every few sweeps."""
    grid = cupy.random.rand(4096, 4096, dtype=cupy.float32)

    def sweep() -> cupy.ndarray:
        for _ in range(2):
            around = grid[:-2, 1:-1] + grid[2:, 1:-1] + grid[1:-1, :-2]
            grid[1:-1, 1:-1] = (around + grid[1:-1, 2:]) / 4
        return grid[1].max()

    return job.Job(sweep, float)


def cupy_power(_: int) -> job.Job:
    """Power iteration, which fetches a norm in each step."""
    a = cupy.random.rand(12000, 12000, dtype=cupy.float32)
    vector = cupy.ones(12000, cupy.float32)

    def step() -> None:
        product = a @ vector
        cupy.divide(product, float(cupy.linalg.norm(product)), out=vector)

    return job.Job(step)
