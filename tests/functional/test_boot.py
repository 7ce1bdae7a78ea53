# SPDX-License-Identifier: Apache-2.0
import fixtures
from lxml import etree
from nova.tests.functional.api import client

from nova_gpu_sharing import flavors
from nova_gpu_sharing import planning
from tests.functional import base
from tests.functional.base import GUARANTEE
from tests.functional.base import LATENCY
from tests.functional.base import NODES

GPU_ON_NODE_1 = (base.GPU, base.GPU_CLASS, 1)


class GpuFlavorTest(base.TestCase):
    def test_gpu_flavor_beside_cpu_tenants(self):
        base.CONF.clear_override("boost_weight_ratio", "gpu_sharing")
        self.start_host(devices=[GPU_ON_NODE_1])
        neighbours = [self.boot(vcpus=8) for _ in range(4)]
        self.step()
        server = self.boot({**base.ONE_GPU, **LATENCY, GUARANTEE: 2000}, 3)

        # All of it is there at boot, before any step.
        xml = self.domain(server).stored
        address = xml.find("devices/hostdev/source/address")
        self.assertEqual("0x81", address.get("bus"))
        self.assertEqual([6, 8, 10], self.cpus(server))
        self.assertEqual(NODES[1], self.pinned(server, "cputune/emulatorpin"))
        for pin in self.cputune(server).iothread_pins.values():
            self.assertEqual(NODES[1], pin)
        self.assertEqual(
            {"mode": "preferred", "nodeset": "1"},
            dict(xml.find("numatune/memory").attrib),
        )
        # A fifth of 12 CPUs, which is more than its guarantee.
        self.assertEqual("24000", xml.findtext("cputune/global_quota"))
        self.assertEqual("10000", xml.findtext("cputune/global_period"))
        # All but the boost, for which libvirt sets the quota too late. Its
        # weight is a neighbour's 10, and a margin for its guarantee.
        self.assertEqual("11", xml.findtext("cputune/shares"))
        self.assertEqual(
            ["gpu_sharing:class=latency", "gpu_sharing:sync=adaptive"],
            xml.xpath("sysinfo/oemStrings/entry/text()"),
        )

        self.settle()
        self.assertEqual(6000, self.cputune(server).weight)
        self.assertEqual(100_000, self.kernel.slice_ns(self.domain(server)))
        for neighbour in neighbours:
            # Scaled down, to leave room for the boost.
            self.assertEqual(10, self.cputune(neighbour).weight)
            self.assertEqual(base.ALL_CPUS, self.cputune(neighbour).pins[0])

    def test_weights_follow_the_cgroup_version(self):
        self.start_host(cgroup=planning.Cgroup.V1)
        neighbour = self.boot()
        server = self.boot(LATENCY, vcpus=3)
        self.settle()
        self.assertEqual(40 * 3 * 1024, self.cputune(server).weight)
        self.assertEqual([], self.domain(neighbour).writes)

    def test_gpus_on_two_nodes_share_the_vcpus(self):
        self.start_host(devices=[(base.GPU, base.GPU_CLASS, 0), GPU_ON_NODE_1])
        server = self.boot({"pci_passthrough:alias": "gpu:2", **LATENCY}, 4)
        self.assertEqual([0, 2, 6, 8], self.cpus(server))
        self.assertIsNone(self.domain(server).stored.find("numatune"))

    def test_gpu_on_an_unknown_node(self):
        self.start_host(devices=[(base.GPU, base.GPU_CLASS, None)])
        server = self.boot({**base.ONE_GPU, **LATENCY})
        self.assertEqual([0, 2], self.cpus(server))
        self.assertIsNone(self.domain(server).stored.find("numatune"))

    def test_network_card_is_not_a_gpu(self):
        self.start_host(devices=[(base.NIC, base.NIC_CLASS, 0), GPU_ON_NODE_1])
        server = self.boot({"pci_passthrough:alias": "ib:1,gpu:1", **LATENCY})
        self.assertEqual([6, 8], self.cpus(server))

    def test_operator_can_name_a_gpu(self):
        self.flags(extra_gpu_devices=[base.NIC.upper()], group="gpu_sharing")
        self.start_host(devices=[(base.NIC, base.NIC_CLASS, 1)])
        server = self.boot({"pci_passthrough:alias": "ib:1", **LATENCY})
        self.assertEqual([6, 8], self.cpus(server))

    def test_limit_and_sync_as_people_type_them(self):
        self.start_host()
        server = self.boot(
            {"gpu_sharing:cpu_limit": " 30 ", "gpu_sharing:sync": "Block\r\n"}
        )
        self.assertEqual(
            planning.Bandwidth(30_000, 100_000),
            self.cputune(server).vcpu_quota,
        )
        self.assertIn(
            "gpu_sharing:sync=block",
            self.domain(server).stored.xpath("//oemStrings/entry/text()"),
        )

    def test_limit_above_the_entitlement_boots_under_cgroup_v1(self):
        self.start_host(cgroup=planning.Cgroup.V1, shared="0")
        self.boot(vcpus=1)
        self.step()
        server = self.boot({**LATENCY, "gpu_sharing:cpu_limit": 80}, 1)
        self.settle()
        self.assertBoosted(server, 500)
        for millicores in (333.3, 250):
            last = self.boot(vcpus=1)
            self.settle()
            self.assertBoosted(server, millicores)
        self._delete_server(last)
        self.settle()
        self.assertBoosted(server, 333.3)

    def test_image_without_the_runtime_is_logged(self):
        self.start_host()
        image = self._create_image({"hybrid_sync": " True"})
        self.boot(LATENCY, image_uuid=image["id"])
        self.assertNotIn("hybrid_sync=true", self.stdlog.logger.output)
        self.boot(LATENCY)
        self.assertIn("hybrid_sync=true", self.stdlog.logger.output)

    def test_idle_class(self):
        self.start_host()
        server = self.boot(base.IDLE)
        self.settle()
        self.assertEqual(2, self.cputune(server).weight)
        self.assertTrue(self.kernel.is_idle(self.domain(server)))

    def test_stock_flavors_get_the_stock_xml(self):
        def xmls(compute_driver):
            self.restart_host(compute_driver=compute_driver)
            for server in servers:
                self._reboot_server(server, hard=True)
                root = self.domain(server).stored
                etree.strip_elements(root, "{*}creationTime")
                yield etree.tostring(root)

        self.start_host(shared="0-11", devices=[GPU_ON_NODE_1])
        servers = [
            self.boot(specs)
            for specs in (
                {},
                base.ONE_GPU,
                {"hw:numa_nodes": 2, "quota:cpu_shares": 300},
            )
        ]
        self.assertEqual(list(xmls(base.STOCK)), list(xmls(base.OURS)))
        self.settle()
        self.assertEqual([], self.writes())


