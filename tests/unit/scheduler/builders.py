# SPDX-License-Identifier: Apache-2.0
"""Nova's own host states and requests, described briefly."""

import random
import types

import fixtures
from nova import objects
import nova.conf
from nova.scheduler import filters
from nova.scheduler import weights
from oslo_config import fixture as config_fixture
from oslo_utils import fixture as time_fixture
from oslo_utils import timeutils
from oslo_utils import uuidutils
import testtools

from nova_gpu_sharing import scheduler
from nova_gpu_sharing import summary

objects.register_all()

from nova.pci import stats as pci_stats  # noqa: E402
from nova.scheduler import host_manager  # noqa: E402

GPU = {"vendor_id": "10de", "product_id": "2330"}
NIC = {"vendor_id": "15b3", "product_id": "1021"}
GUARANTEE = "resources:CUSTOM_GUARANTEED_MILLICORES"
LATENCY = {"gpu_sharing:class": "latency"}


def host(name, vcpus_used=32, free_gb=128, gpus=(), nics=(), **reported):
    """32 CPUs and 256 GiB in two nodes. Devices are given by their nodes."""
    state = host_manager.HostState(name, name, "cell")
    state.vcpus_total, state.vcpus_used = 32, vcpus_used
    state.total_usable_ram_mb, state.free_ram_mb = 256 * 1024, free_gb * 1024
    state.cpu_allocation_ratio, state.ram_allocation_ratio = 4.0, 1.0
    state.numa_topology = objects.NUMATopology(
        cells=[
            objects.NUMACell(
                id=node,
                cpuset=set(range(16 * node, 16 * node + 16)),
                pcpuset=set(),
                pinned_cpus=set(),
                siblings=[],
                mempages=[
                    objects.NUMAPagesTopology(
                        size_kb=4, total=2**25, used=0, reserved=0
                    )
                ],
                memory=128 * 1024,
                memory_usage=0,
                cpu_usage=0,
                socket=node,
            )
            for node in (0, 1)
        ]
    )
    state.pci_stats = pci_stats.PciDeviceStats(state.numa_topology)
    state.pci_stats.pools = [
        {**ids, "numa_node": node, "dev_type": "type-PCI", "count": 1}
        for ids, nodes in ((GPU, gpus), (NIC, nics))
        for node in nodes
    ]
    fields = {
        "at_s": timeutils.utcnow_ts(),
        "shared_cpus": 32,
        "cpu_permille": 300,
        "memory_permille": 300,
        "measured_vcpus": vcpus_used,
        "known_vcpus": vcpus_used,
        "nodes": (summary.Node(0, 16, 8000), summary.Node(1, 16, 8000)),
    }
    if gpus:
        fields["gpu_vendors"] = {GPU["product_id"]: GPU["vendor_id"]}
        fields.update(vcpus_per_gpu=4, ram_mb_per_gpu=32 * 1024)
    text = summary.Summary(**{**fields, **reported}).dumps()
    state.stats = {summary.STATS_KEY: text}
    return state


def with_text(state, text):
    """None is a host with the stock driver."""
    state.stats = {} if text is None else {summary.STATS_KEY: text}
    return state


def request(extra_specs=(), vcpus=2, ram_gb=4, gpus=0, nics=0, cells=0):
    spec = objects.RequestSpec(
        instance_uuid=uuidutils.generate_uuid(),
        flavor=objects.Flavor(
            vcpus=vcpus,
            memory_mb=ram_gb * 1024,
            root_gb=0,
            ephemeral_gb=0,
            extra_specs={k: str(v) for k, v in dict(extra_specs).items()},
        ),
        numa_topology=None,
        instance_group=None,
        requested_resources=[],
        scheduler_hints={},
        pci_requests=objects.InstancePCIRequests(
            requests=[
                objects.InstancePCIRequest(
                    count=count, spec=[ids], alias_name=name, request_id=None
                )
                for name, ids, count in (("gpu", GPU, gpus), ("ib", NIC, nics))
                if count
            ]
        ),
    )
    if cells:
        each = vcpus // cells
        spec.numa_topology = objects.InstanceNUMATopology(
            cells=[
                objects.InstanceNUMACell(
                    id=cell,
                    cpuset=set(range(cell * each, (cell + 1) * each)),
                    pcpuset=set(),
                    memory=1024,
                    cpu_policy=None,
                    pagesize=None,
                )
                for cell in range(cells)
            ]
        )
    return spec


class TestCase(testtools.TestCase):
    def setUp(self):
        super().setUp()
        self.config = self.useFixture(config_fixture.Config(nova.conf.CONF))
        self.clock = self.useFixture(time_fixture.TimeFixture())
        self.log = self.useFixture(fixtures.FakeLogger())
        self.rng = random.Random(0)

    def passed(self, hosts, spec):
        found = filters.HostFilterHandler().get_filtered_objects(
            [scheduler.GpuSharingFilter()], hosts, spec
        )
        return [state.host for state in found]

    def weigh(self, hosts, spec):
        weigher = scheduler.GpuSharingWeigher()
        weigher.rng = self.rng
        weighed = [types.SimpleNamespace(obj=state) for state in hosts]
        result = weigher.weigh_objects(weighed, spec)
        self.assertNotIn("other weighers", self.log.output)
        return result

    def choose(self, hosts, spec, *others):
        weigher = scheduler.GpuSharingWeigher()
        weigher.rng = self.rng
        return (
            weights.HostWeightHandler()
            .get_weighed_objects([weigher, *others], hosts, spec)[0]
            .obj
        )

    def assertPrefers(self, better, worse, spec):
        for hosts in ([better, worse], [worse, better]):
            result = dict(zip(hosts, self.weigh(hosts, spec), strict=True))
            self.assertEqual(1, result[better])
            self.assertLess(result[worse], 0.5)
