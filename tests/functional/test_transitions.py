# SPDX-License-Identifier: Apache-2.0
"""An instance's tuning while its QEMU starts, and while it ends."""

import copy

import ddt
import fixtures
from nova import context
from nova import objects
from nova.compute import power_state
from nova.tests.functional.api import client

from nova_gpu_sharing.virt.libvirt import domain as domains
from tests.functional import base
from tests.functional import fake_host
from tests.functional.base import LATENCY


class TransitionTestCase(base.TestCase):
    def setUp(self):
        super().setUp()
        self.flags(shutdown_timeout=0)
        self.start_host(shared="0-1")
        self.boot()

    def start(self, specs):
        self.server = self.boot(specs)
        self.settle()

    def act(self, action, state, body=None):
        self.api.post_server_action(self.server["id"], {action: body})
        self._wait_for_server_parameter(
            self.server, {"status": state, "OS-EXT-STS:task_state": None}
        )


class StartTest(TransitionTestCase):
    specs = LATENCY

    def setUp(self):
        super().setUp()
        self.start(self.specs)

    def assertStartedUnboosted(self):
        self.assertEqual(100, self.domain(self.server).first_weight)
        self.settle()
        self.assertBoosted(self.server, 1000)

    def test_boot_and_hard_reboot(self):
        self.assertStartedUnboosted()
        self.act("reboot", "ACTIVE", {"type": "HARD"})
        self.assertStartedUnboosted()

    def test_soft_reboot_of_a_domain_that_was_defined_boosted(self):
        domain = self.domain(self.server)
        domain.stored = copy.deepcopy(domain.live)
        self.act("reboot", "ACTIVE", {"type": "SOFT"})
        self.assertStartedUnboosted()

    def test_resume(self):
        self.act("suspend", "SUSPENDED")
        self.act("resume", "ACTIVE")
        self.assertStartedUnboosted()

    def test_rescue_and_unrescue(self):
        self.instance_directory(self.server)
        self.act("rescue", "RESCUE", {})
        self.assertStartedUnboosted()
        self.act("unrescue", "ACTIVE")
        self.assertStartedUnboosted()

    def test_cold_snapshot(self):
        driver = self.computes["host1"].driver
        admin = context.get_admin_context()
        instance = objects.Instance.get_by_uuid(admin, self.server["id"])
        guest = driver._host.get_guest(instance)
        guest.save_memory_state()
        driver._resume_guest_after_snapshot(
            admin, False, power_state.RUNNING, instance, guest
        )
        self.assertStartedUnboosted()


class IdleStartTest(StartTest):
    """On a full host, QEMU would hardly start with the idle class's weight."""

    specs = base.IDLE

    def assertStartedUnboosted(self):
        self.assertEqual(100, self.domain(self.server).first_weight)
        self.settle()
        self.assertTrue(self.kernel.is_idle(self.domain(self.server)))

    def test_it_is_saved_with_a_standard_share_that_guarantees_allow_for(self):
        guaranteed = self.boot({base.GUARANTEE: 1000})
        self.settle()
        domain, before = self.domain(self.server), self.cputune(guaranteed)
        seen = []

        def save(*args, real=domain.managedSave):
            self.step()
            weights = [
                self.cputune(s).weight for s in (self.server, guaranteed)
            ]
            seen.append((self.kernel.is_idle(domain), *weights))
            real(*args)

        self.useFixture(fixtures.MockPatchObject(domain, "managedSave", save))
        self.act("suspend", "SUSPENDED")
        ((is_idle, weight, guaranteed_weight),) = seen
        self.assertEqual((False, 100), (is_idle, weight))
        self.assertGreater(guaranteed_weight, before.weight)


@ddt.ddt
class EndTest(TransitionTestCase):
    def at_destroy(self, action):
        self.useFixture(
            fixtures.MockPatchObject(
                self.domain(self.server), "destroy", action
            )
        )

    @ddt.data(
        (base.IDLE, None),
        ({**LATENCY, "gpu_sharing:cpu_limit": 20}, None),
        ({"gpu_sharing:cpu_limit": 1}, None),
        ({**LATENCY, "quota:cpu_quota": 50_000}, 500),
    )
    @ddt.unpack
    def test_it_ends_with_a_standard_share(self, specs, own_millicores):
        self.start(specs)
        domain = self.domain(self.server)
        seen = []

        def destroy(real=domain.destroy):
            # The loop goes on meanwhile, and may audit it.
            self.computes["host1"].driver._controller._cache.expire(
                domain.UUIDString()
            )
            self.step()
            now = domains.from_element(domain.live).cputune
            limit = now.vcpu_quota and now.vcpu_quota.millicores
            seen.append(
                (
                    now.weight,
                    now.domain_quota,
                    limit,
                    self.kernel.is_idle(domain),
                )
            )
            real()

        self.at_destroy(destroy)
        self.act("os-stop", "SHUTOFF")
        self.assertEqual([(100, None, own_millicores, False)], seen)

    def test_one_that_survives_is_tuned_again(self):
        def refuse():
            raise fake_host.error("Failed to terminate process")

        self.start({**LATENCY, "gpu_sharing:cpu_limit": 20})
        self.at_destroy(refuse)
        self.assertRaises(
            client.OpenStackApiException, self.act, "os-stop", "ACTIVE"
        )
        self.assertIsNone(self.cputune(self.server).vcpu_quota)
        self.settle()
        self.assertBoosted(self.server, 400)

    def test_refused_change_does_not_stop_the_destroy(self):
        def refuse():
            raise fake_host.error("Invalid argument")

        self.start(LATENCY)
        self.domain(self.server).before_write = refuse
        self.act("os-stop", "SHUTOFF")
