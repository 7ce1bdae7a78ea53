# SPDX-License-Identifier: Apache-2.0
"""The tuning of an instance while its QEMU starts, and while it ends.

With a passed-through device, QEMU pins all the guest's RAM as it starts and
unpins it as it ends. Either can take many seconds of CPU time.
"""

from collections.abc import Callable, Sequence
import dataclasses

from nova_gpu_sharing import specs
from nova_gpu_sharing.planning import model
from nova_gpu_sharing.planning import planner

Transition = Callable[
    [model.Host, Sequence[model.Tenant], model.Tenant, model.Policy],
    model.Tuning | None,
]


def without_idle_class(tenant: model.Tenant) -> model.Tenant:
    """An idle instance gets next to nothing on a full host. Nova would wait
    for its QEMU for hours, so it counts as a standard one while Nova waits.
    """
    if not tenant.is_idle:
        return tenant
    sharing = dataclasses.replace(
        tenant.sharing, cpu_class=specs.Class.STANDARD
    )
    return dataclasses.replace(tenant, sharing=sharing)


def starting(
    host: model.Host,
    others: Sequence[model.Tenant],
    tenant: model.Tenant,
    policy: model.Policy,
) -> model.Tuning | None:
    """Its plan, with the unboosted weight. None without shared vCPUs.

    libvirt sets the weight before QEMU runs, and the domain's quota only once
    QEMU answers. The first step after that raises the weight.
    """
    tenant = without_idle_class(tenant)
    tuning = planner.plan(host, [*others, tenant], policy).get(tenant.uuid)
    return tuning and dataclasses.replace(tuning, weight=tuning.fair_weight)


def ending(
    host: model.Host,
    others: Sequence[model.Tenant],
    tenant: model.Tenant,
    policy: model.Policy,
) -> model.Tuning | None:
    """A standard instance's share, with none of our quotas, where it is now.

    libvirt fails a destroy after 15 s and 2 s for each device. A tightly
    capped instance could need far longer.
    """
    fair = dataclasses.replace(without_idle_class(tenant), boosted=False)
    tuning = planner.plan(host, [*others, fair], policy).get(tenant.uuid)
    return tuning and dataclasses.replace(
        tuning, pins={}, emulator_pin=None, vcpu_quota=tenant.own_quota
    )
