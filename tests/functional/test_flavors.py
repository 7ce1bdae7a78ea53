# SPDX-License-Identifier: Apache-2.0
"""The example flavors, as etc/flavors/create.sh asks for them."""

import argparse
import os
import pathlib
import shlex
import subprocess

import fixtures

from tests.functional import base
from tests.functional import fake_host
from tests.functional import test_locality
from tests.functional.test_locality import gpu
from tests.functional.test_locality import nic

SCRIPT = pathlib.Path(__file__).parents[2] / "etc/flavors/create.sh"

# It stands in for the client, which would need Keystone.
_OPENSTACK = """#!/bin/sh
[ "$2" = create ] && echo "$@" >>"$0.log"
exit 0
"""


def host_info():
    """Two nodes, each with 128 GiB of small pages and 40 of 1 GiB."""
    info = base.fakelibvirt.HostInfo(
        cpu_nodes=2, cpu_cores=3, cpu_threads=2, kB_mem=336 * 2**20
    )
    for cell in info.numa_topology.cells:
        cell.mempages = base.fakelibvirt.create_mempages(
            [(4, 2**25), (2**20, 40)]
        )
    return info


class ExampleFlavorsTest(test_locality.LocalityCase):
    def create_flavors(self):
        directory = pathlib.Path(self.useFixture(fixtures.TempDir()).path)
        (directory / "openstack").write_text(_OPENSTACK)
        (directory / "openstack").chmod(0o755)
        subprocess.run(
            [SCRIPT, "--gpu", "gpu", "--infiniband", "ib", "--vgpu"],
            env={"PATH": f"{directory}:{os.environ['PATH']}"},
            stdout=subprocess.DEVNULL,
            check=True,
        )
        parser = argparse.ArgumentParser()
        parser.add_argument("name")
        for option in ("--vcpus", "--ram", "--disk"):
            parser.add_argument(option, type=int)
        parser.add_argument("--property", action="append")
        flavors = {}
        for line in (directory / "openstack.log").read_text().splitlines():
            asked = parser.parse_args(shlex.split(line)[2:])
            # At this microversion the API validates the extra specs.
            flavors[asked.name] = self._create_flavor(
                name=asked.name,
                vcpu=asked.vcpus,
                memory_mb=asked.ram,
                disk=asked.disk,
                ephemeral=0,
                extra_spec=dict(p.split("=") for p in asked.property),
            )
        return flavors

    def test_each_one_boots(self):
        def boot(name, **kwargs):
            return self._create_server(
                flavor_id=flavors[name], networks="none", **kwargs
            )

        flavors = self.create_flavors()
        self.assertEqual(5, len(flavors))
        self.flags(enabled_mdev_types=["nvidia-11"], group="devices")
        self.flags(ram=-1, group="quota")
        self.flags(disk_allocation_ratio=10, ram_allocation_ratio=1)
        self.flags(guarantee_fraction=0.8, group="gpu_sharing")
        pci_info = fake_host.pci_devices(*map(gpu, (0, 0, 0, 1, 1, 1)), nic(1))
        parent = "10de:13f2", base.GPU_CLASS, 0
        test_locality.add(pci_info, "MDEV_TYPES", parent, 0)
        self.start_host(host_info=host_info(), pci_info=pci_info)

        # Nova binds the devices, the vCPUs and the memory to one node...
        server = boot("gpu.infiniband")
        self.assertEqual([1, 1], self.device_nodes(server))
        self.assertLessEqual(set(self.cpus(server)), base.NODES[1])
        xml = self.domain(server).stored
        self.assertEqual(["1"], xml.xpath("numatune/memnode/@nodeset"))
        self.assertEqual(["1048576"], xml.xpath("//hugepages/page/@size"))

        self.assertOnNode(0, boot("gpu.shared"))
        self.assertOnNode(0, boot("vgpu.shared"))
        server = boot("gpu4.shared")
        self.assertEqual([0, 0, 1, 1], sorted(self.device_nodes(server)))
        self.assertEqual(4, len(base.NODES[0] & set(self.cpus(server))))
        batch = boot("batch.idle")
        self.settle()
        self.assertTrue(self.kernel.is_idle(self.domain(batch)))

        # ...or refuses the host.
        self.start_host(
            "apart", host_info=host_info(), devices=[gpu(0), nic(1)]
        )
        refused = boot("gpu.infiniband", expected_state="ERROR")
        self.assertIn("No valid host", refused["fault"]["message"])
