# SPDX-License-Identifier: Apache-2.0
"""How the lab fails."""


class LabError(Exception):
    """A failure whose message tells the user what to do."""
