# SPDX-License-Identifier: Apache-2.0
"""Tables of figures."""

import prettytable


def create(*columns: str) -> prettytable.PrettyTable:
    """A table with a column of labels, then columns of figures."""
    table = prettytable.PrettyTable(columns, align="r")
    table.align[columns[0]] = "l"
    return table
