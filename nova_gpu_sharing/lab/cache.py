# SPDX-License-Identifier: Apache-2.0
"""Slow results that the next lab can reuse. Deleting them is safe."""

from collections.abc import Callable
import hashlib
import os
import pathlib
import shutil
import tempfile


def entry(kind: str, *inputs: str) -> pathlib.Path:
    """The directory for the result that ``inputs`` determine."""
    home = os.environ.get("XDG_CACHE_HOME") or pathlib.Path.home() / ".cache"
    digest = hashlib.sha256(repr(inputs).encode()).hexdigest()[:12]
    return pathlib.Path(home, "nova-gpu-sharing", f"{kind}-{digest}")


def fill(path: pathlib.Path, build: Callable[[pathlib.Path], object]) -> None:
    """Have ``build`` fill a missing entry, wholly or not at all."""
    if path.exists():
        return
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = pathlib.Path(tempfile.mkdtemp(dir=path.parent))
    try:
        build(draft)
        if not path.exists():  # Another lab may have been quicker.
            draft.rename(path)
    finally:
        shutil.rmtree(draft, ignore_errors=True)
