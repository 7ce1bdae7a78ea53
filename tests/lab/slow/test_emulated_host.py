# SPDX-License-Identifier: Apache-2.0
"""What needs a kernel of its own: cgroup v2, NUMA, huge pages and hotplug."""

import functools
import math
import pathlib
import re
import tempfile

from nova_gpu_sharing.lab import emulated
from nova_gpu_sharing.lab import image
from nova_gpu_sharing.lab import layout
from nova_gpu_sharing.lab import sandbox
from nova_gpu_sharing.lab import server
from tests.lab import base
from tests.lab import tempest_run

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


EDU_GUEST = "edu-guest"


def _upload_edu_guest(lab):
    source = pathlib.Path(__file__).with_name("edu_guest.S")
    with tempfile.TemporaryDirectory() as work:
        sandbox.output(
            sandbox.script(
                ["as", "--32", "-o", "guest.o", source],
                [
                    *("ld", "-melf_i386", "-Ttext=0x7c00"),
                    *("--oformat=binary", "-o", "guest", "guest.o"),
                ],
            ),
            cwd=work,
        )
        disk = pathlib.Path(work, "guest").read_bytes().ljust(1 << 20, b"\0")
    lab.api.image.create_image(
        EDU_GUEST,
        data=disk,
        disk_format="raw",
        container_format="bare",
        visibility="public",
    )


@functools.cache
def emulated_lab():
    lab = base.start("emulated", SPEC)
    gpu = {**base.LATENCY, "pci_passthrough:alias": "gpu:1"}
    lab.create_flavor("near-gpu", gpu, vcpus=2, ram_mib=64)
    lab.create_flavor("huge", {**base.LATENCY, "hw:mem_page_size": "2MB"})
    lab.create_flavor("small", ram_mib=64)
    _upload_edu_guest(lab)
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

    def test_guest_uses_the_device_and_is_pinned_near_it(self):
        job = server.Server.create(
            self.lab, "job", "near-gpu", EDU_GUEST, host="emulated"
        ).wait_for()

        def results():
            log = self.compute.get_server_console_output(job.uuid)["output"]
            return re.findall(r"factorial: (\w+)\n", log)

        self.assert_eventually([f"{math.factorial(10):#010x}"], results)
        self.assert_enforced()
        domain = job.enforced()
        self.assertEqual([[2], [3]], sorted(v.cpus for v in domain.vcpus))
        self.assertEqual([2, 3], domain.emulator_cpus)

    def test_tempests_passthrough_scenarios(self):
        blank, guest = (
            self.lab.api.image.find_image(name, False).id
            for name in (image.BLANK, EDU_GUEST)
        )
        outcomes = tempest_run.run(
            self.lab,
            f"{tempest_run.PLUGIN}.*PassthroughTest",
            {
                "compute": {
                    "image_ref": blank,
                    "flavor_ref": "small",
                    "build_timeout": "600",
                },
                "gpu_sharing": {"gpu_alias": "gpu", "image_ref": guest},
            },
            workers=1,
        )
        self.assertEqual(
            [tempest_run.Outcome("success", "")] * 2, list(outcomes.values())
        )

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
