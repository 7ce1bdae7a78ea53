# SPDX-License-Identifier: Apache-2.0
from tempest.lib import decorators

from nova_gpu_sharing_tempest_plugin.tests import base


class TuningTest(base.GpuSharingTest):
    @decorators.idempotent_id("4be728af-d098-4758-a1d2-1d4d98ec8288")
    @base.needs_host
    def test_pins_and_weight(self):
        server = self.boot(base.LATENCY)
        job = self.domain(server)
        neighbour = self.domain(
            self.boot({}, hypervisor_hostname=self.node(server))
        )
        self.assert_latency(server)

        # The neighbour may use the job's CPU too, and has no quota.
        self.assertLessEqual(job.pins()[0], neighbour.pins()[0])
        plain = neighbour.schedule()
        self.assertIsNone(plain.domain_millicores)
        self.assertIsNone(plain.vcpu_millicores)

        self.assertGreater(job.schedule(at_start=True).weight, plain.weight)

    @decorators.idempotent_id("eb24de11-e35f-4995-96b0-17aa243fde7c")
    @base.needs_host
    def test_quota_on_a_crowded_host(self):
        # A neighbour that could fill the host, and outweighs the job by far.
        probe = self.boot({base.CLASS: "standard"})
        here = {"hypervisor_hostname": self.node(probe)}
        (shared,) = self.domain(probe).pins()
        self.boot({"quota:cpu_shares": "10000"}, len(shared), **here)
        light = {**base.LATENCY, "quota:cpu_shares": "2"}
        job = self.domain(self.boot(light, **here))

        boosted = job.schedule(at_start=True)
        self.assertIn(
            boosted.domain_millicores, range(base.GUARANTEE_MILLICORES, 1000)
        )

        def the_high_weight_has_its_quota():
            now = job.schedule()
            if now.domain_millicores is None:
                self.assertLess(now.weight, boosted.weight)

        self.eventually(the_high_weight_has_its_quota)

    @decorators.idempotent_id("d31c10b4-b4bf-4b56-afb8-a70ab9bcf4f9")
    @base.needs_host
    def test_limit(self):
        domain = self.domain(self.boot({base.LIMIT: "30"}))
        self.assertEqual(300, domain.schedule().vcpu_millicores)
