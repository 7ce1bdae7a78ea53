# SPDX-License-Identifier: Apache-2.0
"""Describe this host to the scheduler."""

from nova_gpu_sharing import summary
from nova_gpu_sharing.virt import controller


def summarise(view: controller.View) -> summary.Summary:
    tenants = [guest.tenant for guest in view.guests.values()]
    return summary.Summary(
        shared_cpus=len(view.machine.host.cpus),
        shared_vcpus=sum(len(t.vcpus) for t in tenants if not t.is_idle),
        latency_vcpus=sum(len(t.vcpus) for t in tenants if t.is_latency),
    )
