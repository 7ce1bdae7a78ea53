# SPDX-License-Identifier: Apache-2.0
"""Builds the runtime and the benchmark's own programs."""

from collections.abc import Sequence
from concurrent import futures
import pathlib
import subprocess

HERE = pathlib.Path(__file__).parent
ROOT = HERE.parent.parent
RUNTIME = ROOT / "nova_gpu_sharing/guest/runtime"

NVCC = ("nvcc", "-O2", "-arch=native", "-I", HERE, "-ldl")
CC = ("cc", "-O2", "-I", RUNTIME)


def _run(*commands: Sequence[object]) -> None:
    for command in commands:
        subprocess.run(
            list(map(str, command)), check=True, stdout=subprocess.DEVNULL
        )


def build_with(out: pathlib.Path, *commands: Sequence[object]) -> None:
    """Leaves bin/hybrid-sync and the neighbour in out, and runs those too."""
    builds: list[list[Sequence[object]]] = [
        [["cmake", "-S", RUNTIME, "-B", out], ["cmake", "--build", out, "-j"]],
        [[*CC, HERE / "neighbour.c", "-o", out / "neighbour"]],
        *([command] for command in commands),
    ]
    with futures.ThreadPoolExecutor() as pool:
        list(pool.map(lambda commands: _run(*commands), builds))


def build(out: pathlib.Path) -> None:
    """Leaves each of this benchmark's programs there too."""
    build_with(
        out,
        *(
            [*NVCC, HERE / f"jobs/{name}.cu", "-o", out / name]
            for name in ("delays", "kernels", "launch_cost")
        ),
    )
