# SPDX-License-Identifier: Apache-2.0
"""Find the summary in Nova's state of a host."""

from collections.abc import Iterable
from typing import Any

from oslo_utils import timeutils

from nova_gpu_sharing import summary

# A node that has not reported yet has no stats at all.
_NO_STATS: dict[str, str] = {}


def runs_driver(host: Any) -> bool:
    """True also where the summary is stale or of an unknown version."""
    return summary.STATS_KEY in getattr(host, "stats", _NO_STATS)


def read(hosts: Iterable[Any], max_age_s: int) -> list[summary.Summary | None]:
    """Each host's summary; None if it is missing, unreadable or stale."""
    now_s = timeutils.utcnow_ts()
    # One from the future would otherwise never go stale.
    oldest_s, newest_s = now_s - max_age_s, now_s + max_age_s
    loads, key = summary.loads, summary.STATS_KEY
    return [
        found
        if (found := loads(getattr(host, "stats", _NO_STATS).get(key)))
        and oldest_s <= found.at_s <= newest_s
        else None
        for host in hosts
    ]
