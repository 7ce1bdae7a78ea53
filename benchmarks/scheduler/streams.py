# SPDX-License-Identifier: Apache-2.0
"""Seeded streams of arrivals and departures. No policy can change one."""

import dataclasses
import math
import random

from benchmarks.scheduler.nova_objects import Flavor
from benchmarks.scheduler.nova_objects import Hardware

#: The cloud fills from empty, and is then measured.
WARM_UP_S = 20 * 60
END_S = WARM_UP_S + 90 * 60
LIFETIME_S = 60 * 60

#: One rack. Half of the CPUs are in GPU hosts.
RACK = (
    *[Hardware(cpus=32, ram_gb=256, link_gbit=10)] * 3,
    *[Hardware(cpus=64, ram_gb=384)] * 2,
    *[Hardware(cpus=64, ram_gb=384, gpus=4)] * 2,
    Hardware(cpus=96, ram_gb=768, gpus=8, link_gbit=50),
)
RACKS = 5

#: Each flavor, and how many of it run in a rack on average. That comes to
#: about 60% of the CPU time, 70% of the RAM and 70% of the GPUs.
POPULATION = {
    Flavor(2, 4): 28,
    Flavor(4, 8): 28,
    Flavor(4, 16): 12,
    Flavor(8, 16): 22,
    Flavor(8, 32): 6,
    Flavor(16, 32): 7,
    Flavor(16, 64): 2,
    Flavor(8, 64, gpus=1): 5,
    Flavor(16, 128, gpus=2): 1.8,
    Flavor(32, 256, gpus=4): 0.6,
}
SMALLEST_GPU_FLAVOR = Flavor(8, 64, gpus=1)

SCENARIOS = ("steady", "burst", "hosts added", "one overloaded")


@dataclasses.dataclass(frozen=True)
class Instance:
    """The scheduler sees only its flavor."""

    flavor: Flavor
    arrives_s: float
    leaves_s: float
    mean_cpus: float
    mean_gbit: float
    touched_ram_gb: float
    period_s: float
    phase: float

    def swing(self, at_s: float) -> float:
        return 1 + 0.3 * math.sin(self.phase + math.tau * at_s / self.period_s)


@dataclasses.dataclass(frozen=True)
class Stream:
    #: Each host, and when it joins.
    hosts: list[tuple[Hardware, float]]
    instances: list[Instance]
    #: A host whose own processes take half of its CPUs, and from when.
    runaway: tuple[int, float] | None = None


def stream(scenario: str, seed: int) -> Stream:
    rng = random.Random(f"{scenario}/{seed}")
    hosts = [(hardware, 0.0) for hardware in RACK * RACKS]
    rng.shuffle(hosts)
    change_s = WARM_UP_S + 10 * 60
    racks = 0.9 * RACKS if scenario == "burst" else RACKS
    instances = _arrivals(rng, racks, WARM_UP_S, END_S)
    # As many as will have stayed are there when the measuring starts.
    instances += [
        dataclasses.replace(instance, arrives_s=rng.uniform(0, WARM_UP_S))
        for instance in _arrivals(rng, racks, 0, LIFETIME_S, WARM_UP_S)
    ]
    runaway = None
    if scenario == "burst":
        # Three times, a sixth as many again as are running, in 10 seconds.
        for at_s in range(change_s, END_S, 30 * 60):
            instances += [
                dataclasses.replace(i, arrives_s=at_s + rng.uniform(0, 10))
                for i in _arrivals(rng, racks, 0, LIFETIME_S / 6, at_s + 10)
            ]
    elif scenario == "hosts added":
        hosts += [(hardware, change_s) for hardware in RACK]
        instances += _arrivals(rng, 1.5, change_s, END_S)
    elif scenario == "one overloaded":
        runaway = rng.randrange(len(hosts)), change_s
    instances.sort(key=lambda instance: instance.arrives_s)
    return Stream(hosts, instances, runaway)


def _arrivals(rng, racks, start_s, end_s, lives_from_s=None):
    """A Poisson stream that keeps so many racks' population running."""
    flavors, counts = zip(*POPULATION.items(), strict=True)
    per_s = racks * sum(counts) / LIFETIME_S
    instances = []
    at_s = start_s
    while (at_s := at_s + rng.expovariate(per_s)) < end_s:
        (flavor,) = rng.choices(flavors, counts)
        # Most tenants are quiet and a few are busy. GPU jobs sleep.
        busy = rng.betavariate(*((5, 15) if flavor.gpus else (1.0, 1.4)))
        instances.append(
            Instance(
                flavor,
                at_s,
                (lives_from_s or at_s) + rng.expovariate(1 / LIFETIME_S),
                mean_cpus=flavor.vcpus * busy,
                mean_gbit=flavor.vcpus * min(rng.expovariate(1 / 0.06), 0.4),
                touched_ram_gb=flavor.ram_gb
                * (1 if flavor.gpus else rng.uniform(0.4, 1)),
                period_s=rng.uniform(10, 60) * 60,
                phase=rng.uniform(0, math.tau),
            )
        )
    return instances
