# SPDX-License-Identifier: Apache-2.0
"""The advice as rows for cliff to format, and what it adds up to."""

from collections.abc import Iterator, Sequence

from nova_gpu_sharing import specs
from nova_gpu_sharing.advice import watch
from nova_gpu_sharing.virt.kernel import knobs

COLUMNS = (
    "ID",
    "Name",
    "Class",
    "vCPUs",
    "Guarantee",
    "Advised",
    "Mean",
    "Peak",
    "Active %",
    "Waited %",
    "Sleepless",
    "Spare",
    "Notes",
)


def row(watched: watch.Watched) -> tuple[object, ...]:
    guest, advice = watched.instance.guest, watched.advice
    tenant = guest.tenant
    figures: tuple[object, ...] = (None,) * 6
    if advice:
        figures = (
            advice.guarantee_millicores,
            advice.mean_millicores,
            advice.peak_millicores,
            round(100 * advice.active),
            round(100 * advice.waited, 1),
            advice.sleepless_vcpus,
        )
    return (
        guest.domain.uuid,
        guest.domain.display_name,
        tenant.sharing.cpu_class.value if tenant.vcpus else "dedicated",
        guest.domain.vcpus,
        tenant.sharing.guarantee_millicores or None,
        *figures,
        spare_millicores(watched),
        "; ".join(_notes(watched)) or None,
    )


def spare_millicores(watched: watch.Watched) -> int | None:
    """What its dedicated cores hold beyond the advice."""
    dedicated = watched.instance.guest.tenant.dedicated_vcpus
    advised = watched.advice and watched.advice.guarantee_millicores
    if not dedicated or not advised:
        return None
    return max(dedicated * specs.MILLICORES_PER_CPU - advised, 0)


def seems_to_spin(watched: watch.Watched) -> bool:
    """Any other guest that never sleeps is more likely to be computing."""
    guest = watched.instance.guest
    return bool(
        watched.advice
        and watched.advice.sleepless_vcpus
        and (guest.domain.devices or guest.tenant.is_latency)
    )


def totals(everyone: Sequence[watch.Watched]) -> Iterator[str]:
    cores = sum(w.instance.guest.tenant.dedicated_vcpus for w in everyone)
    if cores:
        spare = sum(spare_millicores(each) or 0 for each in everyone)
        yield (
            f"{spare // specs.MILLICORES_PER_CPU} of {cores} dedicated cores "
            f"could be given back ({spare} millicores)."
        )
    if spinning := sum(map(seems_to_spin, everyone)):
        yield (
            f"{spinning} guest(s) seem to spin. With hybrid-sync in the image "
            f"they may need far less: install it, and ask again. "
            f"KVM's halt polling looks like spinning too: set "
            f"{knobs.HALT_POLL_NS} to 0 while you ask."
        )


def _notes(watched: watch.Watched) -> Iterator[str]:
    advice = watched.advice
    if not watched.instance.is_from_kernel:
        yield "kernel not visible"
    elif watched.has_stopped or not advice:
        yield "stopped"
    if not advice:
        return
    if advice.guarantee_millicores is None:
        yield "idle"
    elif advice.active < 0.1:
        yield "seldom active"
    if seems_to_spin(watched):
        yield "seems to spin"
    if advice.waited > 0.1:
        yield "held back"
    if advice.blurred > 0.2:
        yield "read too seldom"
