# SPDX-License-Identifier: Apache-2.0
"""Run commands in a guest of the lab's image, over its serial console."""

import os
import re
import secrets
import select
import time
import tty

from nova_gpu_sharing.lab import errors
from nova_gpu_sharing.lab import waiting


class Console:
    """Good until the guest's QEMU process ends."""

    def __init__(self, terminal: str) -> None:
        fd = os.open(terminal, os.O_RDWR | os.O_NOCTTY)
        self._file = open(fd, "r+b", buffering=0)  # noqa: SIM115
        tty.setraw(fd)

    def close(self) -> None:
        self._file.close()

    def wait_for_boot(self, timeout_s: float = 300) -> None:
        # What is typed before the guest listens is lost.
        waiting.until(
            lambda: self._reply(self.send("true"), 2),
            "the guest to boot",
            timeout_s,
        )

    def send(self, command: str) -> str:
        """Start a command, and return the token that ``receive`` takes."""
        token = secrets.token_hex(4)
        self._file.write(f"\n{token} {command}\n".encode())
        return token

    def receive(self, token: str, timeout_s: float = 300) -> str:
        if not (reply := self._reply(token, timeout_s)):
            raise errors.LabError(f"The guest was silent for {timeout_s} s.")
        if reply["status"] != "0":
            raise errors.LabError(f"A guest's command failed: {reply['text']}")
        return reply["text"].strip()

    def run(self, command: str, timeout_s: float = 300) -> str:
        return self.receive(self.send(command), timeout_s)

    def _reply(self, token: str, timeout_s: float) -> re.Match[str] | None:
        pattern = (
            rf"(?s){token} begin(?P<text>.*){token} end (?P<status>\d+)\n"
        )
        deadline = time.monotonic() + timeout_s
        text = ""
        while not (reply := re.search(pattern, text)):
            left_s = max(0, deadline - time.monotonic())
            if not select.select([self._file], [], [], left_s)[0]:
                return None
            if not (data := self._file.read(4096)):
                raise errors.LabError("The guest has stopped.")
            text += data.decode(errors="replace").replace("\r", "")
        return reply
