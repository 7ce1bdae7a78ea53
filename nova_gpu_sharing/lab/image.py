# SPDX-License-Identifier: Apache-2.0
"""The lab's guest image: Linux, BusyBox, hybrid-sync and a simulated GPU."""

import pathlib

from openstack import connection

from nova_gpu_sharing.lab import initramfs
from nova_gpu_sharing.lab import kernel
from nova_gpu_sharing.lab import machine
from nova_gpu_sharing.lab import sandbox

NAME = "lab"
#: An empty disk. Its QEMU runs like any other, but idles in the firmware.
BLANK = "blank"
#: Where the guest has the simulated CUDA driver and its job.
SIMULATOR = "/usr/local/lib/hybrid-sync/simulator"
_RUNTIME = pathlib.Path(__file__).parents[1] / "guest" / "runtime"
# A guest that boots on a crowded CPU would distrust its timer, and could get
# the rate of its TSC wrong several times over.
_SYSLINUX_CFG = """\
DEFAULT linux
LABEL linux
  KERNEL vmlinuz
  APPEND initrd=initrd console=ttyS0 quiet no_timer_check tsc=reliable \
tsc_early_khz={tsc_khz}
"""


def runtime_build(work: pathlib.Path) -> sandbox.Command:
    """The command that installs the runtime where ``assemble`` finds it."""
    build = work / "build"
    install = ["env", f"DESTDIR={work}/root", "cmake", "--install", str(build)]
    return sandbox.script(
        ["cmake", "-S", _RUNTIME, "-B", build, "-DHYBRID_SYNC_SIMULATOR=ON"],
        ["cmake", "--build", build],
        install,
        [*install, "--component", "simulator"],
    )


def fetch_kernel() -> kernel.Kernel:
    return kernel.fetch(
        debian=["linux-image-cloud-amd64"], ubuntu=["linux-image-virtual"]
    )


def assemble(work: pathlib.Path) -> pathlib.Path:
    """A disk that holds only a boot loader, the kernel and the initramfs."""
    linux = fetch_kernel()
    modules = linux.modules(["button", "evdev"])
    initrd = initramfs.pack(work / "root", "guest.sh", modules)
    (work / "syslinux.cfg").write_text(
        _SYSLINUX_CFG.format(tsc_khz=machine.tsc_khz())
    )
    steps = sandbox.script(
        ["mkfs.vfat", "-C", "disk.raw", "49152"],
        ["syslinux", "disk.raw"],
        ["mcopy", "-i", "disk.raw", "syslinux.cfg", "::"],
        ["mcopy", "-i", "disk.raw", linux.image, "::vmlinuz"],
        ["mcopy", "-i", "disk.raw", initrd, "::initrd"],
        ["qemu-img", "convert", "-O", "qcow2", "disk.raw", "disk.qcow2"],
    )
    sandbox.output(steps, cwd=work)
    return work / "disk.qcow2"


def upload(api: connection.Connection, disk: pathlib.Path) -> None:
    for name, kind, data in (
        (NAME, "qcow2", disk.read_bytes()),
        (BLANK, "raw", bytes(1 << 20)),
    ):
        api.image.create_image(
            name,
            data=data,
            disk_format=kind,
            container_format="bare",
            visibility="public",
            allow_duplicates=True,
            meta={"hybrid_sync": "true"} if name == NAME else {},
        )
