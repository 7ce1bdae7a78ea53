# SPDX-License-Identifier: Apache-2.0
"""The cloud as the planner of migrations sees it."""

from collections.abc import Sequence
import dataclasses
from typing import NamedTuple

from nova_gpu_sharing import specs
from nova_gpu_sharing.cloud import hosts
from nova_gpu_sharing.cloud import needs as flavor_needs


@dataclasses.dataclass(frozen=True)
class Settings:
    """An audit's parameters; ``strategy.py`` describes them."""

    wait_percent: float = 3
    target_percent: float = 80
    overload_percent: float = 90
    max_migrations: int = 10
    period: int = 300
    cooldown: int = 3600


@dataclasses.dataclass(frozen=True)
class Group:
    """A server group. A soft one is taken for a hard one."""

    members: frozenset[str]
    #: None for affinity.
    most_per_host: int | None


@dataclasses.dataclass(frozen=True)
class Tenant:
    uuid: str
    needs: flavor_needs.Needs
    #: The shared CPU time that it would use if it never waited. None if it
    #: runs and has not been measured.
    demand_millicores: float | None
    #: The part of the time that its worst vCPU waited.
    wait: float = 0
    is_movable: bool = True
    groups: Sequence[Group] = ()

    @property
    def is_latency(self) -> bool:
        sharing = self.needs.sharing
        return bool(sharing and sharing.cpu_class is specs.Class.LATENCY)

    @property
    def vcpus(self) -> int:
        """The shared ones."""
        return self.needs.resources.get("VCPU", 0)

    @property
    def worst_demand_millicores(self) -> float:
        if self.demand_millicores is None:
            return self.vcpus * specs.MILLICORES_PER_CPU
        return self.demand_millicores


@dataclasses.dataclass(frozen=True)
class Site:
    """A host, with what runs on it."""

    host: hosts.Host
    shared_cpus: int
    zone: str
    tenants: Sequence[Tenant]
    #: What the host's own processes take of the shared CPUs.
    own_millicores: float = 0


class Move(NamedTuple):
    uuid: str
    #: The names of two hosts.
    source: str
    destination: str
