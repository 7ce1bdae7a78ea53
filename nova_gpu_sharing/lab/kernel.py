# SPDX-License-Identifier: Apache-2.0
"""The distribution's Linux kernel, downloaded but not installed."""

from collections.abc import Iterable
import dataclasses
import pathlib
import platform
import re
import shutil

from nova_gpu_sharing.lab import cache
from nova_gpu_sharing.lab import errors
from nova_gpu_sharing.lab import sandbox


@dataclasses.dataclass(frozen=True)
class Kernel:
    root: pathlib.Path

    @property
    def image(self) -> pathlib.Path:
        return next(self.root.glob("boot/vmlinuz-*"))

    @property
    def version(self) -> str:
        return self.image.name.removeprefix("vmlinuz-")

    def modules(self, names: Iterable[str]) -> list[pathlib.Path]:
        """The files to load for these modules, in order."""
        lines = sandbox.output(
            [
                *("modprobe", "--config=/dev/null", "--all", "--show-depends"),
                f"--dirname={self.root}",
                f"--set-version={self.version}",
                *names,
            ]
        )
        files = re.findall(r"^insmod (\S+)", lines, re.MULTILINE)
        return [pathlib.Path(file) for file in dict.fromkeys(files)]


def _parts(package: str) -> list[str]:
    """The packages with the image and modules that ``package`` stands for."""
    found = re.findall(
        r"^ +Depends: (linux-(?:binary|image|modules)-\d\S+)",
        sandbox.output(["apt-cache", "depends", package]),
        re.MULTILINE,
    )
    return sorted({part for name in found for part in (name, *_parts(name))})


def fetch(*, debian: str, ubuntu: str) -> Kernel:
    """The kernel of a metapackage, whose name depends on the distribution."""
    release = platform.freedesktop_os_release()
    family = f"{release['ID']} {release.get('ID_LIKE', '')}".split()
    package = ubuntu if "ubuntu" in family else debian

    def unpack(root: pathlib.Path) -> None:
        if not (parts := _parts(package)):
            raise errors.LabError(
                f"apt does not know {package}. Run 'apt-get update'."
            )
        sandbox.output(["apt-get", "download", *parts], cwd=root)
        for archive in root.glob("*.deb"):
            sandbox.output(["dpkg-deb", "--extract", archive, root])
            archive.unlink()
        if (root / "usr/lib/modules").exists():
            shutil.rmtree(root / "lib", ignore_errors=True)
            (root / "lib").symlink_to("usr/lib")
        sandbox.output(["depmod", f"--basedir={root}", Kernel(root).version])

    path = cache.entry("kernel", package, release["PRETTY_NAME"])
    cache.fill(path, unpack)
    return Kernel(path)