class NumaFlavorTest(base.TestCase):
    def test_numa_flavor_stays_in_its_cells(self):
        self.start_host()
        server = self.boot({**LATENCY, "hw:numa_nodes": 2}, vcpus=4)
        self.settle()
        xml = self.domain(server).live
        nodes = [int(n) for n in xml.xpath("numatune/memnode/@nodeset")]
        cpus = self.cpus(server)
        self.assertLessEqual(set(cpus[:2]), NODES[nodes[0]])
        self.assertLessEqual(set(cpus[2:]), NODES[nodes[1]])
        self.assertEqual("strict", xml.find("numatune/memory").get("mode"))
        self.assertBoosted(server)

    def test_huge_pages(self):
        host_info = base.fakelibvirt.HostInfo(
            cpu_nodes=2, cpu_cores=3, cpu_threads=2, kB_mem=2**26
        )
        for cell in host_info.numa_topology.cells:
            cell.mempages = base.fakelibvirt.create_mempages(
                [(4, 2**22), (2048, 4096)]
            )
        self.start_host(host_info=host_info, devices=[GPU_ON_NODE_1])
        server = self.boot(
            {**base.ONE_GPU, **LATENCY, "hw:mem_page_size": "2MB"}
        )
        self.settle()
        self.assertEqual([6, 8], self.cpus(server))
        xml = self.domain(server).stored
        self.assertIsNotNone(xml.find("memoryBacking/hugepages"))

    def test_mixed_flavor_keeps_its_dedicated_vcpus(self):
        self.start_host(shared="0-3,6-9", dedicated="4-5,10-11")
        mixed = {"hw:cpu_policy": "mixed", "hw:cpu_dedicated_mask": "0"}
        server = self.boot({**LATENCY, **mixed}, vcpus=3)
        self.settle()
        dedicated, *shared = self.cpus(server)
        self.assertIn(dedicated, (4, 5, 10, 11))
        self.assertLessEqual(set(shared), {0, 1, 2, 3, 6, 7, 8, 9})
        # A domain's quota would throttle the dedicated vCPU too.
        self.assertIsNone(self.cputune(server).domain_quota)
        slices = [self.kernel.slice_ns(self.domain(server), n) for n in (0, 1)]
        self.assertEqual([3_000_000, 100_000], slices)

    def test_mixed_flavor_gets_no_new_guarantee(self):
        self.start_host(shared="0-3", dedicated="4-5")
        mixed = {"hw:cpu_policy": "mixed", "hw:cpu_dedicated_mask": "0"}
        flavor = {**mixed, GUARANTEE: 900}
        self.assertIn("Remove the guarantee", self.refusal(flavor))
        # A forced host skips the filter.
        self.boot(flavor, state="ERROR", az="nova:host1")

    def test_mixed_instance_keeps_a_guarantee_that_it_has(self):
        for name in "host1", "host2":
            self.start_host(name, shared="0-3", dedicated="4-5")
        mixed = {"hw:cpu_policy": "mixed", "hw:cpu_dedicated_mask": "0"}
        with fixtures.MockPatchObject(flavors, "for_new_use", flavors.sharing):
            server = self.boot({**mixed, GUARANTEE: 900})
        self._reboot_server(server, hard=True)
        self._live_migrate(server)
        self._migrate_server(server)
        self._confirm_resize(server)
        self.settle()
        guest = self.view(self.host_of(server)).guests[server["id"]]
        self.assertEqual(900, guest.tenant.sharing.guarantee_millicores)

    def test_dedicated_neighbour_is_never_touched(self):
        self.start_host(shared="0-7", dedicated="8-11")
        dedicated = self.boot({"hw:cpu_policy": "dedicated"})
        self.boot(LATENCY, vcpus=8)
        self.settle()
        self.assertEqual([], self.domain(dedicated).writes)


