# SPDX-License-Identifier: Apache-2.0
"""Time the planner on synthetic hosts: python -m benchmarks.planner.run"""

import dataclasses
import random
import statistics
import time

from nova_gpu_sharing import planning
from nova_gpu_sharing import specs

SIZES = ((62, 64), (125, 128), (250, 256), (500, 512), (1000, 1024))
MIXES = (("a quarter latency", 0.25), ("all latency", 1.0))
REPEATS = 15
NODES = 4


def build(
    instances: int, cpus: int, latency_part: float, seed: int
) -> tuple[planning.Host, list[planning.Tenant]]:
    """1 to 8 vCPUs each, with guarantees up to half of the host."""
    rng = random.Random(seed)
    host = planning.Host(
        tuple(
            planning.Cpu(cpu, cpu * NODES // cpus, cpu // 2)
            for cpu in range(cpus)
        )
    )
    offer = 500 * cpus
    tenants = []
    for number in range(instances):
        vcpus = rng.choice((1, 2, 4, 8))
        guarantee = min(offer, vcpus * rng.choice((0, 0, 100, 250, 500)))
        offer -= guarantee
        is_latency = rng.random() < latency_part
        cpu_class = specs.Class.LATENCY if is_latency else specs.Class.STANDARD
        tenants.append(
            planning.Tenant(
                f"{rng.random()}-{number}",
                tuple(planning.Vcpu(index) for index in range(vcpus)),
                specs.Sharing(cpu_class, guarantee),
                gpu_nodes=(rng.randrange(NODES),) if is_latency else (),
            )
        )
    return host, tenants


def running(
    host: planning.Host, tenants: list[planning.Tenant]
) -> list[planning.Tenant]:
    """All but the last, which is just starting, have their pins."""
    plan = planning.plan(host, tenants[:-1])
    return [
        dataclasses.replace(
            tenant,
            vcpus=tuple(
                planning.Vcpu(index, cpu=min(pin) if len(pin) == 1 else None)
                for index, pin in plan[tenant.uuid].pins.items()
            ),
        )
        for tenant in tenants[:-1]
    ] + tenants[-1:]


def milliseconds(host: planning.Host, tenants: list[planning.Tenant]) -> float:
    start = time.process_time()
    planning.plan(host, tenants)
    return 1000 * (time.process_time() - start)


def main() -> None:
    print("Median (worst) CPU milliseconds over", REPEATS, "seeds")
    print(f"{'mix':18} instances  CPUs {'one boot':>14} {'adopt all':>14}")
    for name, latency_part in MIXES:
        for instances, cpus in SIZES:
            boots, adoptions = [], []
            for seed in range(REPEATS):
                host, tenants = build(instances, cpus, latency_part, seed)
                boots.append(milliseconds(host, running(host, tenants)))
                adoptions.append(milliseconds(host, tenants))
            cells = (
                f"{statistics.median(times):.1f} ({max(times):.1f})".rjust(14)
                for times in (boots, adoptions)
            )
            print(f"{name:18} {instances:9} {cpus:5}", *cells)


if __name__ == "__main__":
    main()
