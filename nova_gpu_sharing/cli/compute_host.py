# SPDX-License-Identifier: Apache-2.0
"""Reach this compute host as nova-compute does, from the same files."""

from collections.abc import Sequence
import dataclasses

import libvirt
from nova import config as nova_config
import nova.conf
from nova.virt.libvirt import driver as libvirt_driver
from oslo_config import cfg

from nova_gpu_sharing import conf
from nova_gpu_sharing.virt import cgroups
from nova_gpu_sharing.virt import hypervisor as hypervisors


class HostError(Exception):
    """The message says what to do."""


@dataclasses.dataclass(frozen=True)
class ComputeHost:
    config: cfg.ConfigOpts
    hypervisor: hypervisors.Hypervisor
    hierarchy: cgroups.Hierarchy


def load_config(files: Sequence[str] | None) -> cfg.ConfigOpts:
    config: cfg.ConfigOpts = nova.conf.CONF
    conf.register_opts(config)
    nova_config.parse_args(
        ["nova-compute", *(f"--config-file={path}" for path in files or ())],
        configure_db=False,
        init_rpc=False,
        prog="nova-compute",
    )
    return config


def connect(config: cfg.ConfigOpts, read_only: bool = False) -> ComputeHost:
    hierarchy = cgroups.find()
    if hierarchy is None:
        raise HostError(
            "The cpu cgroup controller is not mounted. Run this command "
            "where nova-compute runs."
        )
    # libvirt would print each error besides raising it.
    libvirt.registerErrorHandler(lambda *_: None, None)
    uri = libvirt_driver.LibvirtDriver._uri()
    try:
        connection = (libvirt.openReadOnly if read_only else libvirt.open)(uri)
    except libvirt.libvirtError as error:
        raise HostError(
            f"Cannot reach libvirt at {uri}: {error}. Run this command on "
            f"the compute host, as root."
        ) from None
    hypervisor = hypervisors.Hypervisor(lambda: connection, hierarchy.version)
    return ComputeHost(config, hypervisor, hierarchy)
