# SPDX-License-Identifier: Apache-2.0
"""What the filter and the weigher add to the time of Nova's default set.

Usage: python -m benchmarks.scheduler.cost [HOSTS ...]
"""

import gc
import random
import statistics
import sys
import time

from nova.scheduler import filters
from nova.scheduler import weights
from nova.scheduler.filters import pci_passthrough_filter
from oslo_utils import timeutils

from benchmarks.scheduler import nova_objects
from nova_gpu_sharing import offers
from nova_gpu_sharing import scheduler
from nova_gpu_sharing import summary
from nova_gpu_sharing.scheduler import flavor_rule

CPU_HOST = nova_objects.Hardware(cpus=64, ram_gb=384)
GPU_HOST = nova_objects.Hardware(cpus=96, ram_gb=768, gpus=8, nics=2)

#: A request and the hosts that placement offers it.
CASES = {
    "CPU tenant": (nova_objects.Flavor(4, 16), [CPU_HOST] * 3 + [GPU_HOST]),
    "Guaranteed": (
        nova_objects.Flavor(4, 16, is_guaranteed=True),
        [CPU_HOST] * 3 + [GPU_HOST],
    ),
    "GPU": (nova_objects.Flavor(8, 64, gpus=1), [GPU_HOST]),
    "GPU + RDMA": (nova_objects.Flavor(8, 64, gpus=1, nics=1), [GPU_HOST]),
}


def build(count, kinds, rng):
    hosts = []
    for index in range(count):
        kind = kinds[index % len(kinds)]
        host = nova_objects.host_state(f"host{index}", kind)
        host.service = {
            "disabled": False,
            "last_seen_up": timeutils.utcnow(),
            "created_at": None,
        }
        host.allocation_candidates = [{"mappings": {"": [host.host]}}]
        host.vcpus_used = rng.randrange(3 * kind.cpus)
        host.free_ram_mb = rng.randrange(65_536, host.free_ram_mb)
        del host.pci_stats.pools[: rng.randrange(kind.gpus or 1)]
        cpus = kind.cpus // nova_objects.NODES
        host.stats[summary.STATS_KEY] = summary.Summary(
            at_s=timeutils.utcnow_ts(),
            shared_cpus=kind.cpus,
            cpu_permille=rng.randrange(1000),
            memory_permille=rng.randrange(1000),
            network_permille=rng.randrange(500),
            delay_permille=rng.randrange(100),
            latency_delay_permille=rng.randrange(50) if kind.gpus else 0,
            measured_vcpus=host.vcpus_used,
            known_vcpus=host.vcpus_used,
            vcpus_per_gpu=8 if kind.gpus else 0,
            ram_mb_per_gpu=65_536 if kind.gpus else 0,
            gpu_vendors=nova_objects.GPU_VENDORS if kind.gpus else {},
            nodes=tuple(
                summary.Node(node, cpus, rng.randrange(1000 * cpus))
                for node in range(nova_objects.NODES)
            ),
        ).dumps()
        if kind.gpus:
            host.stats["num_instances"] = "0"
            host.stats[offers.SPARE_KEY] = str(rng.randrange(2000, 12_000))
        hosts.append(host)
    return hosts


def seconds(filter_list, weigher_list, hosts, spec):
    start = time.process_time()
    passed = nova_objects.FILTERS.get_filtered_objects(
        filter_list, hosts, spec
    )
    weighed = nova_objects.WEIGHTS.get_weighed_objects(
        weigher_list, passed, spec
    )
    elapsed = time.process_time() - start
    assert len(weighed) == len(hosts)
    return elapsed


def load_again(hosts):
    """Each request gets new strings from the database, not yet hashed."""
    for host in hosts:
        text = host.stats[summary.STATS_KEY]
        host.stats[summary.STATS_KEY] = text.encode().decode()


def flavor_rule_seconds(spec):
    start = time.process_time()
    flavor_rule.apply(None, spec)
    return time.process_time() - start


def measure(hosts, spec):
    """Microseconds a host: Nova's default set, and what ours add to it."""
    by_name = {cls.__name__: cls for cls in filters.all_filters()}
    enabled = nova_objects.CONF.filter_scheduler.enabled_filters
    stock = (
        [by_name[name]() for name in enabled],
        [cls() for cls in weights.all_weighers()],
    )
    ours = [scheduler.GpuSharingFilter()], [scheduler.GpuSharingWeigher()]
    rounds = []
    for _ in range(max(9, 20_000 // len(hosts))):
        # The difference of two long runs would be mostly noise. So ours run
        # alone, less what the handlers spend with nothing to run.
        load_again(hosts)
        base = seconds(*stock, hosts, spec)
        added = seconds(*ours, hosts, spec) - seconds([], [], hosts, spec)
        rounds.append((base, added + flavor_rule_seconds(spec)))
    return [
        1e6 * statistics.median(times) / len(hosts)
        for times in zip(*rounds, strict=True)
    ]


def pci_filter_us(hosts, spec):
    """What Nova needs beside its default set to place a device at all."""
    sample = hosts[:100]
    pci = [pci_passthrough_filter.PciPassthroughFilter()]
    times = [seconds(pci, [], sample, spec) for _ in range(5)]
    return 1e6 * statistics.median(times) / len(sample)


def main():
    nova_objects.CONF.set_override("service_down_time", 3600)
    nova_objects.CONF.set_override("summary_max_age", 3600, "gpu_sharing")
    print("Median CPU microseconds for each host")
    print("request       hosts default  ours  added  PCI filter  added then")
    for name, (flavor, kinds) in CASES.items():
        for count in map(int, sys.argv[1:] or (100, 1000, 10_000)):
            hosts = build(count, kinds, random.Random(count))
            spec = nova_objects.request(flavor)
            # Or either side may be charged for a scan of all the hosts.
            gc.collect()
            gc.freeze()
            base, added = measure(hosts, spec)
            row = f"{name:12}{count:7}{base:8.1f}{added:6.1f}"
            row += f"{added / base:7.1%}"
            if flavor.gpus:
                pci = pci_filter_us(hosts, spec)
                row += f"{pci:12.1f}{added / (base + pci):12.1%}"
            print(row, flush=True)


if __name__ == "__main__":
    main()
