# SPDX-License-Identifier: Apache-2.0
"""Tell which host devices are GPUs, and where they sit."""

from collections.abc import Callable, Iterable
import dataclasses
from typing import Any

import libvirt
from lxml import etree

#: Display controllers and processing accelerators. A vendor would not do:
#: NVIDIA's bridges and Intel's network cards are not GPUs.
_GPU_CLASSES = (0x03, 0x12)


@dataclasses.dataclass(frozen=True)
class Device:
    is_gpu: bool
    #: None where the firmware does not say.
    node: int | None


class Devices:
    def __init__(
        self, connect: Callable[[], Any], extra_gpus: Iterable[str]
    ) -> None:
        self._connect = connect
        self._extra_gpus = {ids.lower() for ids in extra_gpus}
        self._pci: dict[str, Device] = {}

    def gpu_nodes(self, names: Iterable[str]) -> tuple[int, ...]:
        devices = map(self.get, names)
        return tuple(
            sorted(
                {d.node for d in devices if d.is_gpu and d.node is not None}
            )
        )

    def get(self, name: str) -> Device:
        """:param name: libvirt's, of a PCI or a mediated device."""
        if name.startswith("mdev_"):
            name = self._parent_of_mdev(name)
        if name not in self._pci:
            self._pci[name] = self._read_pci(name)
        return self._pci[name]

    def _read_pci(self, name: str) -> Device:
        pci = self._xml(name).find("capability[@type='pci']")
        ids = ":".join(
            f"{int(pci.find(part).get('id'), 16):04x}"
            for part in ("vendor", "product")
        )
        pci_class = int(pci.findtext("class", "0"), 16) >> 16
        numa = pci.find("numa")
        node = -1 if numa is None else int(numa.get("node"))
        return Device(
            is_gpu=pci_class in _GPU_CLASSES or ids in self._extra_gpus,
            node=node if node >= 0 else None,
        )

    def _parent_of_mdev(self, name: str) -> str:
        # libvirt 7.7 and later append the parent's address to the name.
        for known in self._connect().listDevices("mdev", 0):
            if known.startswith(name):
                return str(self._xml(known).findtext("parent"))
        raise libvirt.libvirtError(f"no mediated device {name}")

    def _xml(self, name: str) -> Any:
        device = self._connect().nodeDeviceLookupByName(name)
        return etree.fromstring(device.XMLDesc(0))
