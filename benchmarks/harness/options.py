# SPDX-License-Identifier: Apache-2.0
"""Command-line options that the benchmarks share."""

import argparse
from collections.abc import Sequence
import fnmatch
import pathlib
from typing import Any


def add_cgroup(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--cgroup", type=pathlib.Path, default="/sys/fs/cgroup"
    )


def add_choice(
    parser: argparse.ArgumentParser,
    option: str,
    among: tuple[Any, ...],
    default: Sequence[object] = (),
) -> None:
    """The option takes names or patterns, and yields the items that match."""
    names = [item.name for item in among]

    class Choose(argparse.Action):
        def __call__(
            self, _: Any, args: Any, patterns: Any, __: Any = None
        ) -> None:
            matches = []
            for pattern in patterns:
                if not (found := fnmatch.filter(names, pattern)):
                    problem = f"{pattern!r} matches none of: {' '.join(names)}"
                    raise argparse.ArgumentError(self, problem)
                matches += found
            chosen = tuple(item for item in among if item.name in matches)
            setattr(args, self.dest, chosen)

    parser.add_argument(
        option,
        nargs="+",
        action=Choose,
        default=default or among,
        help="names or patterns",
    )
