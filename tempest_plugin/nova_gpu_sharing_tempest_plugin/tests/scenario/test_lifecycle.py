# SPDX-License-Identifier: Apache-2.0
from tempest import config
from tempest.lib import decorators
import testtools

from nova_gpu_sharing_tempest_plugin.tests import base

CONF = config.CONF


def _needs_feature(name):
    return testtools.skipUnless(
        getattr(CONF.compute_feature_enabled, name),
        f"[compute-feature-enabled] {name} is off.",
    )


class RebootTest(base.GpuSharingTest):
    @decorators.idempotent_id("ce79ea56-563b-4834-b4f3-0ea7fba6db22")
    @base.needs_host
    def test_hard(self):
        server = self.boot(base.LATENCY)
        self.reboot_server(server["id"], "HARD")
        self.assert_latency(server)

    @decorators.idempotent_id("8e9afc13-494a-4000-b401-b83829a248fd")
    @base.needs_host
    @base.needs_image
    def test_soft(self):
        server = self.boot_guest(base.LATENCY, "hybrid-sync status")
        # A guest that is still booting would ignore the power button.
        self.wait_for_console(server, base.POLICY_LINE)
        self.reboot_server(server["id"], "SOFT")
        self.assert_latency(server)


class ResizeTest(base.GpuSharingTest):
    @decorators.idempotent_id("1af02624-c9e7-4176-9dac-7c6ac540147e")
    @base.needs_host
    @_needs_feature("resize")
    def test_into_the_latency_class(self):
        server = self.boot({})
        self.resize_server(server["id"], self.flavor(base.LATENCY))
        self.assert_latency(server)

    @decorators.idempotent_id("db03a5da-d25b-4ec5-9cf4-ade41c9a172e")
    @base.needs_host
    @_needs_feature("resize")
    def test_out_of_it_and_revert(self):
        server = self.boot(base.LATENCY)
        limited = self.flavor({base.LIMIT: "30"})
        self.servers_client.resize_server(server["id"], limited)
        self.wait(server, "VERIFY_RESIZE")
        schedule = self.domain(server).schedule()
        self.assertIsNone(schedule.domain_millicores)
        self.assertEqual(300, schedule.vcpu_millicores)

        self.servers_client.revert_resize_server(server["id"])
        self.assert_latency(self.wait(server))


class MigrationTest(base.GpuSharingTest):
    def assert_moves(self, move):
        if len(self.providers()) < 2:
            self.skipTest(f"It needs two hosts that report {base.TRAIT}.")
        server = self.boot(base.LATENCY)
        source = self.node(server)
        move(server)
        self.assertNotEqual(source, self.node(self.wait(server)))
        self.assert_latency(server)

    @decorators.idempotent_id("65fd06b0-682d-4bef-870f-97f2731ad6af")
    @base.needs_host
    @_needs_feature("cold_migration")
    def test_cold(self):
        def move(server):
            self.servers_client.migrate_server(server["id"])
            self.wait(server, "VERIFY_RESIZE")
            self.servers_client.confirm_resize_server(server["id"])

        self.assert_moves(move)

    @decorators.idempotent_id("71db0edc-e44b-49af-8270-91cdf3d1ba14")
    @base.needs_host
    @_needs_feature("live_migration")
    def test_live(self):
        self.assert_moves(
            lambda server: self.servers_client.live_migrate_server(
                server["id"], host=None, block_migration="auto"
            )
        )
