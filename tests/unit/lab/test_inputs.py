# SPDX-License-Identifier: Apache-2.0
"""The lab refuses what it cannot do, and says what to do instead."""

import pathlib
import subprocess
import sys

import fixtures
import testtools

from nova_gpu_sharing.lab import errors
from nova_gpu_sharing.lab import layout
from nova_gpu_sharing.lab import machine


class RefusalTest(testtools.TestCase):
    def refused(self, words, function, *arguments):
        error = self.assertRaises(errors.LabError, function, *arguments)
        self.assertIn(words, str(error))


class MachineTest(RefusalTest):
    def setUp(self):
        super().setUp()
        self.patch(machine.os, "geteuid", lambda: 0)
        self.patch(machine.platform, "machine", lambda: "x86_64")
        self.patch(machine, "_PROGRAMS", ("sh",))

    def test_not_root(self):
        self.patch(machine.os, "geteuid", lambda: 1000)
        self.refused("sudo", machine.check)

    def test_missing_program(self):
        self.patch(machine, "_PROGRAMS", ("sh", "no-such-program"))
        self.refused("programs: no-such-program. ", machine.check)

    def test_missing_python_package(self):
        self.patch(machine, "DISTRIBUTIONS", ("cliff", "no-such-package"))
        self.refused("packages: no-such-package. ", machine.check)


class NameTest(RefusalTest):
    def test_a_name_cannot_lead_out_of_the_labs_directory(self):
        for name in "", "..", "a/../..", "a b", "lab\n", "x" * 21:
            self.refused("cannot name a lab", layout.state_directory, name)


class GpuTest(RefusalTest):
    def setUp(self):
        super().setUp()
        root = pathlib.Path(self.useFixture(fixtures.TempDir()).path)
        self.patch(machine, "_PCI_DEVICES", root)
        self.device = root / "0000:3b:00.0"
        self.device.mkdir()
        (self.device / "vendor").write_text("0x10de\n")
        (self.device / "device").write_text("0x2330\n")
        (self.device / "driver").symlink_to("../drivers/vfio-pci")

    def test_addresses_as_tools_print_them(self):
        expected = layout.Gpu("0000:3b:00.0", "10de", "2330", "type-PCI")
        for text in "0000:3b:00.0", "3b:00.0", " 00000000:3B:00.0\r\n":
            self.assertEqual(expected, machine.gpu(text))

    def test_sriov_capable(self):
        (self.device / "sriov_totalvfs").write_text("32\n")
        self.assertEqual("type-PF", machine.gpu("3b:00.0").device_type)

    def test_unknown(self):
        for text in "", "h100", "3c:00.0", "../0000:3b:00.0":
            self.refused("lspci", machine.gpu, text)

    def test_in_use_by_the_machine(self):
        (self.device / "driver").unlink()
        (self.device / "driver").symlink_to("../drivers/nvidia")
        self.refused("vfio-pci", machine.gpu, "3b:00.0")


class ImportTest(testtools.TestCase):
    def test_commands_load_without_the_lab_extra(self):
        code = (
            "import sys, nova_gpu_sharing.cli.lab;"
            "print({'nova', 'openstack'} & sys.modules.keys())"
        )
        output = subprocess.check_output([sys.executable, "-c", code])
        self.assertEqual(b"set()\n", output)
