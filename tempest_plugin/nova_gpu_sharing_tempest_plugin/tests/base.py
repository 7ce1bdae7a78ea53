# SPDX-License-Identifier: Apache-2.0
import base64
import contextlib
import re
import time

from tempest import config
from tempest.api.compute import base
from tempest.common import waiters
from tempest.lib.common.utils import test_utils
import testtools

from nova_gpu_sharing_tempest_plugin import hypervisor

CONF = config.CONF

TRAIT = "CUSTOM_GPU_SHARING"
MILLICORES = "CUSTOM_GUARANTEED_MILLICORES"
CLASS = "gpu_sharing:class"
GUARANTEE = f"resources:{MILLICORES}"
LIMIT = "gpu_sharing:cpu_limit"
SYNC = "gpu_sharing:sync"

#: Small, so that tests can run side by side on a small host.
GUARANTEE_MILLICORES = 100
LATENCY = {CLASS: "latency", GUARANTEE: str(GUARANTEE_MILLICORES)}
#: How ``hybrid-sync status`` begins its line. The kernel has policies too.
POLICY_LINE = r"policy: \S+ \("


def _needs(option, what):
    return testtools.skipUnless(
        CONF.gpu_sharing[option],
        f"It needs {what}: set [gpu_sharing] {option}.",
    )


needs_host = _needs("host_command", "a shell on the compute hosts")
needs_image = _needs("image_ref", "an image with hybrid-sync")
needs_gpu = _needs("gpu_alias", "a GPU")


class GpuSharingTest(base.BaseV2ComputeAdminTest):
    # The first at which Nova validates extra specs.
    min_microversion = "2.86"
    # The first at which providers can be listed by the traits they lack.
    placement_min_microversion = "1.22"

    @classmethod
    def skip_checks(cls):
        super().skip_checks()
        if not CONF.service_available.nova_gpu_sharing:
            raise cls.skipException(
                "[service_available] nova_gpu_sharing is not set."
            )

    @classmethod
    def setup_clients(cls):
        super().setup_clients()
        # Only an administrator may choose a server's host.
        cls.servers_client = cls.admin_servers_client
        cls.providers_client = cls.os_admin.resource_providers_client

    def providers(self):
        """The compute nodes that run the driver and take new servers."""
        providers = self.providers_client.list_resource_providers(
            required=f"{TRAIT},!COMPUTE_STATUS_DISABLED"
        )["resource_providers"]
        self.assertNotEmpty(providers, f"No host reports {TRAIT}.")
        return providers

    def guarantees(self, server):
        """What placement has granted a server, by the name of the node."""
        allocations = self.os_admin.placement_client.list_allocations(
            server["id"]
        )["allocations"]
        names = {p["uuid"]: p["name"] for p in self.providers()}
        return {
            names[uuid]: allocation["resources"][MILLICORES]
            for uuid, allocation in allocations.items()
            if MILLICORES in allocation["resources"]
        }

    def flavor(self, extra_specs, vcpus=1, like=None):
        model = self.admin_flavors_client.show_flavor(like or self.flavor_ref)
        size = {key: model["flavor"][key] for key in ("ram", "disk")}
        flavor_id = self.create_flavor(vcpus=vcpus, **size)["id"]
        if extra_specs:
            self.admin_flavors_client.set_flavor_extra_spec(
                flavor_id, **extra_specs
            )
        return flavor_id

    def request(self, flavor_id, **more):
        """Ask for a server, which this test's end will delete."""
        server = self.create_test_server(
            clients=self.os_admin,
            flavor=flavor_id,
            networks="none",
            config_drive=True,
            **more,
        )
        self.addCleanup(self.delete, server)
        return server

    def boot(self, extra_specs, vcpus=1, **more):
        return self.wait(self.request(self.flavor(extra_specs, vcpus), **more))

    def boot_guest(self, extra_specs, script):
        """Boot the image with hybrid-sync, and run a script in it."""
        flavor_id = self.flavor(extra_specs, like=CONF.gpu_sharing.flavor_ref)
        user_data = f"#!/bin/sh\n({script}) >/dev/console 2>&1\n"
        server = self.request(
            flavor_id,
            image_id=CONF.gpu_sharing.image_ref,
            user_data=base64.b64encode(user_data.encode()).decode(),
        )
        return self.wait(server)

    def refusal(self, extra_specs, **more):
        """The fault of a server that must fail to build."""
        server = self.request(self.flavor(extra_specs), **more)
        test_utils.call_until_true(
            lambda: self.show(server)["status"] != "BUILD",
            self.build_timeout,
            self.build_interval,
        )
        server = self.show(server)
        self.assertEqual("ERROR", server["status"])
        return server["fault"]["message"]

    def show(self, server):
        return self.servers_client.show_server(server["id"])["server"]

    def node(self, server):
        return self.show(server)["OS-EXT-SRV-ATTR:hypervisor_hostname"]

    def wait(self, server, status="ACTIVE"):
        waiters.wait_for_server_status(
            self.servers_client, server["id"], status
        )
        return server

    def delete(self, server):
        test_utils.call_and_ignore_notfound_exc(
            self.servers_client.delete_server, server["id"]
        )
        waiters.wait_for_server_termination(
            self.servers_client, server["id"], ignore_error=True
        )

    def domain(self, server):
        return hypervisor.Domain(
            CONF.gpu_sharing.host_command,
            self.get_host_for_server(server["id"]),
            server["id"],
        )

    def eventually(self, check):
        """Repeat some assertions until they hold. Errors end it at once."""
        deadline = time.monotonic() + self.build_timeout
        while time.monotonic() < deadline:
            with contextlib.suppress(AssertionError):
                return check()
            time.sleep(self.build_interval)
        return check()

    def wait_for_console(self, server, pattern):
        """Wait for a whole line that matches, and return the line."""

        def lines():
            log = self.servers_client.get_console_output(server["id"])
            return re.findall(f"({pattern}.*?)\r*\n", log["output"])

        self.eventually(lambda: self.assertNotEmpty(lines(), pattern))
        return lines()[0]

    def assert_latency(self, server):
        """It comes to be pinned and to hold its guarantee, on one host."""
        domain = self.domain(server)

        def check():
            self.assertEqual(
                {self.node(server): GUARANTEE_MILLICORES},
                self.guarantees(server),
            )
            self.assertEqual({1}, {len(cpus) for cpus in domain.pins()})
            # It has no quota while it is unboosted.
            quota_millicores = domain.schedule().domain_millicores
            if quota_millicores is not None:
                self.assertGreaterEqual(quota_millicores, GUARANTEE_MILLICORES)

        self.eventually(check)
