# SPDX-License-Identifier: Apache-2.0
"""Replay the simulated cloud with a Watcher strategy auditing it.

Usage: python -m benchmarks.scheduler.rebalancing [--tune] [--seeds N ...]
"""

import argparse
import dataclasses
import functools
import json
import statistics
import subprocess
import sys
import uuid
import warnings

from benchmarks.scheduler import cloud
from benchmarks.scheduler import nova_objects
from benchmarks.scheduler import policies
from benchmarks.scheduler import replay
from benchmarks.scheduler import streams
from nova_gpu_sharing import offers
from nova_gpu_sharing import specs
from nova_gpu_sharing.cloud import hosts as cloud_hosts
from nova_gpu_sharing.cloud import needs
from nova_gpu_sharing.relief import model
from nova_gpu_sharing.relief import planner

AUDIT_S = 300
_SETTINGS = model.Settings()


def _uuid(thing):
    return str(uuid.UUID(int=id(thing)))


def _cpus(instance, at_s):
    """What a query over the last period would say."""
    swing = instance.swing(at_s - _SETTINGS.period / 2)
    return min(instance.mean_cpus * swing, instance.flavor.vcpus)


@dataclasses.dataclass(frozen=True)
class Relief:
    """gpu_sharing_relief's planner."""

    overload_percent: float = _SETTINGS.overload_percent
    target_percent: float = _SETTINGS.target_percent

    def moves(self, hosts, at_s, moved_at_s):
        settings = model.Settings(**dataclasses.asdict(self))
        sites = [self._site(host, at_s, moved_at_s) for host in hosts]
        return [
            (m.uuid, m.destination) for m in planner.plan(sites, settings)[0]
        ]

    def _site(self, host, at_s, moved_at_s):
        hardware = host.hardware
        load, _ = host.demand(at_s - _SETTINGS.period / 2, host.running)
        tenants = []
        for each in host.running:
            flavor = each.flavor
            resources = {"VCPU": flavor.vcpus, "MEMORY_MB": flavor.ram_gb}
            cpu_class = specs.Class("latency" if flavor.gpus else "standard")
            since_s = at_s - moved_at_s.get(each, -_SETTINGS.cooldown)
            tenants.append(
                model.Tenant(
                    _uuid(each),
                    needs.Needs(resources, specs.Sharing(cpu_class)),
                    1000 * _cpus(each, at_s),
                    # As in the host's summary.
                    wait=max(load - 1, 0) / 10,
                    is_movable=not flavor.gpus
                    and since_s >= _SETTINGS.cooldown,
                )
            )
        left = {
            "VCPU": host.vcpus,
            "MEMORY_MB": host.ram_gb,
            specs.RESOURCE_CLASS: 0,
            offers.FREE_GPUS_CLASS: host.gpus,
        }
        own = {name: cloud_hosts.Amount(int(n)) for name, n in left.items()}
        seen = cloud_hosts.Host(
            host.name, host.name, "up", own, traits=frozenset([specs.TRAIT])
        )
        return model.Site(
            seen, hardware.cpus, "", tenants, 1000 * host.own_cpus
        )


@dataclasses.dataclass(frozen=True)
class WorkloadBalance:
    """Watcher's own strategy, told to leave GPU instances alone."""

    threshold: float

    def moves(self, hosts, at_s, moved_at_s):
        question = {
            "hosts": list(map(self._describe, hosts)),
            "cpu_percent": {
                _uuid(each): 100 * _cpus(each, at_s) / each.flavor.vcpus
                for host in hosts
                for each in host.running
            },
            "threshold": self.threshold,
        }
        print(json.dumps(question), file=_peer().stdin, flush=True)
        return json.loads(_peer().stdout.readline())

    def _describe(self, host):
        node = {
            "uuid": _uuid(host),
            "hostname": host.name,
            "vcpus": host.hardware.cpus,
            "vcpu_ratio": nova_objects.CPU_RATIO,
            "memory": host.hardware.ram_gb,
        }
        instances = [
            {
                "uuid": _uuid(each),
                "vcpus": each.flavor.vcpus,
                "memory": each.flavor.ram_gb,
                "watcher_exclude": bool(each.flavor.gpus),
            }
            for each in host.running
        ]
        return {"node": node, "instances": instances}


@functools.cache
def _peer():
    """It ends when this process does, and its input with it."""
    module = "benchmarks.scheduler.workload_balance"
    return subprocess.Popen(
        [sys.executable, "-Wignore", "-m", module],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
    )


class AuditedCloud(cloud.Cloud):
    """A migration takes no time, and one that placement would refuse fails."""

    def __init__(self, stream, strategy, seed):
        super().__init__(stream, policies.OURS, seed)
        self.migrations = self.short_of_cpu = 0
        self._moved_at_s = {}
        for at_s in range(streams.WARM_UP_S, streams.END_S, AUDIT_S):
            if strategy:
                self._at(at_s, self._audit, strategy)

    def _score(self):
        super()._score()
        for host in self._hosts.values():
            self.short_of_cpu += host.demand(self._now_s, host.running)[0] > 1

    def _audit(self, strategy):
        hosts = list(self._hosts.values())
        known = {_uuid(each): each for h in hosts for each in h.running}
        for name, to in strategy.moves(hosts, self._now_s, self._moved_at_s):
            self.migrations += 1
            self._moved_at_s[known[name]] = self._now_s
            if self._hosts[to].fits(known[name].flavor):
                self.migrate(known[name], self._hosts[to])


def outcome(strategy, scenario, seeds):
    rows = []
    for seed in seeds:
        audited = AuditedCloud(streams.stream(scenario, seed), strategy, seed)
        result = audited.run()
        minutes = result.overloaded, audited.short_of_cpu, result.stranded
        rows.append((*minutes, audited.migrations))
    return [statistics.fmean(column) for column in zip(*rows, strict=True)]


#: What --tune tries.
GRID = (
    *(WorkloadBalance(threshold) for threshold in (75, 85, 95)),
    *(Relief(*pair) for pair in ((85, 75), (90, 80), (95, 80))),
)
#: No audit; the peer at its least overload, and at its fewest migrations; ours
#: as it comes.
JUDGED = (
    None,
    WorkloadBalance(75),
    WorkloadBalance(95),
    Relief(),
)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--tune", action="store_true")
    parser.add_argument("--seeds", type=int, nargs="+")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    usual = replay.TUNING_SEEDS if arguments.tune else replay.JUDGED_SEEDS
    seeds = arguments.seeds or usual
    print("Simulated. Means over seeds", *seeds)
    print("Minutes overloaded / short of CPU / stranded / migrations, for")
    print(*streams.SCENARIOS, sep=", ")
    for strategy in GRID if arguments.tune else JUDGED:
        cells = (
            " / ".join(f"{v:.1f}" for v in outcome(strategy, scenario, seeds))
            for scenario in streams.SCENARIOS
        )
        print(strategy, *cells, sep="\n  ", flush=True)


if __name__ == "__main__":
    main()
