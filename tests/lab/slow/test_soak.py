# SPDX-License-Identifier: Apache-2.0
"""Random operations and kills, for OS_SOAK_MINUTES (30), from OS_SOAK_SEED.

Each round starts a few operations at once, and may kill something meanwhile.
Once the round has settled, no server may be stuck, no host may have drifted,
and none may be oversold unless its shared set has been shrunk.
"""

import collections
import contextlib
import dataclasses
import os
import random
import re
import signal
import time

from openstack import exceptions

from nova_gpu_sharing.lab import image
from nova_gpu_sharing.lab import layout
from nova_gpu_sharing.lab import server
from nova_gpu_sharing.lab import waiting
from tests.lab import base
from tests.lab import boot_sector
from tests.lab import oracle

BOTH = f"{base.LOW},{base.HIGH}"
SPEC = layout.LabSpec(
    (
        layout.HostSpec("one", cpu_shared_set=BOTH),
        layout.HostSpec("two", cpu_shared_set=BOTH),
        layout.HostSpec("three", cpu_shared_set=f"{base.HIGH}"),
    ),
    settings=base.SPEC.settings,
)
FLAVORS = (
    *("standard", "latency-1", "latency-2", "unguaranteed"),
    *("guaranteed", "limited", "idle", "weighted"),
)
MOST_SERVERS = 10
#: The lab's own services need the rest of two CPUs.
MOST_SPINNERS = 2
STUCK_S = 300

#: What may be done to a server of each status.
ACTIONS = {
    "ACTIVE": (
        *("delete", "reboot", "stop", "pause", "suspend", "shelve"),
        *("resize", "migrate", "live_migrate", "live_migrate"),
    ),
    "SHUTOFF": ("start", "start", "delete"),
    "PAUSED": ("unpause", "unpause", "delete"),
    "SUSPENDED": ("resume", "resume", "delete"),
    "SHELVED_OFFLOADED": ("unshelve",),
}
#: A kill comes only during these. Stock Nova itself leaves a server stuck if
#: nova-compute dies during any other.
SURVIVE_A_KILL = {"delete", "reboot", "stop", "start"}
#: The faults of a build that no host had room for.
REFUSED = "No valid host|Exceeded maximum number of retries"


