# SPDX-License-Identifier: Apache-2.0
"""Build an image with the element, boot it with Nova and look inside."""

import base64
import functools
import json
import pathlib
import re
import tempfile

import testtools

from nova_gpu_sharing.lab import layout
from nova_gpu_sharing.lab import server
from nova_gpu_sharing.lab import waiting
from tests.lab import base
from tests.lab import packages
from tests.lab import tempest_run
from tests.lab.slow import built_image

DEB = f"{built_image.FIXTURES}/hybrid-sync.deb"
BOOT_S = 1200

_REPORT = """#!/bin/sh
exec >/dev/console 2>&1
say() {{ sed "s/^/seen $1: /"; }}
status() {{ hybrid-sync status | say "$1"; }}
{script}
echo seen end: all
"""
_LOOK = f"""
status boot
openmp() {{ grep ^OMP_WAIT_POLICY | tr A-Z a-z | say "$1"; }}
env | openmp service
su - root -c env | openmp login
journalctl -b -u hybrid-sync.service | grep cannot | say errors
say haltpoll </sys/module/haltpoll/parameters/guest_halt_poll_ns
find /usr/bin /usr/lib/gcc ! -type d |
    grep -E 'gcc|/(cc1|cmake|make|ld)$' | say compiler

# A driver arrives, and nobody tells the runtime.
cp {built_image.FIXTURES}/libcuda.so.1 /usr/lib && ldconfig
job="runuser -u nobody -- {built_image.FIXTURES}/step-loop --seconds 0.1"
loaded() {{ LD_DEBUG=libs $job 2>&1 | grep 'init.*hybrid-sync.so' | say $1; }}
loaded loaded
"""
# An engine arrives too, as a service. The GPU's files are /dev/null.
_CONTAINER = f"""
cd {built_image.FIXTURES}
cp toolkit/* /usr/bin
mv /usr/lib/libcuda.so.1 /usr/lib/libcuda.so.580.65.06 && ldconfig
mknod /dev/nvidia0 c 1 3 && mknod /dev/nvidiactl c 1 3
nvidia-ctk cdi generate --mode=management --vendor=nvidia.com --class=gpu \\
    --output=/etc/cdi/nvidia.yaml
dpkg --install runc_*.deb containerd_*.deb
ctr run --detach --null-io --runc-binary nvidia-container-runtime \\
    --env NVIDIA_VISIBLE_DEVICES=nvidia.com/gpu=all --env PATH=/bin \\
    --rootfs $PWD/root gpu step-loop --seconds 900
ctr task exec --exec-id job gpu job libcuda.so.1 </dev/null | say job
hybrid-sync status | grep step-loop | say container
ctr task kill --signal KILL gpu
"""
_UPGRADE = f"""
dpkg --remove hybrid-sync
dpkg --install {built_image.FIXTURES}/first-release.deb
ldconfig -p | grep hybrid-sync | say first
dpkg --install {DEB}
loaded upgraded
ldconfig -p | grep hybrid-sync | say left
systemctl show -P ActiveState -P Paths hybrid-sync.path | say watch
"""
_REMOVE = """
dpkg --remove hybrid-sync
$job | say removed
{ cat /etc/environment; systemctl show-environment; } | openmp left
find /dev/shm /etc /run /usr /var/lib -name '*hybrid-sync*' |
    grep -v pkg-map | say left
ls /etc/ld.so.preload /usr/local/sbin/* 2>/dev/null | say left
"""
# The image as if it had been built without the element.
_WITHOUT_RUNTIME = """\
Content-Type: multipart/mixed; boundary=part
MIME-Version: 1.0

--part
Content-Type: text/cloud-config

bootcmd: [dpkg --remove hybrid-sync]
runcmd: ["true"]
--part
Content-Type: text/x-shellscript

{report}
--part--
"""


