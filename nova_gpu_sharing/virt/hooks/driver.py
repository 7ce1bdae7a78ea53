# SPDX-License-Identifier: Apache-2.0
"""The compute driver: Nova's libvirt driver and a few thin hooks."""

import contextlib
import threading
from typing import Any

import libvirt
from nova import exception
from nova import version
from nova.compute import vm_states
import nova.conf
from nova.virt import event as virtevent
from nova.virt.libvirt import driver as libvirt_driver
from oslo_log import log as logging
from oslo_utils import strutils

from nova_gpu_sharing import compat
from nova_gpu_sharing import conf
from nova_gpu_sharing import flavors
from nova_gpu_sharing import offers
from nova_gpu_sharing import specs
from nova_gpu_sharing import summary
from nova_gpu_sharing.virt.control import boot_monitor
from nova_gpu_sharing.virt.control import controller
from nova_gpu_sharing.virt.control import host_tuning
from nova_gpu_sharing.virt.control import loop
from nova_gpu_sharing.virt.hooks import admission
from nova_gpu_sharing.virt.hooks import host_policy
from nova_gpu_sharing.virt.hooks import host_summary
from nova_gpu_sharing.virt.hooks import inventory
from nova_gpu_sharing.virt.hooks import keep_back
from nova_gpu_sharing.virt.hooks import reserve
from nova_gpu_sharing.virt.kernel import cgroups
from nova_gpu_sharing.virt.libvirt import hypervisor
from nova_gpu_sharing.virt.libvirt import rewrite
from nova_gpu_sharing.virt.libvirt import stored

CONF = nova.conf.CONF
conf.register_opts(CONF)
LOG = logging.getLogger(__name__)


