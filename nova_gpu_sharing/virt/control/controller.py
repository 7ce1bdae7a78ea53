# SPDX-License-Identifier: Apache-2.0
"""One step: read the domains, plan, apply the difference."""

import dataclasses

from oslo_config import cfg
from oslo_log import log as logging

from nova_gpu_sharing import log_once
from nova_gpu_sharing import planning
from nova_gpu_sharing.planning import transitions
from nova_gpu_sharing.virt.control import boot_monitor
from nova_gpu_sharing.virt.control import cgroup_mode
from nova_gpu_sharing.virt.control import domain_cache
from nova_gpu_sharing.virt.control import lifecycle
from nova_gpu_sharing.virt.control import monitor
from nova_gpu_sharing.virt.control import readback
from nova_gpu_sharing.virt.control import view as views
from nova_gpu_sharing.virt.kernel import cgroups
from nova_gpu_sharing.virt.kernel import tuner
from nova_gpu_sharing.virt.libvirt import changes
from nova_gpu_sharing.virt.libvirt import hypervisor as hypervisors
from nova_gpu_sharing.virt.libvirt import tenants

LOG = logging.getLogger(__name__)


class Controller:
    def __init__(
        self,
        config: cfg.ConfigOpts,
        hypervisor: hypervisors.Hypervisor,
        hierarchy: cgroups.Hierarchy,
        policy: planning.Policy,
    ) -> None:
        self._policy = policy
        self._mode = cgroup_mode.Mode(config)
        machine = hypervisor.machine(self._mode.is_concur)
        self.view = views.View(machine, {}, {}, {})
        self.boots = boot_monitor.BootMonitor(hierarchy)
        self._hypervisor = hypervisor
        self._hierarchy = hierarchy
        self._log = log_once.Log()
        self._cache = domain_cache.DomainCache(hypervisor, self._log)
        self._monitor = monitor.Monitor(
            hypervisor,
            hierarchy,
            self._log,
            config.gpu_sharing.control_interval / 2,
        )
        self._planned: list[planning.Tenant] = []
        #: The domains that have yet to be compared with the plan, and whether
        #: in the kernel too. A step that fails leaves them here.
        self._due: dict[str, bool] = {}
        self.lifecycle = lifecycle.Lifecycle(
            hypervisor, hierarchy, self._policy, self._cache, lambda: self.view
        )

    def step(self) -> None:
        """Not reentrant: one thread takes all the steps."""
        last = self.view
        for uuid in self.lifecycle.take_ended():
            self._cache.expire(uuid)
        machine = self._hypervisor.machine(self._mode.is_concur)
        guests, fresh = self._cache.refresh(machine)
        self._due.update(dict.fromkeys(fresh, True))
        congestion = self._monitor.update(machine.host, guests, last.plan)
        for uuid in self.boots.to_unboost(guests, last.plan):
            self._monitor.unboost(uuid)

        plan = last.plan
        planned = [self._tenant(guest) for guest in guests.values()]
        if not any(guest.uses_specs for guest in guests.values()):
            plan = {}
        elif congestion or planned != self._planned or machine != last.machine:
            plan = planning.plan(
                machine.host, planned, self._policy, congestion
            )
        self._planned = planned
        if plan is not last.plan:
            self._log_sales(machine.host, planned if plan else [])
        if plan != last.plan:
            self._due = {**dict.fromkeys(guests, False), **self._due}
        self.view = views.View(machine, guests, plan, self._monitor.usage())
        self._enforce_due()
        if plan:
            self._mode.learn(machine, guests)

    def _tenant(self, guest: tenants.Guest) -> planning.Tenant:
        tenant = guest.tenant
        if tenant.is_idle and self.lifecycle.is_ending(tenant.uuid):
            # The guarantees must hold against the weight that it has now.
            return transitions.without_idle_class(tenant)
        if tenant.is_latency:
            state = self._monitor.state(tenant.uuid)
            if (state.boosted, state.floats) != (
                tenant.boosted,
                tenant.floats,
            ):
                return dataclasses.replace(
                    tenant, boosted=state.boosted, floats=state.floats
                )
        return tenant

    def _log_sales(
        self, host: planning.Host, planned: list[planning.Tenant]
    ) -> None:
        sales = planning.count_sales(host, planned, self._policy)
        if sales.excess_millicores:
            self._log.warn("oversold", sales.warning)
        else:
            self._log.clear("oversold")

    def _enforce_due(self) -> None:
        view, host = self.view, self.view.machine.host
        work = []
        for uuid in self._due.keys() & view.guests.keys():
            guest, tuning = view.guests[uuid], view.plan.get(uuid)
            if not tuning and guest.domain.unscaled_weight is not None:
                tuning = changes.stock_tuning(guest, host)
            # Changes that start from an outdated reading are in no safe order.
            # It is due again once it has been read.
            if tuning and not self._cache.is_expired(uuid):
                work.append(
                    (changes.urgency(guest, tuning, host), uuid, tuning)
                )
        for _, uuid, tuning in sorted(work):
            with self.lifecycle.writing(uuid) as may_write:
                if may_write:
                    self._enforce(view.guests[uuid], tuning, self._due[uuid])
            del self._due[uuid]
        self._due.clear()

    def _enforce(
        self, guest: tenants.Guest, tuning: planning.Tuning, is_fresh: bool
    ) -> None:
        """A failure affects only this domain, and is tried again."""
        uuid = guest.domain.uuid
        machine = self.view.machine
        todo = changes.between(guest, tuning, machine)
        if not todo and not is_fresh:
            return
        assert guest.domain.id is not None
        kernel = tuner.Tuner(self._hierarchy, guest.domain.id, guest.tenant)
        try:
            if self._hypervisor.is_busy(uuid):
                self._cache.expire(uuid)
                return
            if todo:
                self._cache.expire(uuid)
                self._apply(uuid, kernel, tuning, todo)
            self._log.clear("apply", uuid)
        except Exception as error:
            self._cache.expire(uuid)
            self._failed(
                "apply", f"Cannot apply its CPU plan yet: {error}", uuid
            )
            return
        # A failure below is retried only at the next audit, since each try
        # may run sudo to start the privsep daemon.
        try:
            # After the weight, which the kernel refuses for an idle group.
            kernel.enforce_class(tuning, self._log)
            if not todo:
                # libvirt agrees with the plan, but the kernel may not.
                actual = readback.guest(self._hierarchy, kernel.groups, guest)
                drift = changes.between(actual, tuning, machine)
                self._apply(uuid, kernel, tuning, drift)
            kernel.enforce_burst(tuning)
            self._log.clear("kernel", uuid)
        except Exception as error:
            self._failed(
                "kernel",
                f"Cannot check or set its tuning in the kernel: {error}. Run "
                f"'nova-gpu-sharing check' on this host.",
                uuid,
            )

    def _apply(
        self,
        uuid: str,
        kernel: tuner.Tuner,
        tuning: planning.Tuning,
        todo: list[changes.Change],
    ) -> None:
        if not todo:
            return
        try:
            kernel.lower_burst(tuning)
        except Exception:
            # Its quota cannot come down either. Unboosted, it needs none.
            self._monitor.unboost(uuid)
            raise
        LOG.debug("Applying %s", todo, instance_uuid=uuid)
        self._hypervisor.apply(uuid, todo)

    def _failed(self, topic: str, message: str, uuid: str) -> None:
        # A domain that has just stopped is no fault. If libvirtd has, this
        # ends the step, and the next one takes up the domains that are due.
        if uuid in self._hypervisor.running():
            self._log.warn(topic, message, uuid)
