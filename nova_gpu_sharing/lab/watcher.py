# SPDX-License-Identifier: Apache-2.0
"""Watcher, and a Prometheus that scrapes each compute host for it."""

from collections.abc import Iterable
from importlib import util
import json
import shutil

from nova_gpu_sharing.lab import controller
from nova_gpu_sharing.lab import errors
from nova_gpu_sharing.lab import host
from nova_gpu_sharing.lab import layout
from nova_gpu_sharing.lab import sandbox
from nova_gpu_sharing.lab import settings

_METRICS_PORT = 9731
_ENGINES = "watcher-decision-engine", "watcher-applier"


def check() -> None:
    """Refuse at once what would fail when the lab is nearly up."""
    if not shutil.which("prometheus", path=sandbox.PATH):
        raise errors.LabError(
            "--watcher needs the program prometheus. In a checkout, "
            "'tools/bootstrap.sh lab' installs it."
        )
    if not all(map(util.find_spec, ("watcher", "watcherclient"))):
        raise errors.LabError(
            "--watcher needs python-watcher and python-watcherclient. Install "
            "this package with its extra: nova-gpu-sharing[lab]."
        )


def start(control: controller.Controller, hosts: Iterable[host.Host]) -> None:
    """The rest of the lab must be up, and Watcher's database empty."""
    box, config = control.box, control.etc / "watcher.conf"
    config.write_text(settings.render(settings.watcher(control.state)))
    option = f"--config-file={config}"
    box.start_job(
        "watcher-schema", ["watcher-db-manage", option, "create_schema"]
    )
    _start_prometheus(control, hosts)
    box.finish("watcher-schema")
    for name in _ENGINES:
        box.start(name, [name, option])
    control.start("watcher")
    for name in "prometheus", "watcher":
        control.wait_for(name)
    # Each engine lists itself once it has read its plugins and listens.
    url = f"http://{settings.ADDRESS}:{settings.PORTS['watcher']}/v1/services"
    for name in _ENGINES:

        def is_listed(name: str = name) -> bool:
            return name in control.api.session.get(url).text

        box.wait_for(name, is_listed)


def _start_prometheus(
    control: controller.Controller, hosts: Iterable[host.Host]
) -> None:
    targets = []
    for each in hosts:
        address = f"{each.address}:{_METRICS_PORT}"
        targets.append({"targets": [address], "labels": {"fqdn": each.name}})
        each.box.start(
            "metrics",
            [
                layout.BIN / "nova-gpu-sharing",
                f"--config-file={each.config_file}",
                *("metrics", "--listen", address),
            ],
        )
    job = {
        "job_name": "gpu-sharing",
        "scrape_interval": "3s",
        "static_configs": targets,
        # Our hosts' CPUs also run the control plane, and each other's guests.
        "metric_relabel_configs": [
            {
                "source_labels": ["__name__"],
                "regex": ".*_shared_idle_seconds_total",
                "action": "drop",
            }
        ],
    }
    config = control.etc / "prometheus.yaml"
    config.write_text(json.dumps({"scrape_configs": [job]}))
    port = settings.PORTS["prometheus"]
    control.box.start(
        "prometheus",
        [
            "prometheus",
            f"--config.file={config}",
            f"--storage.tsdb.path={control.state / 'prometheus'}",
            f"--web.listen-address={settings.ADDRESS}:{port}",
        ],
    )
