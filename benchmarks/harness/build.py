# SPDX-License-Identifier: Apache-2.0
"""Builds the runtime, and the compiled programs of ``benchmarks.jobs``."""

from collections.abc import Iterable
from concurrent import futures
import pathlib
import subprocess

_ROOT = pathlib.Path(__file__).parents[2]
_JOBS = _ROOT / "benchmarks/jobs"
_RUNTIME = "nova_gpu_sharing/guest/runtime"
_LOOPS = _ROOT / "tests/runtime/libthreads"
#: Named before libgomp, such a library takes its calls.
_OPENMP = {"openmp-llvm": ["-l:libomp.so.5"], "openmp-intel": ["-liomp5"]}


def _run(*command: object) -> str:
    return subprocess.check_output(list(map(str, command)), text=True)


def _compiler(program: str) -> list[object]:
    nvcc = ["nvcc", "-O2", "-arch=native", "-ldl"]
    if program in ("neighbour", "restless"):
        return ["cc", "-O2", _JOBS / f"{program}.c"]
    if program == "blocking":
        return ["cc", "-O2", "-shared", "-fPIC", _JOBS / "blocking.c"]
    if program == "loops":
        flags = ["-O2", "-D_GNU_SOURCE", "-I", _ROOT, "-I", _ROOT / _RUNTIME]
        parts = [_LOOPS / f"{n}.c" for n in ("computations", "locks", "times")]
        return ["cc", *flags, _JOBS / "loops.c", *parts]
    if program.startswith("openmp"):
        openmp = ["-Xcompiler=-fopenmp", *_OPENMP.get(program, [])]
        return [*nvcc, _JOBS / "openmp.cu", *openmp]
    if program == "mpi":
        nvcc += [f"-I{d}" for d in _run("mpicc", "--showme:incdirs").split()]
        for directory in _run("mpicc", "--showme:libdirs").split():
            nvcc += [f"-L{directory}", f"-Xlinker=-rpath={directory}"]
        return [*nvcc, _JOBS / "mpi.cu", "-lmpi"]
    return [*nvcc, _JOBS / f"{program}.cu"]


def runtime(out: pathlib.Path, checkout: pathlib.Path = _ROOT) -> None:
    _run("cmake", "-S", checkout / _RUNTIME, "-B", out)
    _run("cmake", "--build", out, "-j")


def build(out: pathlib.Path, programs: Iterable[str]) -> None:
    """Leaves the runtime in out, and each program under its own name."""
    out.mkdir(parents=True, exist_ok=True)
    with futures.ThreadPoolExecutor() as pool:
        builds = [
            pool.submit(_run, *_compiler(program), "-o", out / program)
            for program in programs
        ]
        runtime(out)
    for each in builds:
        each.result()


def hybrid_sync(built: pathlib.Path, *arguments: object) -> list[str]:
    """A command line for the runtime that was built there."""
    return [str(built / "bin/hybrid-sync"), *map(str, arguments)]
