# SPDX-License-Identifier: Apache-2.0
from tempest.lib import decorators

from nova_gpu_sharing_tempest_plugin.tests import base


class GuestPolicyTest(base.GpuSharingTest):
    def policy(self, extra_specs):
        server = self.boot_guest(extra_specs, "hybrid-sync status")
        return self.wait_for_console(server, base.POLICY_LINE)

    @decorators.idempotent_id("64e99617-2a6a-4bc8-b48a-7f5e0583ff12")
    @base.needs_image
    def test_flavor_with_a_policy(self):
        self.assertEqual(
            "policy: block (from the flavor)",
            self.policy({base.SYNC: "block"}),
        )

    @decorators.idempotent_id("8ee3f374-5409-4a98-bc77-c0a979b0e97b")
    @base.needs_image
    def test_flavor_without(self):
        self.assertEqual(
            "policy: adaptive (the default; the flavor sets none)",
            self.policy({}),
        )