@functools.cache
def lab_and_image():
    scratch = tempfile.TemporaryDirectory()
    work = pathlib.Path(scratch.name)
    built_image.build(work)
    (deb,) = work.glob("build/*.deb")
    script = packages.vendor_script(deb, f"file://{DEB}")
    vendor_data = work / "vendor_data.json"
    vendor_data.write_text(json.dumps({"cloud-init": script}))

    vendor = {"api": {"vendordata_jsonfile_path": str(vendor_data)}}
    hosts = (
        layout.HostSpec("ours"),
        layout.HostSpec("stock", stock=True),
        layout.HostSpec("vendor", settings=vendor),
    )
    lab = base.start("image", layout.LabSpec(hosts))
    policy = {base.CLASS: "latency", "gpu_sharing:sync": "poll-then-block"}
    for name, extra_specs in ("roomy", {}), ("roomy-policy", policy):
        lab.create_flavor(name, extra_specs, ram_mib=1024, disk_gib=3)
    return lab, built_image.upload(lab.api, work), scratch


class ImageTest(testtools.TestCase):
    def setUp(self):
        super().setUp()
        self.lab, self.image_id, _ = lab_and_image()

    def boot(self, flavor, host, script, wrapper="{report}"):
        """Return the lines that the guest saw, by their label."""
        compute = self.lab.api.compute
        report = _REPORT.format(script=script + _REMOVE)
        user_data = wrapper.format(report=report)
        guest = server.Server(
            self.lab,
            compute.create_server(
                name=host,
                flavor_id=flavor,
                image_id=self.image_id,
                networks="none",
                host=host,
                user_data=base64.b64encode(user_data.encode()).decode(),
            ).id,
        )
        self.addCleanup(compute.delete_server, guest.uuid)
        guest.wait_for()

        def console():
            return compute.get_server_console_output(guest.uuid)["output"]

        self.addOnException(lambda _: print(console()))
        waiting.until(lambda: "seen end" in console(), "a report", BOOT_S, 3)
        seen = {}
        for label, line in re.findall(r"seen (\w+): (.*?)\r*\n", console()):
            seen.setdefault(label, []).append(line)
        return seen

    def assert_works(self, seen):
        self.assertIn("driver: none", "".join(seen["boot"]))
        self.assertNotIn("compiler", seen)
        self.assertNotIn("errors", seen)
        self.assertIn("hybrid-sync/active", seen["loaded"][0])
        self.assertIn("steps=", seen["removed"][0])
        self.assertNotIn("left", seen)

    def test_the_flavors_policy_is_in_force(self):
        seen = self.boot("roomy-policy", "ours", _LOOK + _CONTAINER)
        self.assert_works(seen)
        self.assertIn("sleeps", seen["job"][0])
        (process,) = seen["container"]
        self.assertRegex(process, "container +on .*poll-then-block")
        self.assertIn(
            "policy: poll-then-block (from the flavor)", seen["boot"]
        )
        self.assertEqual(["0"], seen["haltpoll"])
        self.assertFalse(seen.keys() & {"service", "login"})

    def test_on_a_stock_cloud(self):
        seen = self.boot("roomy", "stock", _LOOK + _UPGRADE)
        self.assert_works(seen)
        self.assertIn("/var/lib/hybrid-sync", seen["first"][0])
        self.assertIn("hybrid-sync/active", seen["upgraded"][0])
        self.assertIn("active", seen["watch"])
        self.assertIn("/usr/sbin/runc (PathChanged)", seen["watch"])
        self.assertIn(
            "policy: adaptive (the default; the flavor sets none)",
            seen["boot"],
        )
        self.assertEqual(["200000"], seen["haltpoll"])
        self.assertFalse(seen.keys() & {"service", "login"})

    def test_vendor_data_adds_the_runtime(self):
        # diskimage-builder empties the logs, so its own install is not there.
        count = "grep -c ' install hybrid-sync' /var/log/dpkg.log"
        script = f"{count} | say times{_LOOK}"
        seen = self.boot("roomy-policy", "vendor", script, _WITHOUT_RUNTIME)
        self.assertEqual(["1"], seen["times"])
        self.assert_works(seen)
        self.assertIn(
            "policy: poll-then-block (from the flavor)", seen["boot"]
        )

    def test_tempest_sees_the_policy_through_cloud_init(self):
        outcomes = tempest_run.run(
            self.lab,
            f"{tempest_run.PLUGIN}.*test_flavor_with_a_policy",
            {
                "compute": {"build_timeout": str(BOOT_S)},
                "gpu_sharing": {
                    "image_ref": self.image_id,
                    "flavor_ref": "roomy",
                },
            },
        )
        self.assertEqual(
            [tempest_run.Outcome("success", "")], list(outcomes.values())
        )
