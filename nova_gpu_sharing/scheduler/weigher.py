# SPDX-License-Identifier: Apache-2.0
"""Prefer hosts whose shared CPUs are less crowded."""

from typing import Any

import nova.conf
from nova.scheduler import weights

from nova_gpu_sharing import conf
from nova_gpu_sharing import summary

CONF = nova.conf.CONF
conf.register_opts(CONF)

#: Boosted vCPUs cancel each other, so they crowd a host more than others.
_LATENCY_COST = 4


class GpuSharingWeigher(weights.BaseHostWeigher):  # type: ignore[misc]
    minval = 0.0
    maxval = 1.0

    def weight_multiplier(self, host_state: Any) -> float:
        return float(CONF.gpu_sharing.weight_multiplier)

    def _weigh_object(self, host_state: Any, spec: Any) -> float:
        text = getattr(host_state, "stats", {}).get(summary.STATS_KEY)
        host = summary.loads(text) if text else None
        if host is None:
            cpus, vcpus = host_state.vcpus_total, host_state.vcpus_used
        else:
            cpus = host.shared_cpus
            vcpus = host.shared_vcpus + _LATENCY_COST * host.latency_vcpus
        return float(cpus / (cpus + vcpus)) if cpus else 0.0
