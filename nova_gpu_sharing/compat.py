# SPDX-License-Identifier: Apache-2.0
"""Which releases of Nova this one works with."""

import dataclasses

OLDEST_NOVA = 32  # the first to write extra specs into a domain's XML
NEWEST_NOVA = 34


@dataclasses.dataclass(frozen=True)
class Mismatch:
    #: It cannot work, as opposed to not having been tested.
    is_fatal: bool
    message: str


def mismatch(nova_version: str) -> Mismatch | None:
    major = int(nova_version.partition(".")[0])
    supported = (
        f"nova-gpu-sharing supports Nova {OLDEST_NOVA} to {NEWEST_NOVA}, and "
        f"this is {nova_version}."
    )
    if major < OLDEST_NOVA:
        return Mismatch(
            True,
            f"{supported} Upgrade Nova, or set compute_driver = "
            f"libvirt.LibvirtDriver.",
        )
    if major > NEWEST_NOVA:
        return Mismatch(
            False, f"{supported} It may work, but upgrade nova-gpu-sharing."
        )
    return None
