# SPDX-License-Identifier: Apache-2.0
"""An operator's week and everyday changes, by the manual's commands."""

import dataclasses
import functools
import json
import logging
import time

from nova_gpu_sharing.lab import cloud
from nova_gpu_sharing.lab import errors
from nova_gpu_sharing.lab import image
from nova_gpu_sharing.lab import layout
from nova_gpu_sharing.lab import server
from nova_gpu_sharing.lab import settings
from nova_gpu_sharing.lab import workload
from tests.lab import base
from tests.lab.slow import manual

OFFER = 900
PERIOD_S = 12
_KEYSTONE = {
    **{k: v for k, v in settings.CREDENTIALS.items() if "project" not in k},
    "system_scope": "all",
    "endpoint_service_type": "compute",
    "endpoint_region_name": settings.REGION,
}
SPEC = layout.LabSpec(
    (
        layout.HostSpec("first", stock=True, cpu_shared_set=f"{base.HIGH}"),
        layout.HostSpec("second", cpu_shared_set=f"{base.LOW}"),
    ),
    watcher=True,
    settings={
        "gpu_sharing": {"guarantee_fraction": str(OFFER / 1000)},
        "quota": {
            "driver": "nova.quota.UnifiedLimitsDriver",
            "unified_limits_resource_list": "",
        },
        "oslo_limit": _KEYSTONE,
    },
)


@functools.cache
def operators_lab():
    logging.basicConfig(format="%(message)s")
    cloud.LOG.setLevel(logging.INFO)
    return base.start("week", SPEC)


