# SPDX-License-Identifier: Apache-2.0
"""Reads the steps that running programs report, and times them."""

from collections.abc import Iterable, Iterator
import os
import re
import select
import sys
import time

from benchmarks.harness import worker

_START_S = 300


class Steps:
    def __init__(self, name: str, source: worker.Worker, pattern: bytes):
        self.pid, self.fileno = source.pid, source.fileno
        self._name, self._pattern = name, re.compile(pattern)
        self._unread = b""
        self._last_s = 0.0
        #: In seconds.
        self.lengths: list[float] = []

    def read(self) -> None:
        text, now_s = os.read(self.fileno(), 1 << 16), time.monotonic()
        self._unread += text
        if not text:
            sys.exit(f"{self._name} ended:\n{self._unread.decode()[-2000:]}")
        end = 0
        for found in self._pattern.finditer(self._unread):
            self.lengths.append(float(found[1] or now_s - self._last_s))
            self._last_s, end = now_s, found.end()
        self._unread = self._unread[end:]


def follow(sources: list[Steps], length_s: float) -> None:
    until_s = time.monotonic() + length_s
    while (left_s := until_s - time.monotonic()) > 0:
        for source in select.select(sources, [], [], left_s)[0]:
            source.read()


def first_steps(sources: Iterable[Steps], count: int) -> Iterator[Steps]:
    """Yields each source once it has made that many."""
    waiting = list(sources)
    while waiting:
        ready = select.select(waiting, [], [], _START_S)[0]
        if not ready:
            sys.exit(f"A job made no step in {_START_S} s.")
        for source in ready:
            source.read()
            if len(source.lengths) >= count:
                waiting.remove(source)
                yield source
