# SPDX-License-Identifier: Apache-2.0
"""What faces Watcher: the strategy's name, parameters and actions."""

import dataclasses
from typing import Any

from keystoneauth1 import adapter
from oslo_log import log as logging
from watcher.common import exception
from watcher.common import nova_helper
from watcher.common import placement_helper
from watcher.decision_engine.strategy.strategies import base

from nova_gpu_sharing.cloud import api
from nova_gpu_sharing.relief import model
from nova_gpu_sharing.relief import planner
from nova_gpu_sharing.relief import survey

LOG = logging.getLogger(__name__)

NAME = "gpu_sharing_relief"
_TITLE = "GPU sharing relief"

#: The type, least, most and meaning of each of model.Settings.
PARAMETERS = {
    "wait_percent": (
        *("number", 0, 100),
        "Relieve a host where a latency vCPU waits for longer than this.",
    ),
    "target_percent": (
        *("number", 1, 100),
        "Empty a host until this much of its shared CPUs is wanted, "
        "and fill a destination no further.",
    ),
    "overload_percent": (
        *("number", 0, 10_000),
        "Also relieve any host where more of the shared CPUs than this is "
        "wanted, whatever its instances' classes. 0 turns that off.",
    ),
    "max_migrations": (
        *("integer", 1, 10_000),
        "The most live migrations in one action plan.",
    ),
    "period": (
        *("integer", 1, 86_400),
        "Seconds over which use and waits are averaged. It must hold at least "
        "two scrapes.",
    ),
    "cooldown": (
        *("integer", 0, 30 * 86_400),
        "Seconds after any migration of a server in which it stays put.",
    ),
}


class GpuSharingRelief(base.BaseStrategy):  # type: ignore[misc]
    """Relieve hosts that are oversold, nearly full, or slow for a GPU job.

    It plans the fewest live migrations of CPU tenants that do so.
    """

    # Watcher picks a datasource by this. The queries are our own.
    DATASOURCE_METRICS = ("instance_cpu_usage",)

    @classmethod
    def get_name(cls) -> str:
        return NAME

    @classmethod
    def get_display_name(cls) -> str:
        return _TITLE

    @classmethod
    def get_translatable_display_name(cls) -> str:
        return _TITLE

    @classmethod
    def get_goal_name(cls) -> str:
        return "workload_balancing"

    @classmethod
    def get_schema(cls) -> dict[str, Any]:
        defaults = dataclasses.asdict(model.Settings())
        return {
            "properties": {
                name: {
                    "type": kind,
                    "minimum": least,
                    "maximum": most,
                    "description": text,
                    "default": defaults[name],
                }
                for name, (kind, least, most, text) in PARAMETERS.items()
            }
        }

    def pre_execute(self) -> None:
        self._pre_execute()

    def do_execute(self, audit: Any = None) -> None:
        settings = model.Settings(**self.input_parameters)
        cloud = survey.Survey(*self._services(), self._query)
        # Watcher's model is used only for the audit's scope and hosts' sizes.
        nodes = self.compute_model.get_all_compute_nodes().values()
        allowed = {
            uuid
            for uuid, each in self.compute_model.get_all_instances().items()
            if not each.watcher_exclude
        }
        try:
            sites = cloud.sites(
                {node.uuid: node.vcpus for node in nodes},
                lambda uuid: uuid in allowed or not self.audit_scope,
                settings,
            )
            plan = planner.plan(sites, settings, cloud.has_only_virtual_ports)
        except (api.Error, survey.NoMetrics) as error:
            raise exception.WatcherException(str(error)) from None
        for move in plan.moves:
            self.solution.add_action(
                action_type=self.MIGRATION,
                resource_id=move.uuid,
                input_parameters={
                    "migration_type": "live",
                    "source_node": move.source,
                    "destination_node": move.destination,
                },
            )
        for host, left in plan.unrelieved.items():
            LOG.warning(
                "%s will still be %d millicores oversold, with %d of demand "
                "above the target. Nothing more can move, no host has room, "
                "or max_migrations is reached.",
                host,
                *left,
            )
        self._servers = sum(len(site.tenants) for site in sites)

    def post_execute(self) -> None:
        self.solution.set_efficacy_indicators(
            instance_migrations_count=len(self.solution.actions),
            instances_count=self._servers,
        )

    def _services(self) -> tuple[api.Service, api.Service, api.Service]:
        compute = nova_helper.NovaHelper().connection.compute
        # watcher.conf has no section for Neutron.
        network = adapter.Adapter(
            compute.session,
            service_type="network",
            interface=compute.interface,
            region_name=compute.region_name,
        )
        placement = placement_helper.PlacementHelper().connection.placement
        return (
            api.nova(compute),
            api.placement(placement),
            api.Service("Neutron", network, None),
        )

    def _query(self, promql: str) -> dict[str, float]:
        client = getattr(self.datasource_backend, "prometheus", None)
        if client is None:
            raise survey.NoMetrics(
                f"The datasource {self.datasource_backend.NAME} cannot run "
                f"PromQL. In watcher.conf, set [watcher_strategies.{NAME}] "
                f"datasources to aetos or prometheus."
            )
        return {
            sample.labels["uuid"]: float(sample.value)
            for sample in client.query(promql)
        }
