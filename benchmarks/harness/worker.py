# SPDX-License-Identifier: Apache-2.0
"""A job's process, which sleeps until it is asked to run a cell.

It prints a line when it is ready, and then answers each line on its input
with a line of numbers.
"""

import contextlib
import select
import subprocess
import sys

#: Far more than a start or a cell takes, so a job that takes longer has hung.
_START_S, _CELL_S = 600, 60


class Worker:
    def __init__(
        self, stack: contextlib.ExitStack, name: str, command: list[str]
    ) -> None:
        """Starts the process. Leaving the stack ends it."""
        self._name = name
        self._process = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
        )
        stack.enter_context(self._process)
        stack.callback(self._process.kill)
        self.pid = self._process.pid

    def fileno(self) -> int:
        """Its output, for a job that reports without being asked."""
        assert self._process.stdout
        return self._process.stdout.fileno()

    def _read(self, timeout_s: float) -> str:
        assert self._process.stdout
        if not select.select([self._process.stdout], [], [], timeout_s)[0]:
            sys.exit(f"{self._name} gave no answer in {timeout_s} s.")
        if line := self._process.stdout.readline():
            return line
        sys.exit(f"{self._name} failed; its messages are above.")

    def wait_until_ready(self) -> None:
        self._read(_START_S)

    def send(self, *request: object) -> None:
        print(*request, file=self._process.stdin, flush=True)

    def receive(self, timeout_s: float = _CELL_S) -> list[float]:
        return list(map(float, self._read(timeout_s).split()))

    def ask(self, *request: object) -> list[float]:
        self.send(*request)
        return self.receive()
