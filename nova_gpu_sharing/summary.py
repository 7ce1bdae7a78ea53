# SPDX-License-Identifier: Apache-2.0
"""What a host tells the scheduler, as one entry of its compute node's stats.

This is a stored format: hosts and schedulers are upgraded at different times.
"""

import dataclasses
import functools
import json

STATS_KEY = "gpu_sharing"
VERSION = 1


@dataclasses.dataclass(frozen=True)
class Summary:
    shared_cpus: int
    #: Those of running instances, without the idle class.
    shared_vcpus: int
    latency_vcpus: int

    def dumps(self) -> str:
        fields = {"version": VERSION, **dataclasses.asdict(self)}
        return json.dumps(fields, separators=(",", ":"))


@functools.lru_cache(maxsize=32_768)
def loads(text: str) -> Summary | None:
    """None for a summary that this release cannot read."""
    try:
        fields = json.loads(text)
        if fields["version"] != VERSION:
            return None
        return Summary(
            *(int(fields[field.name]) for field in dataclasses.fields(Summary))
        )
    except (KeyError, TypeError, ValueError):
        return None