class GpuSharingDriver(libvirt_driver.LibvirtDriver):  # type: ignore[misc]
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        if mismatch := compat.mismatch(version.version_string()):
            if mismatch.is_fatal:
                raise exception.InternalError(mismatch.message)
            LOG.warning("%s", mismatch.message)
        super().__init__(*args, **kwargs)
        # Nova tests its connection under this lock. If libvirtd dies then,
        # libvirt runs the close callback in the same thread, and with native
        # threads that takes the lock again. Our loop makes that likely.
        self._host._wrapped_conn_lock = threading.RLock()
        self._controller: controller.Controller | None = None
        self._loop = loop.Loop(
            self._step,
            CONF.gpu_sharing.control_interval,
            (exception.HypervisorUnavailable, libvirt.libvirtError),
        )
        # Nova reads provider config files once, at start-up.
        self._provider_config = inventory.ProviderConfig(CONF)
        self._offer_millicores = 0

    def init_host(self, host: str) -> None:
        super().init_host(host)
        tracker = self.virtapi._compute.rt
        self._admission = admission.Admission(tracker, self._capacity)
        self._admission.install()
        self._reserve = reserve.Reserve(tracker)
        hierarchy = cgroups.find()
        if hierarchy is None:
            LOG.error(
                "The cpu cgroup controller is not mounted, so this host "
                "acts as a stock one. Mount it and restart nova-compute."
            )
            return
        if inventory.is_released(CONF):
            LOG.error(
                "This host was released, so it acts as a stock one. To undo "
                "that, delete %s and restart nova-compute.",
                inventory.release_file(CONF),
            )
            return
        libvirtd = hypervisor.Hypervisor(
            CONF, lambda: self._host.get_connection(), hierarchy.version
        )
        self._controller = controller.Controller(
            CONF, libvirtd, hierarchy, host_policy.read(CONF, libvirtd)
        )
        self._host_tuner = host_tuning.HostTuner(CONF, hierarchy)
        self._reporter = host_summary.Reporter(
            CONF, libvirtd, self._get_gpu_inventories, hierarchy
        )
        self._keep_back = keep_back.KeepBack(CONF, tracker, libvirtd.devices)
        self._loop.start()

    def cleanup_host(self, host: str) -> None:
        self._loop.stop()
        super().cleanup_host(host)

    def emit_event(self, event: Any) -> None:
        if isinstance(event, virtevent.LifecycleEvent):
            # A domain may start paused; this comes when its vCPUs run.
            runs = event.transition == virtevent.EVENT_LIFECYCLE_RESUMED
            if self._controller and runs:
                self._controller.boots.watch(event.uuid)
            self._loop.wake()
        super().emit_event(event)

    def check_can_live_migrate_destination(
        self, context: Any, instance: Any, *args: Any, **kwargs: Any
    ) -> Any:
        self._admission.check_live_migration(context, instance)
        return super().check_can_live_migrate_destination(
            context, instance, *args, **kwargs
        )

    def post_live_migration_at_destination(
        self, *args: Any, **kwargs: Any
    ) -> None:
        # Its lifecycle events came while the migration still blocked changes.
        self._loop.wake()
        super().post_live_migration_at_destination(*args, **kwargs)

    def update_provider_tree(
        self, provider_tree: Any, nodename: str, *args: Any, **kwargs: Any
    ) -> None:
        super().update_provider_tree(provider_tree, nodename, *args, **kwargs)
        active = self._active_controller()
        node = provider_tree.data(nodename)
        inventories = dict(node.inventory)
        if offer := self._provider_config.inventory([nodename, node.uuid]):
            on_sale = offer
        else:
            offer = inventory.offer(
                len(self._get_vcpu_available()),
                CONF.gpu_sharing.guarantee_fraction if active else 0,
            )
            on_sale = self._reserve.apply(offer)
            inventories[specs.RESOURCE_CLASS] = on_sale
        # Placement alone holds the reserve, so it can be lifted at once.
        self._offer_millicores = offers.capacity(offer)
        if active:
            inventories.update(
                self._keep_back.publish(
                    provider_tree, nodename, offers.capacity(on_sale)
                )
            )
            provider_tree.add_traits(nodename, specs.TRAIT)
        else:
            provider_tree.remove_traits(nodename, specs.TRAIT)
        provider_tree.update_inventory(nodename, inventories)

    def get_available_resource(self, nodename: str) -> Any:
        resources = super().get_available_resource(nodename)
        self._reserve.expire()
        if active := self._active_controller():
            stats = resources.setdefault("stats", {})
            text = self._reporter.text(active.view.machine, resources)
            stats[summary.STATS_KEY] = text
            self._keep_back.expire_inventories()
        return resources

    def _get_guest_xml(
        self, context: Any, instance: Any, *args: Any, **kwargs: Any
    ) -> str:
        xml: str = super()._get_guest_xml(context, instance, *args, **kwargs)
        # A new instance must get what it asks for or fail. One that has run
        # before must start again, whatever is wrong (the next step tunes it).
        is_new = instance.vm_state == vm_states.BUILDING
        try:
            sharing = flavors.sharing(instance.flavor, instance.numa_topology)
            if sharing is None:
                return xml
            _log_missing_runtime(instance, sharing)
            if active := self._active_controller():
                return active.lifecycle.first_plan(xml)
            raise specs.InvalidSpec(admission.CANNOT_HONOUR)
        except specs.InvalidSpec as error:
            if is_new:
                raise admission.BuildRefused(reason=str(error)) from None
            LOG.warning("Starting it untuned: %s", error, instance=instance)
        except Exception:
            if is_new:
                raise
            LOG.exception("Starting it untuned.", instance=instance)
        return xml

    def reboot(
        self, context: Any, instance: Any, *args: Any, **kwargs: Any
    ) -> None:
        self._prepare_stored(instance)
        super().reboot(context, instance, *args, **kwargs)

    def resume(
        self, context: Any, instance: Any, *args: Any, **kwargs: Any
    ) -> None:
        self._prepare_stored(instance)
        super().resume(context, instance, *args, **kwargs)

    def unrescue(self, context: Any, instance: Any) -> None:
        self._prepare_stored(instance)
        super().unrescue(context, instance)

    def _resume_guest_after_snapshot(
        self,
        context: Any,
        live_snapshot: bool,
        original_power_state: int,
        instance: Any,
        guest: Any,
    ) -> None:
        self._prepare_stored(instance)
        super()._resume_guest_after_snapshot(
            context, live_snapshot, original_power_state, instance, guest
        )

    def _destroy(self, instance: Any) -> None:
        active = self._active_controller()
        with (
            active.lifecycle.ending(instance.uuid)
            if active
            else contextlib.nullcontext()
        ):
            super()._destroy(instance)

    def _live_migration_operation(
        self,
        context: Any,
        instance: Any,
        dest: str,
        block_migration: bool,
        migrate_data: Any,
        guest: Any,
        device_names: list[str],
    ) -> None:
        with self._leaving(instance):
            super()._live_migration_operation(
                context,
                instance,
                dest,
                block_migration,
                migrate_data,
                _MigratingGuest(guest),
                device_names,
            )

    def suspend(self, context: Any, instance: Any) -> None:
        with self._leaving(instance):
            super().suspend(context, instance)

    def _leaving(
        self, instance: Any
    ) -> contextlib.AbstractContextManager[None]:
        if active := self._active_controller():
            return active.lifecycle.leaving(instance.uuid)
        return contextlib.nullcontext()

    def _prepare_stored(self, instance: Any) -> None:
        """For the starts that do not pass through _get_guest_xml."""
        active = self._active_controller()
        if not active:
            return
        try:
            if not flavors.sharing(instance.flavor, instance.numa_topology):
                return
            connection = self._host.get_connection()
            handle = connection.lookupByUUIDString(instance.uuid)
            list(
                stored.edit(
                    connection,
                    handle,
                    CONF.instances_path,
                    active.lifecycle.fit_to_start,
                )
            )
        except Exception as error:
            LOG.warning(
                "Its stored XML may start it with the wrong weight: %s",
                error,
                instance=instance,
            )

    def _active_controller(self) -> controller.Controller | None:
        # 'nova-gpu-sharing release' may run while nova-compute does.
        if self._controller and inventory.is_released(CONF):
            LOG.warning("This host was released; it now acts as a stock one.")
            self._controller = None
        return self._controller

    def _capacity(self) -> admission.Capacity | None:
        if active := self._active_controller():
            return admission.Capacity(
                active.view.machine.host,
                self._offer_millicores,
                self._keep_back,
            )
        return None

    def _step(self) -> float | None:
        if active := self._active_controller():
            active.step()
            self._host_tuner.enforce(active.view)
            if active.boots.is_watching:
                return boot_monitor.INTERVAL_S
        return None


