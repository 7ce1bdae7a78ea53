# SPDX-License-Identifier: Apache-2.0
"""Reach the lab's APIs from a process outside its network namespace."""

from collections.abc import Iterator
import contextlib
import ctypes
import os
import socket
from typing import Any

from keystoneauth1 import identity
from keystoneauth1 import session
from openstack import connection
import requests

from nova_gpu_sharing.lab import settings

_CLONE_NEWNET = 0x40000000
_libc = ctypes.CDLL(None, use_errno=True)


def _enter(fd: int) -> None:
    # os.setns is new in Python 3.12.
    if _libc.setns(fd, _CLONE_NEWNET):
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))


@contextlib.contextmanager
def namespace_of(pid: int) -> Iterator[None]:
    """Have this thread's new sockets belong to a process's network."""
    with (
        open("/proc/thread-self/ns/net") as home,
        open(f"/proc/{pid}/ns/net") as away,
    ):
        try:
            _enter(away.fileno())
            yield
        finally:
            _enter(home.fileno())


def answers(pid: int, address: str, port: int) -> bool:
    """Whether a server replies. gunicorn listens long before it can."""
    with namespace_of(pid), socket.socket() as probe:
        try:
            probe.settimeout(5)
            probe.connect((address, port))
            # An AMQP server replies too, with the protocol that it wants.
            probe.sendall(b"GET / HTTP/1.0\r\n\r\n")
            return bool(probe.recv(1))
        except OSError:
            return False


class _Session(requests.Session):
    def __init__(self, pid: int) -> None:
        super().__init__()
        self._pid = pid
        self.trust_env = False  # No proxy can reach the lab.

    def send(self, *args: Any, **kwargs: Any) -> requests.Response:
        with namespace_of(self._pid):
            return super().send(*args, **kwargs)


def connect(pid: int) -> connection.Connection:
    """An administrator's connection to the cloud in a process's network."""
    login = settings.CREDENTIALS
    password = identity.V3Password(
        auth_url=login["auth_url"],
        username=login["username"],
        password=login["password"],
        project_name=login["project_name"],
        user_domain_id=login["user_domain_id"],
        project_domain_id=login["project_domain_id"],
    )
    return connection.Connection(
        session=session.Session(password, _Session(pid), timeout=300),
        region_name=settings.REGION,
    )
