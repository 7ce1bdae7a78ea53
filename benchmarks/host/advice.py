# SPDX-License-Identifier: Apache-2.0
"""Whether the advised guarantee is enough, and two thirds of it too little."""

from collections.abc import Iterator
from concurrent import futures
import contextlib
import dataclasses
import json
import re
import statistics

from benchmarks.host import bench
from nova_gpu_sharing.lab import cloud
from nova_gpu_sharing.lab import scenario
from nova_gpu_sharing.lab import tables
from nova_gpu_sharing.lab import workload

_SECONDS = 4
_NEIGHBOURS = 1
_TARGET = 1.03
_JOBS = {
    "steady": workload.Job(kernel_us=7000, cpu_us=2000),
    "bursty": workload.Job(kernel_us=60_000, cpu_us=30_000),
    "launch-bound": workload.Job(kernel_us=10, cpu_us=1000),
}


@contextlib.contextmanager
def _offering_everything(lab: cloud.Lab) -> Iterator[None]:
    """The host has one CPU, and a job may be advised all of it."""
    host = lab.hosts[bench.OURS]

    def restart(spec):
        host.configure(spec)
        lab.restart_compute(host.name)

    usual = host.spec
    settings = {"gpu_sharing": {"guarantee_fraction": "1"}}
    restart(dataclasses.replace(usual, settings=settings))
    yield
    restart(usual)


def _advised(alone: scenario.Scenario, job: workload.Job) -> int:
    with futures.ThreadPoolExecutor() as pool:
        asking = pool.submit(
            alone.host.command, "advise", f"--duration={_SECONDS}", "-f=json"
        )
        # The command takes seconds to start; the job must outlast it.
        script = job.command(1000)
        with workload.running([alone.consoles[alone.job.uuid]], script):
            (row,) = json.loads(asking.result())
    return row["Advised"]


def _reported(alone: scenario.Scenario, job: workload.Job) -> int:
    command = job.command(_SECONDS).replace(" run ", " report ")
    text = alone.consoles[alone.job.uuid].run(f"{command} 2>&1")
    return int(re.search(r"Guarantee needed +(\d+)", text)[1])


def _slowdown(
    testbed: bench.Bench,
    alone: scenario.Scenario,
    job: workload.Job,
    millicores: int,
) -> float:
    extra_specs = {
        **bench.LATENCY,
        "resources:CUSTOM_GUARANTEED_MILLICORES": str(millicores),
        # Or its fair share would make up for a small guarantee.
        "quota:cpu_shares": "2",
    }
    ratios = []
    with testbed.scenario(bench.OURS, extra_specs, _NEIGHBOURS) as shared:
        for _ in range(testbed.rounds):
            alone.wake(0)
            dedicated_us = alone.measure(job, _SECONDS).mean_us
            alone.pause()
            shared.wake(_NEIGHBOURS)
            result = shared.measure(job, _SECONDS, settle_s=bench.SETTLE_S)
            shared.pause()
            ratios.append(result.mean_us / dedicated_us)
    return statistics.median(ratios)


def proof(testbed: bench.Bench) -> str:
    table = tables.create(
        "Job", "Advised", "In the guest", "With it", "With 2/3", "Target"
    )
    dedicated = {"hw:cpu_policy": "dedicated"}
    with (
        _offering_everything(testbed.lab),
        testbed.scenario(bench.DEDICATED, dedicated, 0) as alone,
    ):
        for name, job in _JOBS.items():
            testbed.lab.progress(name)
            alone.wake(0)
            advised, reported = _advised(alone, job), _reported(alone, job)
            alone.pause()
            enough, short = (
                _slowdown(testbed, alone, job, millicores)
                for millicores in (advised, advised * 2 // 3)
            )
            verdict = bench.verdict(enough <= _TARGET < short)
            figures = f"{enough:.3f}", f"{short:.3f}"
            table.add_row([name, advised, reported, *figures, verdict])
    return f"Millicores, and step time over a dedicated core's\n{table}"
