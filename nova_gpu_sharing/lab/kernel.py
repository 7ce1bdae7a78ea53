# SPDX-License-Identifier: Apache-2.0
"""The distribution's Linux kernel, downloaded but not installed."""

from collections.abc import Iterable, Sequence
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


def fetch(*, debian: Sequence[str], ubuntu: Sequence[str]) -> Kernel:
    """The kernel of the first metapackage that the distribution has."""
    release = platform.freedesktop_os_release()
    family = f"{release['ID']} {release.get('ID_LIKE', '')}".split()
    packages = ubuntu if "ubuntu" in family else debian

    def unpack(root: pathlib.Path) -> None:
        known = sandbox.output(["apt-cache", "pkgnames", "linux-image-"])
        package = next((p for p in packages if p in known.split()), None)
        if not package:
            raise errors.LabError(
                f"apt does not know {packages[-1]}. Run 'apt-get update'."
            )
        sandbox.output(["apt-get", "download", *_parts(package)], cwd=root)
        for archive in root.glob("*.deb"):
            sandbox.output(["dpkg-deb", "--extract", archive, root])
            archive.unlink()
        if (root / "usr/lib/modules").exists():
            shutil.rmtree(root / "lib", ignore_errors=True)
            (root / "lib").symlink_to("usr/lib")
        sandbox.output(["depmod", f"--basedir={root}", Kernel(root).version])

    path = cache.entry("kernel", *packages, release["PRETTY_NAME"])
    cache.fill(path, unpack)
    return Kernel(path)
