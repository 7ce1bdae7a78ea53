# SPDX-License-Identifier: Apache-2.0
"""Read the planner's model from the cloud's APIs and from Prometheus.

Watcher's own model lacks guarantees, devices and server groups, and may be an
hour old.
"""

import collections
from collections.abc import Callable, Collection, Iterator, Mapping
import dataclasses
import datetime

from oslo_utils import timeutils

from nova_gpu_sharing import specs
from nova_gpu_sharing.cloud import api
from nova_gpu_sharing.cloud import hosts
from nova_gpu_sharing.cloud import needs as flavor_needs
from nova_gpu_sharing.cloud import servers
from nova_gpu_sharing.relief import model

_RUN, _DELAY, _THROTTLED = (
    f"rate(nova_gpu_sharing_vcpu_{name}_seconds_total[{{period}}s])"
    for name in ("run", "delay", "throttled")
)
#: In CPUs: each vCPU's use of the time in which it did not wait.
DEMAND = (
    f"sum by (uuid) (clamp_max({_RUN} / clamp_min(1 - {_DELAY}, 0.01), 1))"
)
#: The boost's quota binds only on a crowded host, so its throttling counts. A
#: flavor's own limit binds anywhere.
WAIT = (
    f"max by (uuid) (({_DELAY} unless on (instance, uuid) "
    f"nova_gpu_sharing_vcpu_limit_cpus) or ({_DELAY} - {_THROTTLED}))"
)

#: In CPUs: what is not idle and not a vCPU's. Hosts are known only by their
#: instances, so each of those gets its host's figure.
HOST_OWN = (
    f"max by (uuid) (clamp_min(nova_gpu_sharing_shared_cpus"
    f" - rate(nova_gpu_sharing_shared_idle_seconds_total[{{period}}s])"
    f" - on (instance) sum by (instance) ({_RUN}), 0)"
    f" * on (instance) group_right nova_gpu_sharing_instance_info)"
)

#: Neutron's kinds of port that are no device of the host's.
_VIRTUAL_PORTS = ("normal", "virtio-forwarder")


class NoMetrics(Exception):
    pass


@dataclasses.dataclass(frozen=True)
class Survey:
    nova: api.Service
    placement: api.Service
    neutron: api.Service
    #: Runs a PromQL query; returns each sample by its uuid label.
    query: Callable[[str], Mapping[str, float]]

    def sites(
        self,
        shared_cpus: Mapping[str, int],
        in_scope: Callable[[str], bool],
        settings: model.Settings,
    ) -> list[model.Site]:
        """:param shared_cpus: Of each host that may take part, by its UUID.
        :param in_scope: Whether the server of a UUID may.
        """
        demands = self.query(DEMAND.format(period=settings.period))
        waits = self.query(WAIT.format(period=settings.period))
        own_cpus = self.query(HOST_OWN.format(period=settings.period))
        everyone = list(servers.read(self.nova, {"all_tenants": "true"}))
        running = {each.uuid for each in everyone if each.status == "ACTIVE"}
        if running and not running & demands.keys():
            raise NoMetrics(
                f"Prometheus has no nova_gpu_sharing_vcpu_run_seconds_total "
                f"for any server in the last {settings.period} s. Have it "
                f"scrape 'nova-gpu-sharing metrics' on each compute host at "
                f"least twice in that time."
            )
        groups = self._groups()
        settling = self._moved_within(settings.cooldown)
        tenants = collections.defaultdict(list)
        for server in everyone:
            needs = server.needs or flavor_needs.Needs(
                {"VCPU": server.flavor.get("vcpus", 0)}
            )
            tenants[server.host].append(
                model.Tenant(
                    server.uuid,
                    needs,
                    _demand_millicores(server, needs, demands),
                    waits.get(server.uuid, 0),
                    is_movable=_can_move(server)
                    and server.uuid not in settling
                    and in_scope(server.uuid),
                    groups=groups[server.uuid],
                )
            )
        reply = self.nova.get("/os-services", {"binary": "nova-compute"})
        zones = {each["host"]: each.get("zone") for each in reply["services"]}
        return [
            model.Site(
                host,
                shared_cpus[host.uuid] if "VCPU" in host.own else 0,
                zones.get(host.name) or "",
                tenants[host.name],
                specs.MILLICORES_PER_CPU
                * min(
                    (
                        own_cpus[t.uuid]
                        for t in tenants[host.name]
                        if t.uuid in own_cpus
                    ),
                    default=0,
                ),
            )
            for host in hosts.read(self.nova, self.placement)
            if host.uuid in shared_cpus
        ]

    def has_only_virtual_ports(self, tenant: model.Tenant) -> bool:
        """An SR-IOV device comes with a port, and shows in no flavor."""
        ports = self.neutron.get("/v2.0/ports", {"device_id": tenant.uuid})
        return all(
            port.get("binding:vnic_type", "normal") in _VIRTUAL_PORTS
            for port in ports["ports"]
        )

    def _groups(self) -> dict[str, list[model.Group]]:
        by_member = collections.defaultdict(list)
        for group in self._all_groups():
            for member in group.members:
                by_member[member].append(group)
        return by_member

    def _all_groups(self) -> Iterator[model.Group]:
        # This list alone is paged by offset.
        offset = 0
        while page := self.nova.get(
            "/os-server-groups", {"all_projects": "true", "offset": offset}
        )["server_groups"]:
            offset += len(page)
            for each in page:
                most = int(each["rules"].get("max_server_per_host", 1))
                yield model.Group(
                    frozenset(each["members"]),
                    most if "anti-affinity" in each["policy"] else None,
                )

    def _moved_within(self, seconds: int) -> Collection[str]:
        """A failed move counts too, so it is not tried at every audit."""
        since = timeutils.utcnow() - datetime.timedelta(seconds=seconds)
        query = {"changes-since": since.isoformat()}
        return {
            migration["instance_uuid"]
            for migration in self.nova.pages(
                "/os-migrations", "migrations", query
            )
        }


def _can_move(server: servers.Server) -> bool:
    ordinary = {*flavor_needs.STANDARD, specs.RESOURCE_CLASS}
    return bool(
        server.status == "ACTIVE"
        and not server.has_task
        and not server.is_locked
        and server.needs
        and not server.needs.aliases
        and server.needs.resources.keys() <= ordinary  # no vGPU
        and "accel:device_profile" not in server.flavor["extra_specs"]
    )


def _demand_millicores(
    server: servers.Server,
    needs: flavor_needs.Needs,
    demands: Mapping[str, float],
) -> float | None:
    sharing = needs.sharing or specs.Sharing()
    if sharing.cpu_class is specs.Class.IDLE:
        return 0  # it gives way
    if server.uuid not in demands:
        return None if server.status in ("ACTIVE", "BUILD") else 0
    most = (
        needs.resources.get("VCPU", 0) * (sharing.limit_percent or 100) / 100
    )
    return min(demands[server.uuid], most) * specs.MILLICORES_PER_CPU
