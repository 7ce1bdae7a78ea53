# SPDX-License-Identifier: Apache-2.0
"""Tenants in cgroups of their own, which is what instances are to a host."""

from collections.abc import Collection
import contextlib
import os
import pathlib
import time

from benchmarks.harness import worker
from nova_gpu_sharing import planning
from nova_gpu_sharing.virt.kernel import sched_attr


def _threads(group: pathlib.Path) -> list[int]:
    return list(map(int, (group / "cgroup.threads").read_text().split()))


def _empty(group: pathlib.Path) -> None:
    """End what a tenant has started."""
    (group / "cgroup.kill").write_text("1")
    while _threads(group):
        time.sleep(0.005)


class Tree(contextlib.ExitStack):
    """Leaving it ends its processes and removes its cgroups.

    A tenant is known by the id of its first process.
    """

    def __init__(self, parent: pathlib.Path) -> None:
        super().__init__()
        self.root = parent / f"hybrid-sync-benchmark-{os.getpid()}"
        self._groups: dict[int, pathlib.Path] = {}

    def branch(self, name: str = "") -> pathlib.Path:
        """The root, or a group under it that holds tenants."""
        path = self.root / name
        if not path.exists():
            if name:
                self.branch(os.path.dirname(name))
            self._make_group(path)
            (path / "cgroup.subtree_control").write_text("+cpu")
        return path

    def start(
        self,
        name: str,
        command: list[str],
        cpus: Collection[int],
        branch: str = "",
    ) -> worker.Worker:
        """Start a tenant, which sees those CPUs as a guest sees its vCPUs."""
        parent = self.branch(branch)
        # It waits for a line, so that its children are born in its group.
        gate = ["sh", "-c", 'read line && exec "$@"', "-"]
        taskset = ["taskset", "-c", ",".join(map(str, cpus))]
        tenant = worker.Worker(self, name, [*gate, *taskset, *command])
        group = self._groups[tenant.pid] = parent / str(tenant.pid)
        self._make_group(group)
        self.callback(_empty, group)
        (group / "cgroup.procs").write_text(str(tenant.pid))
        tenant.send()
        return tenant

    def end(self, pid: int) -> None:
        _empty(self.group(pid))

    def group(self, pid: int) -> pathlib.Path:
        return self._groups[pid]

    def threads(self, pid: int) -> list[int]:
        return _threads(self.group(pid))

    def freeze(self, pid: int, frozen: bool) -> None:
        (self.group(pid) / "cgroup.freeze").write_text(str(int(frozen)))

    def times_s(self, pid: int) -> tuple[float, float]:
        """For how long it has run, and has been throttled."""
        text = (self.group(pid) / "cpu.stat").read_text()
        stat = dict(map(str.split, text.splitlines()))
        used, throttled = stat["usage_usec"], stat.get("throttled_usec", 0)
        return int(used) / 1e6, int(throttled) / 1e6

    def confine(self, pid: int, cpus: Collection[int]) -> None:
        for tid in self.threads(pid):
            with contextlib.suppress(ProcessLookupError):
                os.sched_setaffinity(tid, cpus)

    def apply(self, pid: int, tuning: planning.Tuning) -> None:
        """All but the pins, since a tenant's threads are not its vCPUs."""
        group, quota = self.group(pid), tuning.domain_quota
        # The kernel refuses a weight for an idle group.
        (group / "cpu.idle").write_text(str(int(tuning.idle)))
        if not tuning.idle:
            (group / "cpu.weight").write_text(str(tuning.weight))
        # It also refuses a quota below the burst.
        (group / "cpu.max.burst").write_text("0")
        (group / "cpu.max").write_text(
            f"{quota.quota_us} {quota.period_us}" if quota else "max"
        )
        (group / "cpu.max.burst").write_text(str(tuning.burst_us))
        for tid in self.threads(pid):
            with contextlib.suppress(ProcessLookupError):
                sched_attr.set_slice_ns(tid, tuning.slice_ns or 0)

    def _make_group(self, group: pathlib.Path) -> None:
        group.mkdir()
        self.callback(group.rmdir)
