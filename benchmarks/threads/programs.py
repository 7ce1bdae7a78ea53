# SPDX-License-Identifier: Apache-2.0
"""Builds the threaded jobs, and says how each is started."""

import pathlib
import subprocess
import sys

from benchmarks.gpu import build as building
from benchmarks.gpu import host as hosting
from benchmarks.threads import catalogue

_JOBS = pathlib.Path(__file__).parent / "jobs"
_SPECIMENS = building.RUNTIME / "threads/tests"
_MPIRUN = (
    "mpirun --allow-run-as-root --use-hwthread-cpus "
    "--bind-to none --mca pml ob1 --mca btl self,vader"
)


def _mpi_flags() -> list[str]:
    def ask(what: str) -> list[str]:
        command = ["mpicc", f"--showme:{what}"]
        return subprocess.check_output(command, text=True).split()

    return [
        *(f"-I{directory}" for directory in ask("incdirs")),
        *(f"-L{directory}" for directory in ask("libdirs")),
        *(f"-Xlinker=-rpath={directory}" for directory in ask("libdirs")),
        "-lmpi",
    ]


def build(out: pathlib.Path, programs: set[str]) -> None:
    # A library that is named here comes before libgomp, and takes its calls.
    openmp: list[object] = [_JOBS / "openmp.cu", "-Xcompiler=-fopenmp"]
    sources: dict[str, list[object]] = {
        "barrier": [_JOBS / "barrier.cu"],
        "openmp": openmp,
        "openmp-llvm": [*openmp, "-l:libomp.so.5"],
        "openmp-intel": [*openmp, "-liomp5"],
        "mpi": [
            _JOBS / "mpi.cu",
            *(_mpi_flags() if "mpi" in programs else []),
        ],
    }
    survey = [_JOBS / "survey.c", "-D_GNU_SOURCE", "-o", out / "survey"]
    survey += [
        _SPECIMENS / f"{n}.c" for n in ("computations", "locks", "times")
    ]
    building.build_with(
        out,
        [*building.CC, *survey],
        *(
            [*building.NVCC, "-o", out / name, *arguments]
            for name, arguments in sources.items()
            if name in programs
        ),
    )


def _boot_variables(run: list[str]) -> list[str]:
    """Those of ``run`` that need no preloading, which boot sets too."""
    lines = subprocess.check_output([*run, "env"], text=True).splitlines()
    return [line for line in lines if line.startswith(("OMP_", "OPENBLAS_"))]


def command(
    host: hosting.Host,
    built: pathlib.Path,
    workload: catalogue.Workload,
    guest: catalogue.Guest,
) -> list[str]:
    flag = str(guest.context_flag)
    job = [str(built / workload.program), flag]
    if workload.program == "pools":
        job = [sys.executable, "-m", "benchmarks.gpu.worker", "pools", flag]
        job += [str(host.counter_files[0]), workload.name]
    if workload.program == "mpi":
        job = [*_MPIRUN.split(), "-n", str(len(host.cpus)), *job]
    run = [str(built / "bin/hybrid-sync"), "run"]
    variables = _boot_variables(run) if guest.booted else guest.variables
    job = ["env", *variables, *job]
    if not guest.policy:
        return job
    threads = f"HYBRID_SYNC_THREADS={guest.threads}"
    return ["env", threads, *run, "--policy", guest.policy, *job]