class OperatorTest(base.TestCase):
    settle_s = 120

    def start_lab(self):
        return operators_lab()

    def rows(self, command):
        return json.loads(self.lab.openstack(*command.split(), "-f", "json"))

    def hosts(self, options=""):
        rows = self.rows(f"gpu sharing host list {options}")
        return {row["Host"]: row for row in rows}

    def use_driver(self, stock):
        host = self.lab.hosts["first"]
        if host.spec.stock != stock:
            host.configure(dataclasses.replace(host.spec, stock=stock))
            self.lab.restart_compute(host.name)

    def step_us(self, console, job):
        return workload.Steps.parse(console.run(job.command(3))).mean_us

    # The names put the week first, while the host is still a stock one.
    def test_a_week(self):
        lab, first = self.lab, self.lab.hosts["first"]
        lab.create_flavor("neighbour", {"gpu_sharing:cpu_limit": "35"})

        # Monday: survey a stock host.
        console = self.boot("standard", "first").console()
        self.addCleanup(console.close)
        light = workload.Job(kernel_us=5000, cpu_us=100)
        with workload.running([console], light.command(1000)):
            text = first.command("advise", "--duration=5", "-f=json")
        lab.progress(text)
        (advice,) = json.loads(text)
        advised = advice["Advised"]
        self.assertTrue(advice["Mean"] < advised <= 1000, advice)
        self.assertEqual("stock", self.hosts()["first"]["State"])
        server.delete([server.Server(lab, advice["ID"])])

        # Tuesday: enable the driver, make the flavor, and limit the project.
        self.use_driver(stock=False)
        advised = min(advised, OFFER // 2)  # a busy machine inflates it
        lab.openstack(
            *("flavor", "create", "--id=advised", "--ram=256", "--disk=1"),
            *("--property", f"{base.CLASS}=latency"),
            *("--property", f"{base.GUARANTEE}={advised}", "advised"),
        )
        lab.create_flavor("rest", {base.GUARANTEE: str(OFFER - advised)})
        limits = manual.sections("quotas")["Limit a project's guarantees"]
        manual.follow(lab, limits, DEFAULT=0, PROJECT="admin", LIMIT=OFFER)
        self.addCleanup(self.remove_limits)

        # Wednesday: fill the host, up to that limit, and see it in the list.
        job = self.boot("advised", "first", wait=False)
        filler = self.bystander("rest", "first")
        with self.assertRaisesRegex(Exception, "CUSTOM_GUARANTEED_MILLICORES"):
            self.boot("advised", "second")
        hosts = self.hosts("--flavor advised")
        self.assertEqual(
            [
                ["enforcing", OFFER, 0, 0, "guarantee"],
                ["enforcing", 0, OFFER, OFFER // advised, "guarantee"],
            ],
            [
                [
                    row[c]
                    for c in ("State", "Sold", "Left", "Fits", "Limited by")
                ]
                for row in hosts.values()
            ],
        )
        listed = self.rows("gpu sharing server list --project admin")
        self.assertEqual(
            {"advised": advised, "rest": OFFER - advised},
            {row["Name"]: row["Guarantee"] for row in listed},
        )
        server.delete([filler])

        # Thursday: the job outgrows its guarantee, and neighbours arrive.
        neighbours = [self.boot("neighbour", "first", False) for _ in range(2)]
        consoles = [each.wait_for().console() for each in (job, *neighbours)]
        for each in consoles:
            self.addCleanup(each.close)
        heavy = workload.Job(kernel_us=500, cpu_us=1000)
        alone_us = self.step_us(consoles[0], heavy)
        for each in consoles[1:]:
            each.run(f"setsid sh -c '{workload.BUSY}' >/dev/null 2>&1 &")
        with workload.running(consoles[:1], heavy.command(1000)):
            time.sleep(PERIOD_S)
            # Friday: Watcher moves them, and only them.
            self.assertEqual(
                {(each.uuid, "first", "second") for each in neighbours},
                self.audit(),
            )
        crowded_us = self.step_us(consoles[0], heavy)
        manual.follow(
            lab,
            manual.sections("rebalancing")["Carry out the plan"],
            PLAN=self.plan,
        )
        self.assert_eventually(
            "SUCCEEDED",
            lambda: self.rows(f"optimize actionplan show {self.plan}")[
                "State"
            ],
        )
        self.assertEqual(
            ["first", "second", "second"],
            [each.wait_for().host.name for each in (job, *neighbours)],
        )
        self.assert_enforced()
        self.assertEqual(set(), self.audit())
        lab.progress(
            f"Mean step in us: {alone_us} alone, {crowded_us} crowded, "
            f"{self.step_us(consoles[0], heavy)} relieved"
        )

    def audit(self):
        """The migrations that it plans."""
        name = f"audit-{time.monotonic_ns()}"
        create, *_ = manual.sections("rebalancing")["Run an audit"]
        create = create[0], f"{create[1]} --parameter period={PERIOD_S}"
        manual.follow(self.lab, [create], AUDIT=name)

        def state():
            audit = self.rows(f"optimize audit show {name}")
            if audit["State"] == "FAILED":
                log = self.lab.controller.box.log("watcher-decision-engine")
                raise errors.LabError(log.read_text()[-4000:])
            self.audit_uuid = audit["UUID"]
            return audit["State"]

        self.assert_eventually("SUCCEEDED", state)
        (plan,) = self.rows(
            f"optimize actionplan list --audit {self.audit_uuid}"
        )
        self.plan = plan["UUID"]
        actions = self.rows(
            f"optimize action list --detail --action-plan {self.plan}"
        )
        keys = "resource_id", "source_node", "destination_node"
        return {tuple(a["Parameters"][k] for k in keys) for a in actions}

    def remove_limits(self):
        keystone = self.lab.api.identity
        for limit in keystone.limits():
            keystone.delete_limit(limit)
        for limit in keystone.registered_limits():
            keystone.delete_registered_limit(limit)

    def test_everyday_changes(self):
        self.use_driver(stock=False)
        guest = server.Server.create(
            self.lab, "old", "standard", image.BLANK, host="first"
        ).wait_for()
        sections = manual.sections("day-2")
        values = {"SERVER": "old", "TIME": 1, "ADVISED": 200, "REVISED": 300}
        values.update(VCPUS=1, RAM=256, DISK=1, HEADROOM=400)
        providers = self.lab.api.placement.resource_providers()
        uuids = {each.name: each.id for each in providers}

        def follow(title, host=None):
            host = host or guest.wait_for().host.name
            where = {"HOST": host, "PROVIDER": uuids[host]}
            commands = sections.pop(title)
            return manual.follow(self.lab, commands, **values, **where)

        follow("Roll out to existing instances")
        self.assertEqual("shared.v1", guest.wait_for().show().flavor.name)
        *_, table = follow("Change a guarantee")
        self.assertRegex(table, r"shared\.v2 .* latency +\| +300 ")
        self.assert_enforced()

        source = guest.wait_for().host.name
        follow("Keep headroom for a failover")
        self.lab.restart_compute(source)
        self.assertEqual(OFFER - 400, self.hosts()[source]["Offer"])
        follow("Lift the reserve")

        _, servers, fits, *_ = follow("Drain a host")
        self.assertIn(guest.uuid, servers)
        self.assertRegex(fits, rf"{source} .* service disabled")
        self.assertNotEqual(source, guest.wait_for().host.name)

        *_, table = follow("Upgrade", source)
        self.assertRegex(table, rf"{source} +\| enforcing \| up +\| +{OFFER} ")
        self.assertEqual({}, sections, "Run every section of the page.")
