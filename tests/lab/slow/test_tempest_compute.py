# SPDX-License-Identifier: Apache-2.0
"""Tempest's own compute tests, with the stock driver and with ours."""

import testtools

from nova_gpu_sharing.lab import cloud
from nova_gpu_sharing.lab import image
from nova_gpu_sharing.lab import layout
from tests.lab import base
from tests.lab import tempest_run

SELECTION = r"^tempest\.api\.compute\.(admin|flavors|images|servers)\."
#: These need a network that works, and the lab's Neutron has no agents.
NEEDS_NETWORK = (
    "test_attach_interfaces|test_auto_allocate_network|multi_nic|"
    "test_device_tagging|test_networks|test_security_groups|"
    "remove.*security_group|test_server_addresses|test_server_external_events"
)
SETTINGS = {
    "quota": {"driver": "nova.quota.DbQuotaDriver"},
    # A blank guest ignores the power button.
    "libvirt": {"wait_soft_reboot_seconds": "1"},
}


class TempestComputeTest(testtools.TestCase):
    def outcomes(self, stock):
        hosts = tuple(layout.HostSpec(name, stock) for name in ("one", "two"))
        spec = layout.LabSpec(hosts, settings=SETTINGS)
        with cloud.Lab("tempest").running(spec) as lab:
            # With a stock flavor, our driver would have nothing to do.
            tuned = {base.CLASS: "latency", base.GUARANTEE: "20"}
            lab.create_flavor("first", {} if stock else tuned, ram_mib=64)
            lab.create_flavor("second", ram_mib=96)
            # Hundreds of emulated guests would take long to boot Linux.
            blank = lab.api.image.find_image(image.BLANK, False).id
            overrides = {
                "compute": {
                    "image_ref": blank,
                    "flavor_ref": "first",
                    "flavor_ref_alt": "second",
                },
                "compute-feature-enabled": {"console_output": "false"},
            }
            outcomes = tempest_run.run(
                lab, SELECTION, overrides, NEEDS_NETWORK, workers=6
            )
            for host in lab.hosts.values():
                log = host.box.log("nova-compute").read_text()
                self.assertNotIn(" ERROR nova_gpu_sharing", log)
        return outcomes

    def test_the_same_tests_pass(self):
        stock, ours = self.outcomes(stock=True), self.outcomes(stock=False)
        self.assertEqual({}, tempest_run.named(stock, "fail"))
        self.assertEqual({}, tempest_run.named(ours, "fail"))
        passed = tempest_run.named(ours, "success")
        self.assertEqual(tempest_run.named(stock, "success"), passed)
        self.assertGreater(len(passed), 300)
        print(f"{len(passed)} tests passed with each driver.")