class AdmissionTest(base.TestCase):
    def test_host_offers_half_of_its_shared_set(self):
        self.start_host(shared="0-3")
        self.assertIn(
            "CUSTOM_GPU_SHARING",
            self._get_provider_traits(self.compute_rp_uuids["host1"]),
        )
        self.boot({GUARANTEE: 1500})
        self.assertIn("No valid host", self.refusal({GUARANTEE: 501}))
        self.boot({GUARANTEE: 500})
        inventory, used = self.guarantees()
        self.assertEqual((2000, 2000), (inventory["total"], used))

    def test_offering_nothing_keeps_what_was_given(self):
        self.start_host()
        self.boot({GUARANTEE: 1000})
        self.flags(guarantee_fraction=0, group="gpu_sharing")
        self.restart_host()
        self.assertEqual(1000, self.guarantees()[1])
        self.assertIn("No valid host", self.refusal({GUARANTEE: 10}))

    def test_specs_land_only_on_hosts_with_the_driver(self):
        self.start_host("stock", compute_driver=base.STOCK)
        self.assertIn("No valid host", self.refusal(LATENCY))
        self.assertEqual("stock", self.host_of(self.boot()))
        self.start_host("ours", shared="0-1")
        self.assertEqual("ours", self.host_of(self.boot(LATENCY)))

    def test_contradiction_reaches_the_user(self):
        self.start_host(shared="0-5", dedicated="6-11")
        message = self.refusal({**LATENCY, "hw:cpu_policy": "dedicated"})
        self.assertIn("gpu_sharing:class=latency needs shared vCPUs", message)
        self.assertIn("Remove one of the two", message)

    def test_image_can_contradict_the_flavor(self):
        self.start_host(shared="0-5", dedicated="6-11")
        image = self._create_image({"hw_cpu_policy": "dedicated"})
        message = self.refusal(LATENCY, image_uuid=image["id"])
        self.assertIn("the image's hw_cpu_policy", message)

    def test_forced_host_is_tuned_or_refused_by_the_driver(self):
        self.start_host()
        server = self.boot(LATENCY, az="nova:host1")
        self.step()
        self.assertBoosted(server)
        message = self.refusal({"gpu_sharing:clas": "idle"}, az="nova:host1")
        self.assertIn("Did you mean gpu_sharing:class?", message)

    def test_api_validates_each_spec(self):
        def post(key, value):
            self.api.post_extra_spec(flavor, {"extra_specs": {key: value}})

        flavor = self.flavor()
        post("gpu_sharing:class", " Latency")
        post("another:key", "is not ours to judge")
        for key, value, remedy in (
            ("gpu_sharing:class", "fast", "one of latency, standard, idle"),
            ("gpu_sharing:cpu_limit", "0", "from 1 to 100"),
            ("gpu_sharing:limit", "5", "Did you mean gpu_sharing:cpu_limit"),
            ("GPU-sharing:sync", "spin", "Did you mean gpu_sharing:sync"),
            (GUARANTEE, "1.5", "a whole number"),
        ):
            error = self.assertRaises(
                client.OpenStackApiException, post, key, value
            )
            self.assertEqual(400, error.response.status_code)
            self.assertIn(key, error.response.text)
            self.assertIn(remedy, error.response.text)
