# SPDX-License-Identifier: Apache-2.0
"""Nova promises out-of-tree code nothing, so a change in it must fail a test.

Each method that the driver overrides, and each private name that the source
takes from Nova or any other package, is pinned here. Calls of Nova's public
functions are left to the other functional tests, which run them.
"""

import ast
import importlib
import inspect
import pathlib
import re
import sys
import textwrap

import fixtures
from nova import exception
from nova import version
from nova import weights
from nova.compute import provider_config
from nova.tests.fixtures import libvirt as fakelibvirt
from nova.virt import hardware
from nova.virt.libvirt import driver as libvirt_driver
from nova.virt.libvirt import guest
import testtools
import yaml

from nova_gpu_sharing import cpusets
from nova_gpu_sharing.virt.hooks import driver
from tests import sources
from tests.functional import base

_XML = (
    "context instance network_info disk_info image_meta rescue "
    "block_device_info mdevs accel_info share_info"
)

#: The parameters of each method that we override, in every supported Nova.
OVERRIDDEN = {
    "__init__": ["virtapi read_only"],
    "_destroy": ["instance"],
    "_get_guest_xml": [_XML, f"{_XML} old_guest"],
    "_live_migration_operation": [
        "context instance dest block_migration migrate_data guest device_names"
    ],
    "suspend": ["context instance"],
    "_resume_guest_after_snapshot": [
        "context live_snapshot original_power_state instance guest"
    ],
    "check_can_live_migrate_destination": [
        "context instance src_compute_info dst_compute_info block_migration "
        "disk_over_commit"
    ],
    "cleanup_host": ["host"],
    "emit_event": ["event"],
    "get_available_resource": ["nodename"],
    "init_host": ["host"],
    "post_live_migration_at_destination": [
        "context instance network_info block_migration block_device_info"
    ],
    "reboot": [
        "context instance network_info reboot_type block_device_info "
        "bad_volumes_callback accel_info share_info"
    ],
    "resume": ["context instance network_info block_device_info share_info"],
    "unrescue": ["context instance"],
    "update_provider_tree": ["provider_tree nodename allocations"],
}

#: Every private name that the source takes from another package, and the test
#: in this file that pins what we rely on it for.
PRIVATE = {
    "__source_file": "test_provider_config_names_its_file",
    "_compute": "test_virtapi_leads_to_the_resource_tracker",
    "_destroy": "test_domains_start_and_end_only_where_we_know",
    "_get_gpu_inventories": "test_vgpu_inventories_have_totals_by_device",
    "_get_guest_xml": "test_overridden_methods_keep_their_signatures",
    "_get_vcpu_available": "test_available_vcpus_are_the_shared_set",
    "_host": "test_host_gives_the_connection_to_libvirt",
    "_live_migration_operation": (
        "test_migration_still_names_the_destinations_xml"
    ),
    "_resume_guest_after_snapshot": (
        "test_domains_start_and_end_only_where_we_know"
    ),
    "_weigh_object": "test_weigher_has_one_abstract_method",
    "_wrapped_conn_lock": "test_host_tests_its_connection_under_one_lock",
}
#: These are Python's own public names, of NamedTuple and of ctypes.
_STANDARD = {"_fields", "_fields_", "_make", "_replace"}


def is_private(name):
    return bool(re.fullmatch(r"_+[a-zA-Z]\w*(?<!__)", name))


def borrowed_names(node, classes):
    """The names in a syntax tree that may be another package's.

    :param classes: The module's top-level names, to look its classes up.
    """
    if isinstance(node, ast.ClassDef):
        yield from _inherited(node, classes[node.name])
    elif isinstance(node, ast.Attribute) and not _is_on_self(node):
        yield node.attr
    elif isinstance(node, ast.Constant) and isinstance(node.value, str):
        yield from node.value.split(".")  # for getattr, or as a key
    elif isinstance(node, ast.alias):
        yield from node.name.split(".")
    elif isinstance(node, ast.ImportFrom):
        yield from (node.module or "").split(".")
    for child in ast.iter_child_nodes(node):
        # The text between an f-string's fields is no whole name.
        is_text = isinstance(child, ast.Constant)
        if not (is_text and isinstance(node, ast.JoinedStr)):
            yield from borrowed_names(child, classes)


