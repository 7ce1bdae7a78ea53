# SPDX-License-Identifier: Apache-2.0
"""Builds the runtime and the benchmark's own programs."""

from concurrent import futures
import pathlib
import subprocess

HERE = pathlib.Path(__file__).parent
ROOT = HERE.parent.parent
RUNTIME = ROOT / "nova_gpu_sharing/guest/runtime"


def _run(*commands: list[object]) -> None:
    for command in commands:
        subprocess.run(
            list(map(str, command)), check=True, stdout=subprocess.DEVNULL
        )


def build(out: pathlib.Path) -> None:
    """Leaves bin/hybrid-sync and each program in out."""
    nvcc: list[object] = ["nvcc", "-O2", "-arch=native", "-I", HERE, "-ldl"]
    cc: list[object] = ["cc", "-O2", "-I", RUNTIME]
    builds: list[list[list[object]]] = [
        [["cmake", "-S", RUNTIME, "-B", out], ["cmake", "--build", out, "-j"]],
        [[*cc, HERE / "neighbour.c", "-o", out / "neighbour"]],
        *(
            [[*nvcc, HERE / f"jobs/{name}.cu", "-o", out / name]]
            for name in ("delays", "kernels", "launch_cost")
        ),
    ]
    with futures.ThreadPoolExecutor() as pool:
        list(pool.map(lambda commands: _run(*commands), builds))
