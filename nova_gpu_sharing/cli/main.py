# SPDX-License-Identifier: Apache-2.0
"""The ``nova-gpu-sharing`` command."""

import argparse
from collections.abc import Sequence
from importlib import metadata
import sys
from typing import Any
import warnings

from cliff import app
from cliff import commandmanager


class App(app.App):
    def __init__(self) -> None:
        super().__init__(
            description="Operate GPU instances on shared host CPUs.",
            version=metadata.version("nova-gpu-sharing"),
            command_manager=commandmanager.CommandManager(
                "nova_gpu_sharing.cli"
            ),
            deferred_help=True,
        )

    def build_option_parser(
        self, *args: Any, **kwargs: Any
    ) -> argparse.ArgumentParser:
        parser = super().build_option_parser(*args, **kwargs)
        parser.add_argument(
            "--config-file",
            action="append",
            default=[],
            metavar="PATH",
            help="A file of nova-compute's; repeat it for several. "
            "Default: the files that Nova itself finds.",
        )
        parser.add_argument(
            "--config-dir",
            action="append",
            default=[],
            metavar="DIR",
            help="A directory of such files, read after them.",
        )
        return parser

    def initialize_app(self, argv: list[str]) -> None:
        # Nova's dependencies warn of much that an operator cannot change.
        if not self.options.debug:
            warnings.simplefilter("ignore")


def main(argv: Sequence[str] | None = None) -> int:
    return App().run(list(sys.argv[1:] if argv is None else argv))