def _is_on_self(node):
    return ast.unparse(node.value) in ("self", "cls")


def _inherited(node, cls):
    """What a class reads and never defines, and what it overrides."""
    read, defined = set(), set(vars(cls))
    for each in ast.walk(node):
        if isinstance(each, ast.Attribute) and _is_on_self(each):
            is_store = isinstance(each.ctx, ast.Store)
            (defined if is_store else read).add(each.attr)
    parents = set()
    for parent in cls.__mro__[1:]:
        if parent.__module__.partition(".")[0] not in sys.stdlib_module_names:
            # Its source also shows what it sets on each instance.
            parents.update(re.findall(r"\w+", inspect.getsource(parent)))
    return (read - defined) | (defined & parents)


def parameters(method):
    return " ".join(list(inspect.signature(method).parameters)[1:])


class NovaInterfaceTest(testtools.TestCase):
    def test_overridden_methods_keep_their_signatures(self):
        parent = libvirt_driver.LibvirtDriver
        overridden = {
            name
            for name, member in vars(driver.GpuSharingDriver).items()
            if inspect.isfunction(member) and hasattr(parent, name)
        }
        self.assertEqual(
            set(OVERRIDDEN),
            overridden,
            "An override is new, or Nova has removed what it overrode.",
        )
        for name, known in OVERRIDDEN.items():
            self.assertIn(
                parameters(getattr(parent, name)),
                known,
                f"Nova {version.version_string()} changed {name}. Review "
                f"GpuSharingDriver.{name}, then add the signature here.",
            )

    def test_migration_still_names_the_destinations_xml(self):
        self.assertIn("destination_xml", parameters(guest.Guest.migrate))
        source = inspect.getsource(
            libvirt_driver.LibvirtDriver._live_migration_operation
        )
        self.assertIn("destination_xml=", source)

    def test_domains_start_and_end_only_where_we_know(self):
        def callers(call):
            return {
                name
                for name, member in vars(libvirt_driver.LibvirtDriver).items()
                if inspect.isfunction(member)
                and call in inspect.getsource(member)
            }

        self.assertEqual(
            {"_create_guest", "_resume_guest_after_snapshot", "_soft_reboot"},
            callers(".launch("),
        )
        # The second ends a domain that has never been let run.
        self.assertEqual(
            {"_destroy", "_create_guest_with_network"}, callers(".poweroff(")
        )

    def test_weigher_has_one_abstract_method(self):
        parent = weights.BaseWeigher
        self.assertEqual({"_weigh_object"}, parent.__abstractmethods__)
        self.assertEqual(
            "obj weight_properties", parameters(parent._weigh_object)
        )

    def test_provider_config_names_its_file(self):
        directory = self.useFixture(fixtures.TempDir()).path
        provider = {
            "identification": {"name": "host1"},
            "traits": {"additional": ["CUSTOM_THEIRS"]},
        }
        pathlib.Path(directory, "theirs.yaml").write_text(
            yaml.safe_dump(
                {"meta": {"schema_version": "1.0"}, "providers": [provider]}
            )
        )
        entries = provider_config.get_provider_configs(directory)
        self.assertEqual("theirs.yaml", entries["host1"]["__source_file"])

    def test_cpu_lists_read_and_write_as_novas_do(self):
        for text in ("3", "0-3,8, 10 - 11,", " 0-7,^2,^4-5\r\n", "^1,0-2", ""):
            cpus = hardware.parse_cpu_spec(text)
            self.assertEqual(cpus, cpusets.parse(text))
            self.assertEqual(
                hardware.format_cpu_spec(cpus), cpusets.format(cpus)
            )
        for text in ("3-1", "a", "1-", "-1", "1 2"):
            self.assertRaises(exception.Invalid, hardware.parse_cpu_spec, text)
            self.assertRaises(ValueError, cpusets.parse, text)