class SoakTest(base.TestCase):
    settle_s = 120
    # Nova logs through our driver while libvirtd is down.
    expects_errors = True

    def start_lab(self):
        return base.start("soak", SPEC)

    def test_soak(self):
        seed = int(os.environ.get("OS_SOAK_SEED", "0"))
        minutes = float(os.environ.get("OS_SOAK_MINUTES", "30"))
        self.rng = random.Random(seed)
        self.done = collections.Counter()
        self.reconfigured = set()
        self.spinner = boot_sector.upload(self.lab, boot_sector.SPINNER)
        self.began_s = time.monotonic()
        while time.monotonic() < self.began_s + 60 * minutes:
            self.done["round"] += 1
            was_killed = self.play_round()
            self.settle(was_killed)
            self.assert_sound(self.rng.choice(list(self.lab.hosts.values())))

        for spec in SPEC.hosts:
            if self.lab.hosts[spec.name].spec != spec:
                self.reconfigure(self.lab.hosts[spec.name], spec)
        self.settle(was_killed=False)
        for host in self.lab.hosts.values():
            self.assert_sound(host)
        print(f"Seed {seed}: {dict(self.done.most_common())}", flush=True)

    def faults(self):
        records = self.records()
        return [
            fault
            for host in self.lab.hosts.values()
            for fault in oracle.faults(
                host, records, host.name in self.reconfigured
            )
        ]

    def note(self, what, *details):
        self.done[what] += 1
        seconds = time.monotonic() - self.began_s
        print(f"[{seconds:4.0f} s] {what}", *details, flush=True)

    def records(self):
        return sorted(self.compute.servers(), key=lambda record: record.name)

    def play_round(self):
        rng, records = self.rng, self.records()
        victim = rng.choice((None,) * 6 + ("nova-compute", "libvirtd", "qemu"))
        hosts = []
        for record in rng.sample(
            records, min(rng.randint(0, 3), len(records))
        ):
            actions = [
                action
                for action in ACTIONS[record.status]
                if not victim or action in SURVIVE_A_KILL
            ]
            if actions:
                self.act(rng.choice(actions), record)
                hosts.append(record.compute_host)
        room = MOST_SERVERS - len(records)
        for _ in range(min(rng.randint(0, 3), room)):
            hosts.append(self.create(records, wait_for_host=bool(victim)))

        names = sorted(filter(None, hosts)) or sorted(self.lab.hosts)
        host = self.lab.hosts[rng.choice(names)]
        if victim:
            time.sleep(rng.uniform(0, 1.5))
            self.kill(victim, host)
        elif rng.random() < 0.1:
            self.settle(was_killed=False)
            (usual,) = [spec for spec in SPEC.hosts if spec.name == host.name]
            cpus = rng.choice(
                (base.LOW, base.HIGH, *[usual.cpu_shared_set] * 2)
            )
            self.reconfigure(
                host, dataclasses.replace(usual, cpu_shared_set=str(cpus))
            )
        return bool(victim)

    def create(self, records, wait_for_host):
        spinners = sum(record.name.endswith("spins") for record in records)
        spins = spinners < MOST_SPINNERS and self.rng.random() < 0.3
        name = f"{self.done['create']:04}{'-spins' * spins}"
        flavor = self.rng.choice(FLAVORS)
        self.note("create", name, flavor)
        guest = server.Server.create(
            self.lab, name, flavor, self.spinner if spins else image.BLANK
        )
        records.append(guest.show())

        def is_placed():
            # Nova loses a build whose host dies before it has claimed it.
            record = guest.show()
            return record.status != "BUILD" or record.task_state == "spawning"

        if wait_for_host:
            waiting.until(is_placed, f"{name} to spawn", STUCK_S, 0.05)
        return guest.show().compute_host

    def act(self, action, record):
        self.note(action, record.name, "on", record.compute_host)
        arguments = {
            "reboot": {"reboot_type": "HARD"},
            "resize": {"flavor": self.rng.choice(FLAVORS)},
            "live_migrate": {"block_migration": "auto"},
        }.get(action, {})
        # Nova refuses a resize to the same flavor.
        with contextlib.suppress(exceptions.BadRequestException):
            getattr(self.compute, f"{action}_server")(record, **arguments)

    def kill(self, victim, host):
        self.note(f"kill {victim}", "on", host.name)
        if victim == "qemu":
            pids = sorted(domain.pid for domain in host.domains().values())
            with contextlib.suppress(IndexError, ProcessLookupError):
                os.kill(self.rng.choice(pids), signal.SIGKILL)
            return
        host.kill(victim)
        time.sleep(self.rng.uniform(0, 3))
        host.start(victim)
        host.wait_for_libvirtd()
        self.lab.wait_for_compute(host.name)

    def reconfigure(self, host, spec):
        self.note("reconfigure", host.name, spec.cpu_shared_set)
        self.reconfigured.add(host.name)
        host.configure(spec)
        self.lab.restart_compute(host.name)

    def settle(self, was_killed):
        """Wait for each server, and tidy up as an operator would."""
        deadline_s = time.monotonic() + STUCK_S
        while busy := [
            r for r in self.records() if self.needs_more(r, was_killed)
        ]:
            if time.monotonic() > deadline_s:
                stuck = [(r.name, r.status, r.task_state) for r in busy]
                self.fail(f"Stuck: {stuck}")
            time.sleep(0.5)
        if was_killed and self.mend_domains():
            self.settle(was_killed)

    def needs_more(self, record, was_killed):
        if record.task_state or record.status == "BUILD":
            return True
        if record.status == "VERIFY_RESIZE":
            # A confirmation sets no task, so this may be the second.
            with contextlib.suppress(
                exceptions.BadRequestException, exceptions.ConflictException
            ):
                if self.rng.random() < 0.5:
                    self.compute.confirm_server_resize(record)
                else:
                    self.compute.revert_server_resize(record)
        elif record.status == "ERROR":
            fault = (record.fault or {}).get("message", "")
            self.note("error", record.name, fault[:100])
            if not was_killed:
                self.assertRegex(fault, REFUSED)
            self.compute.delete_server(record)
        return record.status not in ACTIONS

    def mend_domains(self):
        """Nova itself takes many minutes to notice what a kill has left."""
        records, is_mended = self.records(), False
        for host in self.lab.hosts.values():
            due, found = oracle.running(host, records), host.domains()
            for uuid in found.keys() - due.keys():
                self.note("orphan", uuid, "on", host.name)
                host.virsh("destroy", uuid)
            for uuid in due.keys() - found.keys():
                # Nova may just have begun to stop it.
                with contextlib.suppress(exceptions.ConflictException):
                    self.act("reboot", due[uuid])
                is_mended = True
        return is_mended

    def assert_sound(self, host):
        """Every host by the oracle, and this one by its own commands too."""
        self.assert_enforced()
        guaranteed = collections.Counter()
        running = collections.Counter()
        for record in self.records():
            millicores = int(record.flavor.extra_specs.get(base.GUARANTEE, 0))
            guaranteed[record.compute_host] += millicores
            if record.status in oracle.RUNNING:
                running[record.compute_host] += millicores
        for spec in SPEC.hosts:
            self.assertLessEqual(guaranteed[spec.name], offer(spec), spec.name)

        def reported():
            figures = re.findall(
                r"(?m)^nova_gpu_sharing_(drift|oversold_cpus)\S* (\S+)",
                host.command("metrics"),
            )
            return {name: float(n) for name, n in figures if float(n)}

        excess = (running[host.name] - offer(host.spec)) / 1000
        self.assert_eventually(
            {"oversold_cpus": excess} if excess > 0 else {}, reported
        )
        self.done["seen oversold"] += excess > 0


def offer(spec):
    return 500 * len(oracle.cpus(spec.cpu_shared_set))
