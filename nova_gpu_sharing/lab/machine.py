# SPDX-License-Identifier: Apache-2.0
"""What the lab needs of the machine that it runs on."""

from importlib import metadata
import os
import pathlib
import platform
import re
import shutil

from nova_gpu_sharing.lab import cgroups
from nova_gpu_sharing.lab import errors
from nova_gpu_sharing.lab import layout
from nova_gpu_sharing.lab import sandbox

#: /usr/sbin/rabbitmq-server is a wrapper that insists on the system's paths.
RABBITMQ = "/usr/lib/rabbitmq/bin/rabbitmq-server"
DISTRIBUTIONS = (
    "glance",
    "gunicorn",
    "keystone",
    "libvirt-python",
    "neutron",
    "nova",
    "openstack-placement",
    "pymysql",
    "python-openstackclient",
)
_PROGRAMS = (
    RABBITMQ,
    *("apt-get", "busybox", "cc", "cmake", "cpio", "genisoimage", "ip"),
    *("libvirtd", "make", "mariadbd", "mcopy", "mkfs.vfat", "modprobe"),
    *("nsenter", "qemu-img", "qemu-system-x86_64", "syslinux", "virsh"),
    "virtlogd",
)
_PCI_DEVICES = pathlib.Path("/sys/bus/pci/devices")


def require_root() -> None:
    if os.geteuid() != 0:
        raise errors.LabError(
            "The lab creates namespaces and cgroups. Run it with sudo."
        )


def check() -> None:
    """Refuse at once a machine on which the lab would fail later."""
    require_root()
    if platform.machine() != "x86_64":
        raise errors.LabError(
            f"The lab needs an x86_64 machine, not {platform.machine()}."
        )
    if missing := [
        name for name in _PROGRAMS if not shutil.which(name, path=sandbox.PATH)
    ]:
        raise errors.LabError(
            f"The lab needs these programs: {', '.join(missing)}. "
            "In a checkout, 'tools/bootstrap.sh lab' installs them."
        )
    if missing := [
        name
        for name in DISTRIBUTIONS
        if not any(True for _ in metadata.distributions(name=name))
    ]:
        raise errors.LabError(
            f"The lab needs these Python packages: {', '.join(missing)}. "
            "Install this package with its extra: nova-gpu-sharing[lab]."
        )
    if missing := cgroups.missing_controllers():
        raise errors.LabError(
            f"The lab needs these cgroup controllers: {', '.join(missing)}. "
            f"Mount them under {cgroups.ROOT}."
        )


def has_kvm() -> bool:
    """Whether KVM can run an ordinary guest here.

    A virtual machine may have /dev/kvm without the processor's support.
    """
    flags = pathlib.Path("/proc/cpuinfo").read_text().split()
    supported = "vmx" in flags or "svm" in flags
    return supported and os.access("/dev/kvm", os.R_OK | os.W_OK)


def tsc_khz() -> int:
    """The rate of the TSC, which guests share. BogoMIPS is twice that."""
    text = pathlib.Path("/proc/cpuinfo").read_text()
    return round(500 * float(re.findall(r"bogomips\s*: (\S+)", text)[0]))


def cpus() -> list[int]:
    return sorted(os.sched_getaffinity(0))


def gpu(text: str) -> layout.Gpu:
    """The PCI device at an address, if it is free to pass through."""
    match = re.fullmatch(
        r"(?:0*([0-9a-f]{4}):)?([0-9a-f]{2}:[0-9a-f]{2}\.[0-7])",
        text.strip().lower(),
    )
    address = f"{match[1] or '0000'}:{match[2]}" if match else None
    if not address or not (_PCI_DEVICES / address).exists():
        raise errors.LabError(
            f"--gpu {text!r} is not a PCI device of this machine. "
            "Give an address that 'lspci -D' lists."
        )
    # Taking a GPU from its driver could end someone's work, or the display.
    device = _PCI_DEVICES / address
    if (device / "driver").resolve().name != "vfio-pci":
        raise errors.LabError(
            f"--gpu {address} is not bound to vfio-pci. Bind it first, "
            "for example with driverctl."
        )
    vendor_id, product_id = (
        (device / name).read_text().strip().removeprefix("0x")
        for name in ("vendor", "device")
    )
    if (device / "physfn").exists():
        return layout.Gpu(address, vendor_id, product_id, "type-VF")
    if (device / "sriov_totalvfs").exists():
        return layout.Gpu(address, vendor_id, product_id, "type-PF")
    return layout.Gpu(address, vendor_id, product_id)
