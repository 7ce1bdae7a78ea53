# SPDX-License-Identifier: Apache-2.0
"""Foresee on which NUMA nodes a request's devices will be.

The free devices come from Nova's own PCI pools, which follow every claim. The
summary only says which of them are GPUs.
"""

from collections.abc import Mapping, Sequence
import operator
from typing import Any

from nova.pci import stats as pci_stats
from nova.pci import utils as pci_utils

from nova_gpu_sharing import summary
from nova_gpu_sharing.scheduler import demand as demands

Pool = Mapping[str, Any]

#: How many GPUs it gets; the load of their busiest node, from 0 to 1, or None
#: if unknown; and how far its devices are from each other, from 0 to 1.
Fit = tuple[int, float | None, float]

#: A device of unknown node may be near or not.
_MAYBE_APART = 0.5
#: GPUs on several nodes matter less than a GPU away from its RDMA device.
_SPLIT = 0.25


def free_gpus(host: Any, report: summary.Summary) -> int:
    free, vendor_of = report.free_vgpus, report.gpu_vendors.get
    if host.pci_stats is not None:
        for pool in host.pci_stats.pools:
            if vendor_of(pool["product_id"]) == pool["vendor_id"]:
                free += pool["count"]
    return free


class Locator:
    """Serves one request, on one thread."""

    def __init__(self, demand: demands.Demand) -> None:
        self._vgpus = demand.vgpus
        self._is_confined = demand.has_numa_topology
        self._requests = [_Request(r) for r in demand.pci_requests]

    def fit(self, host: Any, report: summary.Summary) -> Fit:
        """With the allocation candidate that Nova will claim."""
        candidates = host.allocation_candidates
        return self._fit(host, report, candidates[0] if candidates else None)

    def put_best_candidate_first(
        self, host: Any, report: summary.Summary
    ) -> None:
        """With PCI in placement, the first candidate picks the devices."""

        def rank(candidate: Any) -> tuple[float, float]:
            _, load, apart = self._fit(host, report, candidate)
            return apart, load or 0.0

        candidates = host.allocation_candidates
        if len(candidates) > 1 and any(
            request.providers(candidates[0]) for request in self._requests
        ):
            best = min(candidates, key=rank)
            candidates.insert(0, candidates.pop(candidates.index(best)))

    def _fit(self, host: Any, report: summary.Summary, candidate: Any) -> Fit:
        pools = () if host.pci_stats is None else host.pci_stats.pools
        vendor_of = report.gpu_vendors.get
        gpus = self._vgpus
        gpu_nodes: set[int | None] = set()
        other_nodes: set[int | None] = set()
        # Where Nova has a choice, one good node is enough.
        is_choice = self._is_confined
        for request in self._requests:
            is_gpu = False
            for pool in request.pools(pools, candidate, self._is_confined):
                is_gpu = vendor_of(pool["product_id"]) == pool["vendor_id"]
                (gpu_nodes if is_gpu else other_nodes).add(pool["numa_node"])
            if is_gpu:
                gpus += request.count
        if self._vgpus:
            # Placement picks the parent device, and tells us only its UUID.
            gpu_nodes.update(
                None if node.id == summary.UNKNOWN_NODE else node.id
                for node in report.nodes
                if node.free_vgpus
            )
        if not gpu_nodes:
            return gpus, None, 0.0

        if is_choice and gpu_nodes & other_nodes:
            gpu_nodes = other_nodes = gpu_nodes & other_nodes
        apart = 0.0
        if other_nodes:
            if None in gpu_nodes or None in other_nodes:
                apart = _MAYBE_APART
            else:
                apart = len(gpu_nodes - other_nodes) / len(gpu_nodes)
        if gpus > 1 and len(gpu_nodes) > 1 and not is_choice:
            apart = max(apart, _SPLIT)
        load = None
        for node_id, cpus, headroom, _, _, _, _ in report.nodes:
            if node_id in gpu_nodes:
                # Without shared CPUs there, its vCPUs cannot be near.
                used = 1 - headroom / cpus / 1000 if cpus else 1.0
                if load is None or used > load:
                    load = used
        return gpus, load, apart


class _Request:
    """One of Nova's PCI requests, read once."""

    def __init__(self, request: Any) -> None:
        self.count: int = request.count
        ignored = pci_stats.PciDeviceStats.ignored_spec_tags
        self._specs = [
            {key: value for key, value in spec.items() if key not in ignored}
            for spec in request.spec
        ]
        self._keys = tuple({key for spec in self._specs for key in spec})
        self._values = operator.itemgetter("vendor_id", *self._keys)
        self._matches: dict[object, bool] = {}
        # Nova's names for the request groups of its devices.
        self._groups = [
            f"{request.request_id}-{index}" for index in range(self.count)
        ]

    def providers(self, candidate: Any) -> list[str]:
        """Empty unless placement tracks these devices."""
        mappings = candidate["mappings"] if candidate else ()
        if not self._groups or self._groups[0] not in mappings:
            return []
        return [mappings[group][0] for group in self._groups]

    def pools(
        self, pools: Sequence[Pool], candidate: Any, every: bool
    ) -> list[Pool]:
        """Those that Nova will take from, or every one that it might."""
        if providers := self.providers(candidate):
            return [pool for pool in pools if pool.get("rp_uuid") in providers]
        found, wanted = [], self.count
        for pool in pools:
            if pool["count"] and self._match(pool):
                found.append(pool)
                wanted -= pool["count"]
                if wanted <= 0 and not every:
                    break
        return found

    def _match(self, pool: Pool) -> bool:
        # Nova's test is slow, and a cloud has few kinds of device.
        try:
            kind = self._values(pool)
        except KeyError:
            kind = tuple(map(pool.get, self._keys))
        matches = self._matches.get(kind)
        if matches is None:
            matches = pci_utils.pci_device_prop_match(pool, self._specs)
            self._matches[kind] = matches
        return matches
