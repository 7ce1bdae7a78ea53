# SPDX-License-Identifier: Apache-2.0
"""Score hosts by their ability to take a request, and draw one."""

from collections.abc import Sequence
import random

from nova_gpu_sharing.scheduler import outlook

#: An ability is 1 minus this weighted sum.
USE, RELATIVE, NODE, NETWORK = 0.5, 0.1, 0.2, 0.2

#: Under these, a host is low in CPU, and in memory or network.
LOW_CPU, LOW_OTHER = 0.7, 0.5
#: The cost of being low in two resources or more.
LOW = 0.1

#: An ability falls evenly, but trouble comes near the top: the cost of a
#: resource also rises with the square of its use above the knee.
KNEE = 0.6
STEEPNESS = 3.0

#: Hosts that cost at most this much more than the best are good.
GOOD_MARGIN = 0.05


def rate(
    outlooks: Sequence[outlook.Outlook], mix: Sequence[float]
) -> list[tuple[float, bool]]:
    """Each host's ability for this mix, and whether it is low in two."""
    # A load is relative to that of the busiest host.
    per_cpu, per_memory, per_network = (
        USE + RELATIVE / max(max(uses), 0.01)
        for uses, _ in zip(zip(*outlooks, strict=True), mix, strict=False)
    )
    cpu_part, memory_part, network_part = mix
    rated = []
    for cpu, memory, network, node, _ in outlooks:
        base = 1 - NODE * node - NETWORK * network
        cpu = base - per_cpu * cpu
        memory = base - per_memory * memory
        network = base - per_network * network
        rated.append(
            (
                cpu_part * cpu + memory_part * memory + network_part * network,
                (memory < LOW_OTHER or network < LOW_OTHER)
                if cpu < LOW_CPU
                else (memory < LOW_OTHER and network < LOW_OTHER),
            )
        )
    return rated


def costs(
    outlooks: Sequence[outlook.Outlook], mix: Sequence[float]
) -> list[float]:
    """What it costs to put the request on each host; less is better."""
    result = []
    for (cpu, _, network, _, harm), (ability, is_low) in zip(
        outlooks, rate(outlooks, mix), strict=True
    ):
        cost = 1 - ability + harm
        if is_low:
            cost += LOW
        over = (cpu if cpu > network else network) - KNEE
        if over > 0:
            cost += STEEPNESS * over * over
        result.append(cost)
    return result


def good(costs: Sequence[float]) -> list[int]:
    limit = min(costs) + GOOD_MARGIN
    return [index for index, cost in enumerate(costs) if cost <= limit]


def draw(
    indexes: Sequence[int],
    costs: Sequence[float],
    is_demanding: bool,
    rng: random.Random,
) -> int:
    """Of three at random, the best; or the middle for a light request.

    Requests that see the same reports then go different ways, and light ones
    leave the best hosts to those that need them.
    """
    drawn = rng.sample(indexes, min(len(indexes), 3))
    drawn.sort(key=costs.__getitem__)
    return drawn[0 if is_demanding or len(drawn) < 3 else 1]
