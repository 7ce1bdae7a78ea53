# SPDX-License-Identifier: Apache-2.0
"""Sets a peer's weights and pins. For ours, the planner and its feedback do.

The instance's threads stand in for its vCPUs, which share its figures evenly.
"""

from collections.abc import Mapping, Sequence
import contextlib
import dataclasses
import os
import pathlib

from benchmarks.harness import cgroups
from benchmarks.whole_host import jobs
from benchmarks.whole_host import peers
from nova_gpu_sharing import planning
from nova_gpu_sharing import specs
from nova_gpu_sharing.planning import feedback
from nova_gpu_sharing.virt.kernel import sampler

MACHINES, SERVICES = "machine.slice", "system.slice"
#: All that the host offers.
GUARANTEE_MILLICORES = 6000


def _tenant(pid: int, vcpus: int) -> planning.Tenant:
    return planning.Tenant(str(pid), tuple(map(planning.Vcpu, range(vcpus))))


class Control:
    """Serves one cell."""

    def __init__(
        self,
        tree: cgroups.Tree,
        cpus: Sequence[int],
        peer: peers.Peer,
        job: int,
        tenants: Mapping[int, int],
    ) -> None:
        """:param tenants: The vCPUs of each."""
        self._tree, self._cpus, self._peer, self._job = tree, cpus, peer, job
        self._tenants = [_tenant(*tenant) for tenant in tenants.items()]
        self._host = planning.Host(tuple(map(planning.Cpu, cpus)))
        self.state = feedback.State()

    def begin(self, daemons: int) -> None:
        peer, tree = self._peer, self._tree
        # The driver does this, and so would an expert.
        for name, weight in (MACHINES, 10_000), (SERVICES, 1):
            weight = (
                100 if not peer.is_planned and peer.weight == 100 else weight
            )
            (tree.branch(name) / "cpu.weight").write_text(str(weight))
        tree.confine(daemons, self._shared_cpus())
        self._enforce()
        self._last = self._read()

    def step(self) -> None:
        if not self._peer.is_planned:
            return
        (before, before_cpus), self._last = self._last, self._read()
        counters, cpu_times = self._last
        idle = cpu_times.idle_millicores(before_cpus)
        usage = {
            index: sampler.usage(
                before, counters, sampler.total(idle, cpus) / len(cpus)
            )
            for index, cpus in self._tuning.pins.items()
        }
        old, self.state = (
            self.state,
            feedback.advance(
                self.state,
                usage,
                self._tuning.entitlement_millicores,
                sampler.host_usage(idle, self._host.shared),
            ),
        )
        if (old.boosted, old.floats) != (
            self.state.boosted,
            self.state.floats,
        ):
            self._enforce()

    def _shared_cpus(self) -> Sequence[int]:
        return self._cpus[jobs.VCPUS * self._peer.is_dedicated :]

    def _enforce(self) -> None:
        peer, job = self._peer, _tenant(self._job, jobs.VCPUS)
        if peer.is_planned:
            job = dataclasses.replace(
                job,
                sharing=specs.Sharing(
                    specs.Class.LATENCY, GUARANTEE_MILLICORES
                ),
                boosted=self.state.boosted,
                floats=self.state.floats,
            )
        plan = planning.plan(self._host, [job, *self._tenants])
        self._tuning = plan.pop(job.uuid)
        own_cpus = frozenset().union(*self._tuning.pins.values())
        if not peer.is_planned:
            self._tuning = dataclasses.replace(
                self._tuning, weight=peer.weight
            )
        if peer.is_dedicated:
            own_cpus = frozenset(self._cpus[: jobs.VCPUS])
        self._tree.apply(self._job, self._tuning)
        self._tree.confine(self._job, own_cpus)
        if peer.is_pinned:
            self._spread(self._cpus[: jobs.VCPUS])
        elif peer.is_planned and not self.state.floats:
            self._spread(sorted(own_cpus))
        for pid, tuning in plan.items():
            tuning = dataclasses.replace(tuning, idle=peer.tenants_are_idle)
            self._tree.apply(int(pid), tuning)
            self._tree.confine(int(pid), self._shared_cpus())

    def _spread(self, cpus: Sequence[int]) -> None:
        """A guest's kernel gives each busy thread a vCPU. The host's sees no
        idle CPU here, and would wake them all on one.
        """
        loads = dict.fromkeys(cpus, 0)
        runs = {tid: run for tid, (run, _) in self._threads_ns().items()}
        for tid in sorted(runs, key=runs.__getitem__, reverse=True):
            cpu = min(loads, key=loads.__getitem__)
            loads[cpu] += runs[tid]
            with contextlib.suppress(ProcessLookupError):
                os.sched_setaffinity(tid, [cpu])

    def _threads_ns(self) -> dict[int, tuple[int, int]]:
        """For how long each thread has run, and has waited to."""
        times = {}
        for tid in self._tree.threads(self._job):
            with contextlib.suppress(FileNotFoundError, ProcessLookupError):
                text = pathlib.Path(f"/proc/{tid}/schedstat").read_text()
                run, delay, _ = map(int, text.split())
                times[tid] = run, delay
        return times

    def _read(self) -> tuple[sampler.Counters, sampler.CpuTimes]:
        delay_ns = sum(delay for _, delay in self._threads_ns().values())
        used_ns, throttled_ns = (
            1e9 * s for s in self._tree.times_s(self._job)
        )
        each = (
            int(ns / jobs.VCPUS) for ns in (used_ns, delay_ns, throttled_ns)
        )
        return sampler.Counters(
            sampler.clock_ns(), *each
        ), sampler.CpuTimes.read()
