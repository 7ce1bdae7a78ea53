# SPDX-License-Identifier: Apache-2.0
"""What a host tells the scheduler, as one entry of its compute node's stats.

This is a stored format: hosts and schedulers are upgraded at different times.
A release may add keys, and columns at the end of a node's row. Any other
change needs a new version.
"""

from collections.abc import Mapping
import functools
import json
import operator
from typing import NamedTuple

STATS_KEY = "gpu_sharing"
VERSION = 1

#: From a host that runs the driver and could not describe itself.
BLANK = json.dumps({"version": VERSION})

#: The node of a device whose firmware names none.
UNKNOWN_NODE = -1


# Tuples, not dataclasses: one request may have to read 10,000 of these.
class Node(NamedTuple):
    id: int
    shared_cpus: int = 0
    #: CPU time that was idle, or used only by the idle class.
    headroom_millicores: int = 0
    #: The shared vCPUs that a NUMA topology confines to this node, and their
    #: guarantees. Stopped instances count.
    confined_vcpus: int = 0
    guaranteed_millicores: int = 0
    free_gpus: int = 0
    free_vgpus: int = 0


class Summary(NamedTuple):
    #: Seconds since the Unix epoch.
    at_s: int
    shared_cpus: int
    cpu_permille: int = 0
    memory_permille: int = 0
    #: Of the busiest link, in its busier direction.
    network_permille: int = 0
    #: The time that vCPUs spent in run queues, for each shared CPU.
    delay_permille: int = 0
    #: The same for each vCPU of the latency instance that waited most.
    latency_delay_permille: int = 0
    #: The shared vCPUs that ran throughout, and so caused ``cpu_permille``.
    measured_vcpus: int = 0
    #: Those, and the ones that add no load: stopped, idle class, dedicated.
    #: Whatever Nova counts beyond this has arrived since.
    known_vcpus: int = 0
    #: What an instance needs beside each GPU or vGPU.
    vcpus_per_gpu: int = 0
    ram_mb_per_gpu: int = 0
    free_vgpus: int = 0
    #: The PCI vendor of each product that is a GPU.
    gpu_vendors: Mapping[str, str] = {}
    nodes: tuple[Node, ...] = ()

    def dumps(self) -> str:
        fields = {"version": VERSION, **self._asdict()}
        return json.dumps(fields, separators=(",", ":"))


_numbers = operator.itemgetter(*Summary._fields[:-2])
_COLUMNS = len(Node._fields)


def _refuse(text: str) -> None:
    raise ValueError(text)


_decode = json.JSONDecoder(
    parse_float=_refuse, parse_constant=_refuse
).raw_decode


@functools.lru_cache(maxsize=32_768)
def loads(text: str | None) -> Summary | None:
    """None for a summary that this release cannot read."""
    if not text:
        return None
    try:
        fields, _ = _decode(text)
        if fields["version"] != VERSION:
            return None
        numbers = _numbers(fields)
        nodes = [Node._make(row[:_COLUMNS]) for row in fields["nodes"]]
        # Adding them up is the quickest proof that all are numbers.
        float(sum(map(sum, nodes), sum(numbers)))
        return Summary._make(
            (*numbers, {**fields["gpu_vendors"]}, tuple(nodes))
        )
    except (KeyError, OverflowError, TypeError, ValueError):
        return None
