# SPDX-License-Identifier: Apache-2.0
"""Prefer hosts by their measured load and by where their devices sit."""

from collections.abc import Sequence
import random
from typing import Any

import nova.conf
from nova.scheduler import weights
from oslo_log import log as logging

from nova_gpu_sharing import conf
from nova_gpu_sharing.scheduler import ability
from nova_gpu_sharing.scheduler import demand as demands
from nova_gpu_sharing.scheduler import outlook
from nova_gpu_sharing.scheduler import reports

CONF = nova.conf.CONF
conf.register_opts(CONF)
LOG = logging.getLogger(__name__)

#: The drawn host weighs 1 and the rest at most this, so that Nova's other
#: weighers do not herd a burst onto their own favourite.
_RUNNER_UP = 0.5
#: A host that costs this much more than the best weighs half as much.
_HALF_COST = 0.25
#: The most that a host scores, multiplier included, for a member of a soft
#: server group. The group's own weigher gives up to 1, and must prevail.
_BESIDE_SOFT_GROUP = 0.25
_SOFT_POLICIES = ("soft-affinity", "soft-anti-affinity")


class GpuSharingWeigher(weights.BaseHostWeigher):  # type: ignore[misc]
    """Keeps nothing between requests, so threads and workers share it."""

    minval = 0.0
    maxval = 1.0

    def __init__(self) -> None:
        # Nova asks for each host, and reading an option is slow.
        self._multiplier: float = CONF.gpu_sharing.weight_multiplier
        # It has no state that forked workers could have in common.
        self.rng: random.Random = random.SystemRandom()

    def weight_multiplier(self, host_state: Any) -> float:
        return self._multiplier

    def weigh_objects(self, weighed: Sequence[Any], spec: Any) -> list[float]:
        return self._weigh([entry.obj for entry in weighed], spec)

    def _weigh_object(self, host_state: Any, spec: Any) -> float:
        return self._weigh([host_state], spec)[0]

    def _weigh(self, hosts: Sequence[Any], spec: Any) -> list[float]:
        try:
            if self._multiplier and (result := self._by_load(hosts, spec)):
                return result
        except Exception:
            LOG.exception("Leaving this request to the other weighers.")
        return [0.0] * len(hosts)

    def _by_load(self, hosts: Sequence[Any], spec: Any) -> list[float] | None:
        found = reports.read(hosts, CONF.gpu_sharing.summary_max_age)
        if not any(found):
            return None
        demand = demands.of(spec)
        costs = ability.costs(
            outlook.project(hosts, found, demand), demand.mix
        )

        group = spec.instance_group
        is_soft = group is not None and group.policy in _SOFT_POLICIES
        top = _RUNNER_UP
        if is_soft:
            top = min(top, _BESIDE_SOFT_GROUP / self._multiplier)
        scale, shift = top * _HALF_COST, _HALF_COST - min(costs)
        result = [scale / (cost + shift) for cost in costs]
        if not is_soft:
            good = ability.good(costs)
            drawn = ability.draw(good, costs, demand.is_demanding, self.rng)
            result[drawn] = 1.0
        return result