def _log_missing_runtime(instance: Any, sharing: specs.Sharing) -> None:
    # The image's owner sets this, so it is good for a hint and no more.
    claim = instance.system_metadata.get(f"image_{specs.IMAGE_PROPERTY}")
    if (
        sharing.cpu_class is specs.Class.LATENCY
        and sharing.sync is not specs.Sync.SPIN
        and not strutils.bool_from_string(claim)
    ):
        LOG.info(
            "Its image lacks the property %s=true. Without the hybrid-sync "
            "runtime, CUDA programs spin and use up the instance's share.",
            specs.IMAGE_PROPERTY,
            instance=instance,
        )


class _MigratingGuest:
    """Wraps Nova's Guest, to take our tuning out of the XML that it sends."""

    def __init__(self, guest: Any) -> None:
        self._guest = guest

    def __getattr__(self, name: str) -> Any:
        return getattr(self._guest, name)

    def migrate(
        self, *args: Any, destination_xml: str | None = None, **kwargs: Any
    ) -> None:
        if destination_xml:
            try:
                destination_xml = rewrite.portable(
                    destination_xml, conf.policy(CONF)
                )
            except Exception:
                LOG.exception(
                    "Migrating it with this host's tuning, which a "
                    "destination with this driver corrects.",
                    instance_uuid=self._guest.uuid,
                )
        self._guest.migrate(*args, destination_xml=destination_xml, **kwargs)
