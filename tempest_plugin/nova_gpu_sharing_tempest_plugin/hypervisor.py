# SPDX-License-Identifier: Apache-2.0
"""Look at a guest from its compute host.

For a running guest, libvirt's answers come from the kernel, not from the XML.
"""

import dataclasses
import re
import shlex
import subprocess
from xml.etree import ElementTree

from tempest.lib import exceptions

_TIMEOUT_S = 300
#: What libvirt reports for cgroup v2's "max".
_NO_QUOTA_US = 2**44 - 1


@dataclasses.dataclass(frozen=True)
class Schedule:
    weight: int
    #: The quotas, or None. 1000 is one host CPU.
    domain_millicores: int | None
    vcpu_millicores: int | None


@dataclasses.dataclass(frozen=True)
class Device:
    vendor_id: str
    product_id: str
    local_cpus: frozenset[int]


@dataclasses.dataclass(frozen=True)
class Domain:
    #: The value of ``[gpu_sharing] host_command``.
    command: str
    host: str
    uuid: str

    def pins(self) -> list[frozenset[int]]:
        """The host CPUs that each vCPU may run on."""
        report = self._virsh("vcpuinfo", "--pretty")
        return [_cpus(s) for s in re.findall(r"Affinity: +(\S+)", report)]

    def schedule(self, at_start: bool = False) -> Schedule:
        """What is in force, or what the domain starts with."""
        report = self._virsh("schedinfo", "--config" if at_start else "--live")
        values = {
            key: int(value)
            for key, value in re.findall(r"(\w+) *: (-?\d+)", report)
        }

        def millicores(scope: str) -> int | None:
            quota_us = values[f"{scope}_quota"]
            if not 0 < quota_us < _NO_QUOTA_US:
                return None
            return round(1000 * quota_us / values[f"{scope}_period"])

        return Schedule(
            values["cpu_shares"], millicores("global"), millicores("vcpu")
        )

    def devices(self) -> list[Device]:
        """The PCI devices that are passed through."""
        xml = ElementTree.fromstring(self._virsh("dumpxml"))
        devices = []
        for source in xml.iterfind(".//hostdev[@type='pci']/source/address"):
            address = "{domain:04x}:{bus:02x}:{slot:02x}.{function:x}".format(
                **{key: int(value, 16) for key, value in source.items()}
            )
            vendor_id, product_id, cpus = self._run(
                f"cd /sys/bus/pci/devices/{address} && "
                "cat vendor device local_cpulist"
            ).split()
            devices.append(Device(vendor_id, product_id, _cpus(cpus)))
        return devices

    def _virsh(self, action: str, *options: str) -> str:
        words = ["virsh", "-c", "qemu:///system", action, self.uuid, *options]
        return self._run(f"LC_ALL=C {shlex.join(words)}")

    def _run(self, script: str) -> str:
        words = [
            word.replace("{host}", self.host)
            for word in shlex.split(self.command)
        ]
        result = subprocess.run(
            words,
            input=script,
            capture_output=True,
            text=True,
            timeout=_TIMEOUT_S,
        )
        if result.returncode or not result.stdout:
            raise exceptions.TempestException(
                f"[gpu_sharing] host_command ({shlex.join(words)}) gave no "
                f"answer to {script!r}. It must run its standard input as "
                f"root on the host. It said: {result.stderr}"
            )
        return result.stdout


def _cpus(text: str) -> frozenset[int]:
    return frozenset(
        cpu
        for first, last in re.findall(r"(\d+)(?:-(\d+))?", text)
        for cpu in range(int(first), int(last or first) + 1)
    )
