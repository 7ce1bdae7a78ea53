# SPDX-License-Identifier: Apache-2.0
"""What Tempest loads through the entry point."""

import pathlib

from oslo_config import cfg
from tempest.test_discover import plugins

from nova_gpu_sharing_tempest_plugin import config


class GpuSharingPlugin(plugins.TempestPlugin):  # type: ignore[misc]
    def load_tests(self) -> tuple[str, str]:
        package = pathlib.Path(__file__).parent
        return str(package / "tests"), str(package.parent)

    def register_opts(self, conf: cfg.ConfigOpts) -> None:
        conf.register_opt(config.SERVICE, group="service_available")
        conf.register_opts(config.OPTS, group=config.GROUP)

    def get_opt_lists(self) -> list[tuple[str, list[cfg.Opt]]]:
        return [
            ("service_available", [config.SERVICE]),
            (config.GROUP.name, list(config.OPTS)),
        ]