class StockDriverTest(base.TestCase):
    def stock_driver(self, **kwargs):
        name = self.start_host(compute_driver=base.STOCK, **kwargs)
        return self.computes[name].driver

    def test_host_gives_the_connection_to_libvirt(self):
        connection = self.stock_driver()._host.get_connection()
        self.assertEqual("host1", connection.getHostname())

    def test_virtapi_leads_to_the_resource_tracker(self):
        tracker = self.stock_driver().virtapi._compute.rt
        self.assertIs(self.computes["host1"].manager.rt, tracker)
        # Admission wraps each of them.
        self.assertEqual(
            {
                "instance_claim": "context instance nodename",
                "live_migration_claim": "context instance nodename",
                "rebuild_claim": "context instance nodename",
                "resize_claim": "context instance flavor",
            },
            {
                name: " ".join(parameters(member).split()[:3])
                for name, member in vars(type(tracker)).items()
                if re.fullmatch("(?!_|abort_|drop_).*_claim", name)
            },
        )

    def test_host_tests_its_connection_under_one_lock(self):
        host = self.stock_driver()._host
        held = []
        # Nova's fixtures replace the public method, which calls this one.
        host._wrapped_conn = host.get_connection()
        host._wrapped_conn.getLibVersion = lambda: held.append(
            host._wrapped_conn_lock.locked()
        )
        host._get_connection()
        self.assertIn(True, held)

    def test_available_vcpus_are_the_shared_set(self):
        stock = self.stock_driver(shared="0-3,8", dedicated="4-7")
        self.assertEqual([0, 1, 2, 3, 8], sorted(stock._get_vcpu_available()))

    def test_vgpu_inventories_have_totals_by_device(self):
        kind = fakelibvirt.NVIDIA_11_VGPU_TYPE
        self.flags(enabled_mdev_types=[kind], group="devices")
        self.flags(device_spec=[], group="pci")
        devices = fakelibvirt.HostPCIDevicesInfo(
            num_pci=0, num_pfs=0, num_vfs=0, num_mdevcap=1
        )
        found = self.stock_driver(pci_info=devices)._get_gpu_inventories()
        self.assertEqual(
            {"pci_0000_81_00_0": 16},
            {name: each["total"] for name, each in found.items()},
        )


class PrivateNamesTest(testtools.TestCase):
    def private_names(self, text, classes):
        names = borrowed_names(ast.parse(text), classes)
        return set(filter(is_private, names)) - _STANDARD

    def test_source_uses_only_those_that_are_pinned(self):
        used = set()
        for name, text in sources.modules():
            # Neither imports Nova, whose options clash with Watcher's.
            if not name.startswith(
                ("nova_gpu_sharing.lab", "nova_gpu_sharing.relief")
            ):
                module = importlib.import_module(name)
                used |= self.private_names(text, vars(module))
        self.assertEqual(
            set(PRIVATE),
            used,
            "Pin each new one with a test, and list it in PRIVATE.",
        )

    def test_each_has_its_test(self):
        tests = {*vars(NovaInterfaceTest), *vars(StockDriverTest)}
        self.assertEqual(set(), set(PRIVATE.values()) - tests)

    def test_every_kind_of_use_is_found(self):
        text = textwrap.dedent(
            """
            from nova.virt.libvirt.driver import LibvirtDriver

            def helper(guest, entry):
                from nova._package import _function
                return guest._domain, entry["__key"], getattr(guest, "_uuid")

            class Driver(LibvirtDriver):
                def _uri(self):
                    self._ours = self._also_ours(self._volume_api)
                    self._host = super()._get_pcpu_available(self._ours)

                def _also_ours(self, value):
                    return self.__class__
            """
        )
        classes = {}
        exec(text, classes)
        self.assertEqual(
            {"_package", "_function", "_domain", "__key", "_uuid"}
            | {"_uri", "_volume_api", "_host", "_get_pcpu_available"},
            self.private_names(text, classes),
        )


class NovaVersionTest(base.TestCase):
    def pretend(self, text):
        self.useFixture(
            fixtures.MockPatchObject(version, "version_string", lambda: text)
        )

    def test_older_nova_is_refused(self):
        self.pretend("31.1.0")
        self.assertRaisesRegex(
            exception.InternalError,
            "supports Nova 32 to 34, and this is 31.1.0. Upgrade Nova",
            self.start_host,
        )

    def test_newer_nova_gets_a_warning(self):
        self.pretend("35.0.0.0rc1")
        self.start_host()
        self.assertIn("upgrade nova-gpu-sharing", self.stdlog.logger.output)
        server = self.boot(base.LATENCY)
        self.step()
        self.assertBoosted(server)
