# SPDX-License-Identifier: Apache-2.0
"""The guarantee inventory, and its hand-over to provider.yaml.

Nova will not start if a resource class with allocations leaves its inventory.
So a released host declares ours in a provider config file, which the stock
driver reports. That file is also what tells this driver to stand down.
"""

import pathlib
from typing import Any

from nova.compute import provider_config
from oslo_config import cfg
import yaml

from nova_gpu_sharing import specs

_FILE_NAME = "nova-gpu-sharing-released.yaml"
_THIS_NODE = "$COMPUTE_NODE"


class Conflict(Exception):
    """The operator's own provider config must declare the inventory."""


def offer(shared_cpus: int, fraction: float) -> dict[str, int | float]:
    offered = round(shared_cpus * specs.MILLICORES_PER_CPU * fraction)
    # With nothing to offer the class must stay, and a total is at least 1.
    total = max(offered, 1)
    return {
        "total": total,
        "reserved": total - offered,
        "min_unit": 1,
        "max_unit": total,
        "step_size": 1,
        "allocation_ratio": 1.0,
    }


def release_file(config: cfg.ConfigOpts) -> pathlib.Path:
    return pathlib.Path(config.compute.provider_config_location, _FILE_NAME)


def is_in_provider_config(
    config: cfg.ConfigOpts, node_ids: list[str] | None = None
) -> bool:
    """Whether a provider config file declares the inventory."""
    providers = _providers(config)
    return any(
        specs.RESOURCE_CLASS in inventory
        for name in (providers if node_ids is None else node_ids)
        for inventory in providers[name]
        .get("inventories", {})
        .get("additional", [])
    )


def hand_over(
    config: cfg.ConfigOpts,
    node_ids: list[str],
    inventory: dict[str, int | float],
) -> pathlib.Path:
    """Write the release file.

    :param node_ids: This compute node's name and UUID.
    """
    path = release_file(config)
    if path.exists():
        return path
    additional = {"additional": [{specs.RESOURCE_CLASS: inventory}]}
    # Nova reads one entry for a node, and prefers one that names it.
    existing = _providers(config)
    entries = [name for name in (*node_ids, _THIS_NODE) if name in existing]
    providers = []
    if not entries:
        providers.append(
            {"identification": {"uuid": _THIS_NODE}, "inventories": additional}
        )
    elif not is_in_provider_config(config, entries[:1]):
        raise Conflict(
            f"{path.parent / existing[entries[0]]['__source_file']} already "
            f"describes this node, and Nova allows only one such entry. Add "
            f"this to that entry and run the command again:\n\n"
            + yaml.safe_dump({"inventories": additional})
        )
    document = {"meta": {"schema_version": "1.0"}, "providers": providers}
    path.parent.mkdir(parents=True, exist_ok=True)
    # Nova must never find half a file.
    partial = path.with_suffix(".partial")
    partial.write_text(
        "# Written by 'nova-gpu-sharing release'. Keep it while instances\n"
        "# hold guarantees. Delete it to use GpuSharingDriver again.\n"
        + yaml.safe_dump(document)
    )
    partial.chmod(0o644)
    partial.replace(path)
    return path


def _providers(config: cfg.ConfigOpts) -> dict[str, Any]:
    return dict(
        provider_config.get_provider_configs(
            config.compute.provider_config_location
        )
    )
