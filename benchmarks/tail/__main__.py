# SPDX-License-Identifier: Apache-2.0
"""Measure a job's tail beside restless neighbours. Needs root and a GPU."""

import argparse
from collections.abc import Iterator, Sequence
import contextlib
import dataclasses
import os
import pathlib
import sys
import time
from typing import NamedTuple

from benchmarks.gpu import catalogue
from benchmarks.gpu import runner
from benchmarks.harness import cgroups
from benchmarks.harness import host as hosting
from benchmarks.harness import options
from benchmarks.harness import results
from benchmarks.harness import worker
from nova_gpu_sharing import planning
from nova_gpu_sharing import specs

_WORKLOAD = catalogue.Workload("matmul", "pytorch")
_PROCESSES = 3
_NEIGHBOURS_PER_CPU = 3
_GUARANTEE_MILLICORES = 500
_WARM_UP_S = 0.1
#: With a slice that covers its work, a tick does not preempt the job either.
_BESIDE_BATCH = planning.Policy(slice_ns=300_000)


@dataclasses.dataclass(frozen=True)
class Case:
    name: str
    #: The argument of restless.c; None for a dedicated core.
    neighbour: str | None = "bursty"
    cpus: int = 1
    #: What the product does not do, to show what it would bring.
    is_batch: bool = False
    is_nested: bool = False


CASES = (
    Case("dedicated", None),
    Case("bursty"),
    Case("bursty-batch", is_batch=True),
    Case("bursty-nested", is_batch=True, is_nested=True),
    Case("bursty-8", cpus=8),
    Case("bursty-8-batch", cpus=8, is_batch=True),
    Case("stream-64M", "65536"),
    Case("stream-16K", "16"),
)


class Row(NamedTuple):
    step_us: float
    p99_us: float
    p999_us: float
    #: The job's own, for each step.
    cpu_us: float
    #: How late a neighbour wakes.
    late_us: float
    late_p99_us: float


def _neighbours(
    tree: cgroups.Tree, built: pathlib.Path, case: Case, cpus: Sequence[int]
) -> list[worker.Worker]:
    if not case.neighbour:
        return []
    command = [str(built / "restless"), case.neighbour]
    if case.is_batch:
        command = ["chrt", "--batch", "0", *command]
    branch = "neighbours" if case.is_nested else ""
    return [
        tree.start("restless", command, cpus, branch)
        for _ in range(_NEIGHBOURS_PER_CPU * len(cpus))
    ]


def _arrange(
    tree: cgroups.Tree,
    job: int,
    others: Sequence[int],
    cpus: Sequence[int],
    policy: planning.Policy,
) -> None:
    sharing = specs.Sharing()
    if others:
        sharing = specs.Sharing(specs.Class.LATENCY, _GUARANTEE_MILLICORES)
    vcpus = (planning.Vcpu(0),)
    tunings = planning.plan(
        planning.Host(tuple(map(planning.Cpu, cpus))),
        [
            planning.Tenant(str(job), vcpus, sharing),
            *(planning.Tenant(str(other), vcpus) for other in others),
        ],
        policy,
    )
    for pid, tuning in tunings.items():
        tree.apply(int(pid), tuning)
        tree.confine(int(pid), tuning.pins[0])


def _measure(
    tree: cgroups.Tree,
    built: pathlib.Path,
    job: worker.Worker,
    case: Case,
    length_s: float,
) -> Row:
    cpus = sorted(os.sched_getaffinity(0))[-case.cpus :]
    with contextlib.ExitStack() as stack:
        others = _neighbours(tree, built, case, cpus)
        for other in others:
            stack.callback(tree.end, other.pid)
        # Or taskset, which each starts with, could undo the plan's pins.
        time.sleep(_WARM_UP_S)
        policy = _BESIDE_BATCH if case.is_batch else planning.Policy()
        _arrange(tree, job.pid, [other.pid for other in others], cpus, policy)
        step_us, p99_us, _, cpu_percent, _, p999_us = job.ask(
            _WORKLOAD.name, _WARM_UP_S, length_s
        )
        late = others[0].ask() if others else (0, 0)
    return Row(step_us, p99_us, p999_us, step_us * cpu_percent / 100, *late)


def _table(
    tree: cgroups.Tree, built: pathlib.Path, args: argparse.Namespace
) -> Iterator[Sequence[object]]:
    (built / "counters").write_bytes(bytes(8))
    jobs = {
        (peer, process): tree.start(
            peer.name,
            runner.command(built, _WORKLOAD, peer, built / "counters"),
            os.sched_getaffinity(0),
        )
        for peer in (catalogue.SPIN, catalogue.ADAPTIVE)
        for process in range(_PROCESSES)
    }
    for job in jobs.values():
        job.wait_until_ready()
    rows: dict[Case, list[Row]] = {case: [] for case in args.cases}
    for process in range(_PROCESSES):
        for case in args.cases:
            peer = catalogue.ADAPTIVE if case.neighbour else catalogue.SPIN
            job = jobs[peer, process]
            rows[case].append(_measure(tree, built, job, case, args.seconds))
    yield "case", *Row._fields, "each_p99_us"
    for case, each in rows.items():
        figures = (f"{figure:.0f}" for figure in results.median(each))
        yield case.name, *figures, " ".join(f"{r.p99_us:.0f}" for r in each)


def main() -> None:
    parser = argparse.ArgumentParser(
        "python3 -m benchmarks.tail", None, __doc__
    )
    options.add_choice(parser, "--cases", CASES)
    parser.add_argument("--seconds", type=float, default=1.5, help="of a cell")
    options.add_cgroup(parser)
    args = parser.parse_args()
    with (
        hosting.prepare(args.cgroup, ["restless"]) as built,
        cgroups.Tree(args.cgroup) as tree,
    ):
        results.write_rows(sys.stdout, _table(tree, built, args))


if __name__ == "__main__":
    main()
