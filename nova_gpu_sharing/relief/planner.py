# SPDX-License-Identifier: Apache-2.0
"""Plan the fewest live migrations that relieve the hosts in trouble.

Each move takes the tenant that covers most of what its host must shed, and of
those that cover it all, the smallest. A destination is filled no further than
a source is emptied, so no move makes the next one necessary.
"""

from collections.abc import Callable, Sequence
import dataclasses
from typing import NamedTuple

from nova_gpu_sharing import specs
from nova_gpu_sharing.cloud import fit
from nova_gpu_sharing.cloud import hosts
from nova_gpu_sharing.relief import model

#: A migration costs more than a tenant this quiet does.
_LEAST_MILLICORES = 100
#: A destination counts as this much fuller if a free GPU may need its RAM, and
#: if it has a latency instance. They were tuned on the benchmark's replay.
_FREE_GPUS_COST, _LATENCY_COST = 0.15, 0.05


class Excess(NamedTuple):
    """What a host must shed, in millicores."""

    guarantees: int
    demand: float

    def __bool__(self) -> bool:
        return self.guarantees > 0 or self.demand > 0

    def less(self, tenant: model.Tenant) -> "Excess":
        return Excess(
            max(self.guarantees - tenant.needs.guarantee_millicores, 0),
            max(self.demand - (tenant.demand_millicores or 0), 0),
        )


class Plan(NamedTuple):
    moves: list[model.Move]
    #: What is left over on the hosts that it does not wholly relieve.
    unrelieved: dict[str, Excess]


def plan(
    sites: Sequence[model.Site],
    settings: model.Settings,
    may_move: Callable[[model.Tenant], bool] = lambda tenant: True,
) -> Plan:
    """:param may_move: A costly last check, made of few tenants."""
    excess = {site.host.name: _excess(site, settings) for site in sites}
    sources = [site for site in sites if excess[site.host.name]]
    sources.sort(key=lambda site: excess[site.host.name], reverse=True)
    rooms = _Rooms(
        [_Room(site, settings) for site in sites if not excess[site.host.name]]
    )
    result = Plan([], {})
    for source in sources:
        name, left = source.host.name, excess[source.host.name]
        candidates = [each for each in source.tenants if each.is_movable]
        while left and len(result.moves) < settings.max_migrations:
            if not (tenant := _best(candidates, left)):
                break
            candidates.remove(tenant)
            room = rooms.best(tenant, source.zone)
            if room and may_move(tenant):
                room.add(tenant)
                result.moves.append(model.Move(tenant.uuid, name, room.name))
                left = left.less(tenant)
        if left:
            result.unrelieved[name] = left
    return result


def _millicores(site: model.Site, percent: float) -> float:
    return site.shared_cpus * specs.MILLICORES_PER_CPU * percent / 100


def _excess(site: model.Site, settings: model.Settings) -> Excess:
    if site.host.service == "down":
        return Excess(0, 0)
    is_oversold = site.host.state is hosts.State.OVERSOLD
    demand = site.own_millicores
    demand += sum(each.demand_millicores or 0 for each in site.tenants)
    is_crowded = (
        any(
            each.is_latency and each.wait > settings.wait_percent / 100
            for each in site.tenants
        )
        or 0 < _millicores(site, settings.overload_percent) < demand
    )
    # On a host with time to spare, no neighbour is to blame for a wait.
    above = max(demand - _millicores(site, settings.target_percent), 0)
    return Excess(
        -site.host.guarantees.left if is_oversold else 0,
        above if is_crowded else 0,
    )


def _best(
    candidates: Sequence[model.Tenant], left: Excess
) -> model.Tenant | None:
    def helps(tenant: model.Tenant) -> bool:
        if left.guarantees and tenant.needs.guarantee_millicores:
            return True
        # Being moved would cost a latency instance more than waiting does.
        return (
            left.demand > 0
            and (tenant.demand_millicores or 0) >= _LEAST_MILLICORES
            and not tenant.is_latency
        )

    return min(
        filter(helps, candidates),
        key=lambda tenant: (
            left.less(tenant),
            tenant.is_latency,
            tenant.needs.resources.get("MEMORY_MB", 0),
            tenant.worst_demand_millicores,
        ),
        default=None,
    )


class _Room:
    """A destination, as it will be after the moves so far."""

    def __init__(self, site: model.Site, settings: model.Settings) -> None:
        self.name = site.host.name
        self._site, self._host = site, site.host
        self._members = {each.uuid for each in site.tenants}
        self._has_latency = any(each.is_latency for each in site.tenants)
        self._demand = site.own_millicores
        self._demand += sum(t.worst_demand_millicores for t in site.tenants)
        self._most = _millicores(site, settings.target_percent)

    @property
    def spare_millicores(self) -> float:
        return self._most - self._demand

    def fits_flavor(self, tenant: model.Tenant, zone: str) -> bool:
        return (
            zone == self._site.zone
            and 0 < tenant.vcpus <= self._site.shared_cpus
            and bool(fit.count(self._host, tenant.needs).servers)
        )

    def keeps_groups(self, tenant: model.Tenant) -> bool:
        return all(
            group.members - {tenant.uuid} <= self._members
            if group.most_per_host is None
            else len(group.members & self._members) < group.most_per_host
            for group in tenant.groups
        )

    def cost(self, millicores: float) -> float:
        """A host that is filled to the target is soon a source itself."""
        return (
            (self._demand + millicores) / self._most
            + _FREE_GPUS_COST * bool(self._host.free_gpus)
            + _LATENCY_COST * self._has_latency
        )

    def add(self, tenant: model.Tenant) -> None:
        self._members.add(tenant.uuid)
        self._has_latency |= tenant.is_latency
        self._demand += tenant.worst_demand_millicores
        taken = tenant.needs.resources
        own = {
            name: hosts.Amount(capacity, used + taken.get(name, 0))
            for name, (capacity, used) in self._host.own.items()
        }
        self._host = dataclasses.replace(self._host, own=own)


class _Rooms:
    """Every destination. Rooms only fill, so a flavor's misses are final."""

    def __init__(self, rooms: Sequence[_Room]) -> None:
        self._rooms = rooms
        self._by_flavor: dict[tuple[str, str], list[_Room]] = {}

    def best(self, tenant: model.Tenant, zone: str) -> _Room | None:
        key = zone, repr(tenant.needs)
        if key not in self._by_flavor:
            self._by_flavor[key] = [
                room for room in self._rooms if room.fits_flavor(tenant, zone)
            ]
        known = self._by_flavor[key]
        millicores = tenant.worst_demand_millicores
        quiet = [room for room in known if room.spare_millicores >= millicores]
        for room in sorted(quiet, key=lambda each: each.cost(millicores)):
            if not room.fits_flavor(tenant, zone):
                known.remove(room)
            elif room.keeps_groups(tenant):
                return room
        return None
