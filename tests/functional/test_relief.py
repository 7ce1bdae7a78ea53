# SPDX-License-Identifier: Apache-2.0
"""The Watcher strategy's survey and plan, on real Nova and placement.

Watcher cannot share a process with Nova; the lab runs the strategy within it.
"""

import collections
from unittest import mock

from keystoneauth1 import adapter
from keystoneauth1 import session

from nova_gpu_sharing.cloud import api
from nova_gpu_sharing.relief import model
from nova_gpu_sharing.relief import planner
from nova_gpu_sharing.relief import survey
from tests.functional import base
from tests.functional import client
from tests.functional import test_locality
from tests.functional.base import GUARANTEE


class ReliefTest(test_locality.LocalityCase):
    def setUp(self):
        super().setUp()
        self.client = self.useFixture(client.Client(self))
        self.cpus, self.waits, self.own_cpus = {}, {}, {}
        self.ports = collections.defaultdict(list)
        self.start_host(devices=[test_locality.gpu(0)])

    def boot(self, extra_specs=None, cpus=0, vcpus=4, group=None, **more):
        request = self._build_server(
            flavor_id=self.flavor(extra_specs, vcpus), networks="none", **more
        )
        hints = {"os:scheduler_hints": {"group": group}} if group else {}
        server = self.api.post_server({"server": request, **hints})
        self.cpus[server["id"]] = cpus
        return self._wait_for_state_change(server, "ACTIVE")

    def plan(self, **settings):
        def service(kind, url):
            return adapter.Adapter(
                session.Session(), service_type=kind, endpoint_override=url
            )

        cloud = survey.Survey(
            api.nova(service("compute", self.api.base_url)),
            api.placement(
                service("placement", self.placement.fixture.endpoint)
            ),
            mock.Mock(get=lambda _, q: {"ports": self.ports[q["device_id"]]}),
            {
                survey.DEMAND.format(period=300): self.cpus,
                survey.WAIT.format(period=300): self.waits,
                survey.HOST_OWN.format(period=300): self.own_cpus,
            }.__getitem__,
        )
        settings = model.Settings(**settings)
        sizes = dict.fromkeys(self.compute_rp_uuids.values(), 12)
        with self.client.logged_in():
            sites = cloud.sites(sizes, lambda uuid: True, settings)
        return planner.plan(sites, settings, cloud.has_only_virtual_ports)

    def test_a_hosts_own_processes_count(self):
        tenant = self.boot(cpus=4)
        self.start_host("host2")
        self.assertEqual([], self.plan().moves)
        self.own_cpus[tenant["id"]] = 7
        self.assertEqual([(tenant["id"], "host1", "host2")], self.plan().moves)

    def test_oversold_host_is_relieved_by_what_can_move(self):
        self.boot({**base.ONE_GPU, GUARANTEE: 1000}, vcpus=1)
        locked, stopped, sriov, free = (
            self.boot({GUARANTEE: 1000}, vcpus=1) for _ in range(4)
        )
        self.api.post_server_action(locked["id"], {"lock": None})
        self._stop_server(stopped)
        self.ports[sriov["id"]] = [{"binding:vnic_type": "direct"}]
        self.ports[free["id"]] = [{"binding:vnic_type": "normal"}]
        self.start_host("host2")
        self.assertEqual(([], {}), self.plan())

        self.restart_host(shared="0-5")
        self.assertEqual(
            ([(free["id"], "host1", "host2")], {"host1": (1000, 0)}),
            self.plan(),
        )
        self._live_migrate(free)
        self.assertEqual(([], {"host1": (1000, 0)}), self.plan())

        # Its new host shrinks too, but it has only just arrived.
        self.restart_host("host1")
        self.restart_host("host2", shared="0")
        self.assertEqual([], self.plan().moves)
        self.assertEqual(
            [(free["id"], "host2", "host1")], self.plan(cooldown=0).moves
        )

    def test_waiting_job_is_relieved_and_groups_are_kept(self):
        apart, together = (
            self.api.post_server_groups({"name": "g", "policy": policy})["id"]
            for policy in ("anti-affinity", "affinity")
        )
        job = self.boot(base.LATENCY, cpus=1)
        for _ in range(2):
            self.boot(cpus=2, group=together)
        self.boot(base.IDLE, cpus=4)
        self.boot({"gpu_sharing:cpu_limit": 10}, cpus=4)
        self.boot(cpus=3)
        mover = self.boot(cpus=2.5, group=apart)
        self.start_host("host2")
        self.boot(group=apart)
        self.start_host("host3")
        self.boot(cpus=4, az="nova:host3")
        self.flags(max_limit=1, group="api")
        settings = {"overload_percent": 0, "target_percent": 85}
        self.assertEqual([], self.plan(**settings).moves)
        self.waits[job["id"]] = 0.3
        self.assertEqual(
            ([(mover["id"], "host1", "host3")], {}), self.plan(**settings)
        )

        self.cpus.clear()
        self.assertRaisesRegex(survey.NoMetrics, "Have it scrape", self.plan)
