# SPDX-License-Identifier: Apache-2.0
"""Find the summaries in Nova's state of the hosts."""

from collections.abc import Iterable
from typing import Any

from oslo_utils import timeutils

from nova_gpu_sharing import summary


def runs_driver(hosts: Iterable[Any]) -> list[Any]:
    """The hosts that publish a summary, even a stale or unreadable one."""
    key = summary.STATS_KEY
    # A node that has not reported yet has no stats at all.
    return [host for host in hosts if key in getattr(host, "stats", ())]


def headers(
    hosts: Iterable[Any], max_age_s: int
) -> list[summary.Header | None]:
    """None where the summary is missing, unreadable or stale."""
    now_s = timeutils.utcnow_ts()
    # One from the future would otherwise never go stale.
    oldest_s, newest_s = now_s - max_age_s, now_s + max_age_s
    read, key, at = summary.header, summary.STATS_KEY, summary.AT
    return [
        header
        if (stats := getattr(host, "stats", None))
        and (header := read(stats.get(key)))
        and oldest_s <= header[at] <= newest_s
        else None
        for host in hosts
    ]
