# SPDX-License-Identifier: Apache-2.0
"""One threaded job on the host. It is frozen while it is not measured."""

import contextlib
import os
import pathlib
import re
import subprocess
import sys
import time
from typing import NamedTuple

from benchmarks.harness import build
from benchmarks.harness import host as hosting
from benchmarks.jobs import time_steps
from benchmarks.threads import catalogue
from benchmarks.threads import cells

_MPIRUN = (
    "mpirun --allow-run-as-root --use-hwthread-cpus "
    "--bind-to none --mca pml ob1 --mca btl self,vader"
)
#: A workload's first run. The runtime finds a loop after 10 ms of spinning.
_FIRST_S = 0.15
#: Untimed, before each cell. It is longer where the runtime handles threads,
#: since that adapts its polling to the stalls that the neighbours cause.
_WARM_UP_S, _LEARNING_S = 0.02, 0.3


def _boot_variables(run: list[str]) -> list[str]:
    """Those of ``run`` that ``pools = sleep`` sets too."""
    lines = subprocess.check_output([*run, "env"], text=True).splitlines()
    return [line for line in lines if line.startswith(("OMP_", "OPENBLAS_"))]


def command(
    host: hosting.Host,
    built: pathlib.Path,
    workload: catalogue.Workload,
    guest: catalogue.Guest,
) -> list[str]:
    program, flag = workload.program, str(guest.context_flag)
    job = [str(built / program), flag]
    if program == catalogue.PYTHON:
        job = [sys.executable, "-m", time_steps.__name__, program, flag]
        job += [str(host.counter_files[0]), workload.name]
    if program == "mpi":
        job = [*_MPIRUN.split(), "-n", str(len(host.cpus)), *job]
    run = build.hybrid_sync(built, "run")
    variables = _boot_variables(run) if guest.booted else guest.variables
    job = ["env", *variables, *job]
    if not guest.policy:
        return job
    threads = f"HYBRID_SYNC_THREADS={guest.threads}"
    return ["env", threads, *run, "--policy", guest.policy, *job]


class _Counts(NamedTuple):
    cpu_ms: float
    migrations: float
    sleeps: float


def _counts(tid: int) -> _Counts:
    text = pathlib.Path(f"/proc/{tid}/sched").read_text()
    found = dict(re.findall(r"(?m)^(\S+) +: +([\d.]+)$", text))
    names = "se.sum_exec_runtime se.nr_migrations nr_voluntary_switches"
    return _Counts(*(float(found[name]) for name in names.split()))


class Tenant:
    def __init__(self, host: hosting.Host, command: list[str]) -> None:
        self._host = host
        self._workload = ""
        self._worker = host.start(" ".join(command), command, host.cpus)
        self._pid = self._worker.pid
        self._threads: list[int] = []

    def wait_until_ready(self) -> None:
        self._worker.wait_until_ready()
        self._host.freeze(self._pid, True)

    def end(self) -> None:
        self._host.end(self._pid)

    def _find_threads(self) -> None:
        """Those that do the work are the busiest, one for each CPU."""
        self._run(0)
        before = {t: _counts(t).cpu_ms for t in self._host.threads(self._pid)}
        self._run(_FIRST_S)
        busiest = sorted(before, key=lambda t: before[t] - _counts(t).cpu_ms)
        self._threads = sorted(busiest[: len(self._host.cpus)])

    def _run(self, length_s: float) -> list[float]:
        return self._worker.ask(self._workload, 1e-6, length_s or 1e-6)

    def _totals(self) -> tuple[float, ...]:
        """Wall time, the job's CPU time, the neighbours', and throttling."""
        used_s, throttled_s = self._host.times_s(self._pid)
        neighbours_ns = sum(
            map(time_steps.read_neighbours_ns, self._host.counter_files)
        )
        return time.monotonic(), used_s, neighbours_ns / 1e9, throttled_s

    def _place(
        self, workload: str, peer: catalogue.Peer, neighbours: int
    ) -> None:
        self._host.freeze(self._pid, False)
        if workload != self._workload:
            self._workload = workload
            self._host.arrange(self._pid, hosting.ALONE)
            self._find_threads()
        # With no guarantee: the job is entitled to its fair share.
        self._host.arrange(self._pid, peer.scenario(neighbours))
        if not peer.floats:
            for tid, cpu in zip(self._threads, self._host.cpus, strict=True):
                with contextlib.suppress(ProcessLookupError):
                    os.sched_setaffinity(tid, {cpu})

    def measure(
        self,
        workload: catalogue.Workload,
        peer: catalogue.Peer,
        neighbours: int,
        length_s: float,
    ) -> cells.Cell:
        self._place(workload.name, peer, neighbours)
        self._run(_WARM_UP_S if peer.guest.threads == "off" else _LEARNING_S)
        before = list(map(_counts, self._threads))
        start = self._totals()
        step_us, p99_us, wake_us, *_ = self._run(length_s)
        wall_s, cpu_s, neighbours_s, throttled_s = (
            new - old for old, new in zip(start, self._totals(), strict=True)
        )
        after = list(map(_counts, self._threads))
        self._host.freeze(self._pid, True)

        def each_step(field: str) -> float:
            old, new = (
                sum(float(getattr(counts, field)) for counts in side)
                for side in (before, after)
            )
            return (new - old) / len(after) / (1e6 * wall_s / step_us)

        return cells.Cell(
            step_us,
            p99_us,
            0 if workload.program == catalogue.PYTHON else wake_us,
            100 * cpu_s / wall_s / len(after),
            100 * neighbours_s / wall_s / len(after),
            100 * throttled_s / wall_s / len(after),
            each_step("migrations"),
            each_step("sleeps"),
        )
