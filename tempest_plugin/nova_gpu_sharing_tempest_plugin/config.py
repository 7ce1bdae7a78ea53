# SPDX-License-Identifier: Apache-2.0
"""The plugin's options in tempest.conf."""

from oslo_config import cfg

SERVICE = cfg.BoolOpt(
    "nova_gpu_sharing",
    default=False,
    help="Whether the cloud runs nova-gpu-sharing.",
)

GROUP = cfg.OptGroup("gpu_sharing", title="GPU instances on shared CPUs")

OPTS = [
    cfg.StrOpt(
        "host_command",
        help="A command that runs a shell, as root, on the compute host "
        "{host}, such as 'ssh stack@{host} sudo sh'. The tests give it "
        "read-only commands on standard input. If it is not set, the tests "
        "that look at a host are skipped.",
    ),
    cfg.StrOpt(
        "image_ref",
        help="The ID of an image with hybrid-sync that runs user data from a "
        "config drive. If it is not set, the tests that look inside a guest "
        "are skipped.",
    ),
    cfg.StrOpt(
        "flavor_ref",
        help="The ID of a flavor with enough memory and disk for image_ref. "
        "The default is [compute] flavor_ref.",
    ),
    cfg.StrOpt(
        "gpu_alias",
        help="The name of the PCI alias of a GPU that is free. If it is not "
        "set, the passthrough tests are skipped.",
    ),
]
