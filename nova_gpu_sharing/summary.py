# SPDX-License-Identifier: Apache-2.0
"""What a host tells the scheduler, as one entry of its compute node's stats.

The text is ``HEADER,NODES,GPUS``. The first two are 32-bit words in
hexadecimal, not JSON: one request may read 10,000 summaries, and parsing JSON
alone took a tenth of Nova's own time for each host.

This is a stored format: hosts and schedulers are upgraded at different times.
A release may add sections before the last. Other changes need a new version.
"""

from collections.abc import Iterable, Mapping
import dataclasses
import functools
import struct
from typing import NamedTuple

STATS_KEY = "gpu_sharing"
VERSION = 1

_MAX_WORD = 2**32 - 1
#: The node of a device whose firmware names none.
UNKNOWN_NODE = _MAX_WORD

#: From a host that runs the driver and could not describe itself.
BLANK = f"{VERSION:08x}"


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


@dataclasses.dataclass(frozen=True)
class Summary:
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
    #: What an instance needs beside each GPU or vGPU; 0 on a host with none.
    vcpus_per_gpu: int = 0
    ram_mb_per_gpu: int = 0
    free_vgpus: int = 0
    nodes: tuple[Node, ...] = ()
    #: The PCI vendor of each product that is a GPU.
    gpu_vendors: Mapping[str, str] = dataclasses.field(default_factory=dict)

    def dumps(self) -> str:
        words = _words([VERSION, *(getattr(self, n) for n in _NUMBERS)])
        rows = _words(word for node in self.nodes for word in node)
        gpus = sorted(f"{v}:{p}" for p, v in self.gpu_vendors.items())
        return f"{words},{rows},{' '.join(gpus)}"


#: The version, then a Summary's numbers in order. Quicker to read than one.
Header = tuple[int, ...]
_NUMBERS = [field.name for field in dataclasses.fields(Summary)[:-2]]
AT = 1 + _NUMBERS.index("at_s")

_HEADER = struct.Struct(f">{1 + len(_NUMBERS)}I")
_HEADER_CHARS = 9 * (1 + len(_NUMBERS)) - 1
_NODE = struct.Struct(f">{len(Node._fields)}I")


def loads(text: str | None) -> Summary | None:
    """None for a summary that this release cannot read."""
    if text is None or (words := header(text)) is None:
        return None
    return Summary(
        **dict(zip(_NUMBERS, words[1:], strict=True)),
        nodes=tuple(map(Node._make, node_rows(text))),
        gpu_vendors=gpu_vendors(gpu_section(text)),
    )


# A host's text lasts for a minute, and so for many of a busy cloud's requests.
@functools.lru_cache(maxsize=16_384)
def header(text: str | None) -> Header | None:
    if not text:
        return None
    try:
        words = _HEADER.unpack(bytes.fromhex(text[:_HEADER_CHARS]))
    except (ValueError, struct.error):
        return None
    return words if words[0] == VERSION else None


def node_rows(text: str) -> list[tuple[int, ...]]:
    """Each Node, as a plain tuple; none if the section is damaged."""
    try:
        return list(_NODE.iter_unpack(bytes.fromhex(text.split(",")[1])))
    except (IndexError, ValueError, struct.error):
        return []


def gpu_section(text: str) -> str:
    return text.rpartition(",")[2]


@functools.lru_cache(maxsize=256)
def gpu_vendors(section: str) -> Mapping[str, str]:
    return {ids[5:]: ids[:4] for ids in section.split() if ":" in ids}


def _words(numbers: Iterable[int]) -> str:
    return " ".join(f"{min(max(n, 0), _MAX_WORD):08x}" for n in numbers)
