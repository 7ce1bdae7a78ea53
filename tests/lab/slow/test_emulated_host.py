# SPDX-License-Identifier: Apache-2.0
"""What needs a kernel of its own: cgroup v2, NUMA, huge pages and hotplug."""

import functools

from nova_gpu_sharing.lab import emulated
from nova_gpu_sharing.lab import image
from nova_gpu_sharing.lab import layout
from tests.lab import base

SPEC = layout.LabSpec(
    (
        layout.HostSpec("emulated", cpu_shared_set="1,2,3", emulated=True),
        layout.HostSpec("native", cpu_shared_set=f"{base.HIGH}"),
    ),
    gpu=emulated.GPU,
    settings={
        "DEFAULT": {"rpc_response_timeout": "600", "service_down_time": "600"},
        "gpu_sharing": {"extra_gpu_devices": "1234:11e8"},
    },
)


@functools.cache
def emulated_lab():
    lab = base.start("emulated", SPEC)
    gpu = {**base.LATENCY, "pci_passthrough:alias": "gpu:1"}
    lab.create_flavor("near-gpu", gpu, vcpus=2, ram_mib=64)
    lab.create_flavor("huge", {**base.LATENCY, "hw:mem_page_size": "2MB"})
    return lab


class EmulatedHostTest(base.TestCase):
    # Linux would take many minutes to boot, under two emulators.
    image = image.BLANK
    settle_s = 300

    def start_lab(self):
        return emulated_lab()

    def still(self, flavor):
        """Even an idle guest takes much of a CPU there, so stop its vCPUs."""
        guest = self.boot(flavor, "emulated")
        guest.host.virsh("suspend", guest.uuid)
        return guest

    def set_online(self, cpu, online):
        file = f"/sys/devices/system/cpu/cpu{cpu}/online"
        self.lab.hosts["emulated"].run(["sh", "-c", f"echo {online} >{file}"])

    def test_every_class_under_cgroup_v2(self):
        job, neighbour, limited, idle = (
            self.still(flavor)
            for flavor in ("latency-1", "standard", "limited", "idle")
        )
        self.assert_enforced()
        self.assertEqual(2, job.enforced().cgroup_version)
        self.assertEqual(1, len(job.enforced().vcpus[0].cpus))
        self.assertEqual([1, 2, 3], neighbour.enforced().vcpus[0].cpus)
        self.assertEqual(300, limited.enforced().vcpus[0].limit_millicores)
        self.assertTrue(idle.enforced().idle)

    def test_pins_are_near_the_passed_through_device(self):
        job = self.still("near-gpu")
        self.assertIn("<hostdev", job.host.virsh("dumpxml", job.uuid))
        self.assert_enforced()
        domain = job.enforced()
        self.assertEqual([[2], [3]], sorted(v.cpus for v in domain.vcpus))
        self.assertEqual([2, 3], domain.emulator_cpus)

    def test_huge_pages(self):
        job = self.still("huge")
        self.assert_enforced()
        maps = job.host.run(["cat", f"/proc/{job.enforced().pid}/maps"])
        self.assertIn("hugepage", maps)

    def test_cpu_taken_offline(self):
        job = self.still("latency-1")
        neighbour = self.still("standard")
        (cpu,) = job.enforced().vcpus[0].cpus
        self.set_online(cpu, 0)
        try:
            self.assert_enforced()
            (moved,) = job.enforced().vcpus[0].cpus
            self.assertIn(moved, {1, 2, 3} - {cpu})
        finally:
            self.set_online(cpu, 1)
        self.assert_enforced()
        self.assertEqual([1, 2, 3], neighbour.enforced().vcpus[0].cpus)

    def test_live_migration_between_cgroup_versions(self):
        # Only where this machine has v1 do the versions differ.
        job = self.boot("latency-1", "native")
        self.live_migrate(job, "emulated")
        self.assertEqual(2, job.enforced().cgroup_version)
        self.live_migrate(job, "native")
