# SPDX-License-Identifier: Apache-2.0
"""Tune a domain for its start or its end, which a step would be late for.

Nova's own threads call this, while the loop runs.
"""

from collections.abc import Callable, Iterator
import contextlib
import threading

from oslo_log import log as logging

from nova_gpu_sharing import log_once
from nova_gpu_sharing import planning
from nova_gpu_sharing.planning import transitions
from nova_gpu_sharing.virt.control import domain_cache
from nova_gpu_sharing.virt.control import view as views
from nova_gpu_sharing.virt.kernel import cgroups
from nova_gpu_sharing.virt.kernel import tuner
from nova_gpu_sharing.virt.libvirt import changes
from nova_gpu_sharing.virt.libvirt import domain as domains
from nova_gpu_sharing.virt.libvirt import hypervisor as hypervisors
from nova_gpu_sharing.virt.libvirt import questions
from nova_gpu_sharing.virt.libvirt import rewrite
from nova_gpu_sharing.virt.libvirt import tenants

LOG = logging.getLogger(__name__)


class Lifecycle:
    def __init__(
        self,
        hypervisor: hypervisors.Hypervisor,
        hierarchy: cgroups.Hierarchy,
        policy: planning.Policy,
        cache: domain_cache.DomainCache,
        view: Callable[[], views.View],
    ) -> None:
        self._hypervisor = hypervisor
        self._hierarchy = hierarchy
        self._policy = policy
        self._cache = cache
        self._view = view
        self._ending: set[str] = set()
        self._ended: set[str] = set()
        self._writing = threading.Lock()

    def first_plan(self, xml: str) -> str:
        """Tune the XML of a domain that is about to start.

        Nothing is reserved, so two that start together may get the same CPU.
        The step that follows their start moves one of them.
        """
        guest = self._describe(xml)
        tuning = self._plan(transitions.starting, guest)
        return rewrite.tuned(xml, guest, tuning, self._view().machine.host)

    def fit_to_start(self, xml: str) -> str:
        """Give a stored XML the weight that a first plan would."""
        guest = self._describe(xml)
        tenant, cputune = guest.tenant, guest.domain.cputune
        is_boosted = tenant.is_latency and cputune.domain_quota
        if cputune.weight and (is_boosted or tenant.is_idle):
            tuning = self._plan(transitions.starting, guest)
            if tuning and (tenant.is_idle or tuning.weight < cputune.weight):
                return rewrite.with_weight(xml, tuning.weight)
        return xml

    def leaving(self, uuid: str) -> contextlib.AbstractContextManager[None]:
        """For a save or a live migration, which an idle class would stall."""
        guest = self._view().guests.get(uuid)
        if guest and guest.tenant.is_idle:
            return self.ending(uuid)
        return contextlib.nullcontext()

    def is_ending(self, uuid: str) -> bool:
        return uuid in self._ending

    @contextlib.contextmanager
    def ending(self, uuid: str) -> Iterator[None]:
        """Let a domain end unhindered. Should it live on, it is tuned again.

        No fault here stops the destroy.
        """
        self._ending.add(uuid)
        try:
            try:
                self._lift(uuid)
            except Exception as error:
                LOG.info("Ending it as it is: %s", error, instance_uuid=uuid)
            yield
        finally:
            self._ended.add(uuid)
            self._ending.discard(uuid)

    @contextlib.contextmanager
    def writing(self, uuid: str) -> Iterator[bool]:
        """For a step's writes to a domain. Yields whether it may make them."""
        with self._writing:
            # After a destroy that failed, the step must first read it again.
            yield uuid not in self._ending and uuid not in self._ended

    def take_ended(self) -> Iterator[str]:
        """The UUIDs for which ``ending`` has returned since the last call."""
        while self._ended:
            yield self._ended.pop()

    def _lift(self, uuid: str) -> None:
        known = self._view().guests.get(uuid)
        if known and not known.uses_specs:
            return
        # A step that is raising its weight must not meet a lifted quota.
        if not self._writing.acquire(timeout=questions.PATIENCE_S):
            raise questions.NoAnswer("a control step is waiting for libvirt")
        self._writing.release()
        if uuid not in self._hypervisor.running():
            return
        guest = self._describe(self._hypervisor.lookup(uuid).XMLDesc(0))
        tuning = self._plan(transitions.ending, guest)
        if not guest.uses_specs or not tuning or guest.domain.id is None:
            return
        if self._hypervisor.is_busy(uuid):
            raise questions.NoAnswer("libvirt is busy with it")
        if guest.tenant.is_idle:
            # Before the weight, which the kernel refuses for an idle group.
            with contextlib.suppress(cgroups.NotVisible):
                kernel = tuner.Tuner(
                    self._hierarchy, guest.domain.id, guest.tenant
                )
                kernel.enforce_class(tuning, log_once.Log())
        todo = changes.between(guest, tuning, self._view().machine)
        self._hypervisor.apply(uuid, todo)

    def _describe(self, xml: str) -> tenants.Guest:
        domain = domains.parse(xml)
        assert domain is not None
        return self._cache.describe(domain, self._view().machine)

    def _plan(
        self, transition: transitions.Transition, guest: tenants.Guest
    ) -> planning.Tuning | None:
        view, uuid = self._view(), guest.domain.uuid
        others = [g.tenant for u, g in view.guests.items() if u != uuid]
        return transition(
            view.machine.host, others, guest.tenant, self._policy
        )
