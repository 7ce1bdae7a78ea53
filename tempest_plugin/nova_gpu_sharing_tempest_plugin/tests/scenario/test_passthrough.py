# SPDX-License-Identifier: Apache-2.0
from tempest import config
from tempest.lib import decorators

from nova_gpu_sharing_tempest_plugin.tests import base

CONF = config.CONF

_LIST_DEVICES = """
for device in /sys/bus/pci/devices/*; do
    echo "$(cat "$device/vendor"):$(cat "$device/device")"
done | xargs echo devices:
"""


# Other latency servers could take the CPUs near the GPU.
@decorators.serial
class PassthroughTest(base.GpuSharingTest):
    def extra_specs(self):
        alias = f"{CONF.gpu_sharing.gpu_alias}:1"
        return {**base.LATENCY, "pci_passthrough:alias": alias}

    @decorators.idempotent_id("5c7d7515-ef55-4f64-af22-6e71825b12df")
    @base.needs_gpu
    @base.needs_host
    def test_pinned_near_the_gpu(self):
        server = self.boot(self.extra_specs())
        self.assert_latency(server)
        job = self.domain(server)
        (gpu,) = job.devices()
        neighbour = self.boot({}, hypervisor_hostname=self.node(server))
        (shared,) = self.domain(neighbour).pins()
        # Its node may have no shared CPU.
        self.assertLessEqual(job.pins()[0], shared & gpu.local_cpus or shared)

    @decorators.idempotent_id("eb47db7f-c589-4583-ad6b-4589d5f717c8")
    @base.needs_gpu
    @base.needs_host
    @base.needs_image
    def test_guest_sees_the_gpu(self):
        server = self.boot_guest(self.extra_specs(), _LIST_DEVICES)
        (gpu,) = self.domain(server).devices()
        self.assertIn(
            f"{gpu.vendor_id}:{gpu.product_id}",
            self.wait_for_console(server, "devices: 0x"),
        )
