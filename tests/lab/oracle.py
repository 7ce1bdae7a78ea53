# SPDX-License-Identifier: Apache-2.0
"""Compare what the kernel enforces with what Nova's records call for.

The driver learns about instances from their domains. This learns about them
from the API, so a fault in reading or writing a domain cannot hide.
"""

import re

from nova_gpu_sharing import planning
from nova_gpu_sharing import specs

RUNNING = {"ACTIVE", "PAUSED", "RESCUE", "VERIFY_RESIZE"}
# The default is a few milliseconds, and kernels before 6.12 report 0.
SHORT_SLICE_NS = planning.Policy().slice_ns


def cpus(text):
    return {int(cpu) for cpu in text.split(",") if cpu}


def has_slices(domain):
    return any(vcpu.slice_ns for vcpu in domain.vcpus)


def _nodes(lab_host):
    """The NUMA node of each online CPU."""
    rows = lab_host.run(["lscpu", "--parse=CPU,NODE"]).splitlines()
    pairs = (row.split(",") for row in rows if not row.startswith("#"))
    return {int(cpu): int(node or 0) for cpu, node in pairs}


def is_concur(lab_host):
    """As nova-compute has measured it. wide_neighbour.py tests that."""
    config = lab_host.config_file.read_text()
    state = re.search(r"(?m)^state_path *= *(.*)", config)[1]
    record = f"{state}/gpu_sharing_cgroup_mode"
    script = 'cat "$0" 2>/dev/null || :'
    return lab_host.run(["sh", "-c", script, record]).strip() == "concur"


def _dedicated(flavor):
    mask = flavor.extra_specs.get("hw:cpu_dedicated_mask", "")
    return cpus(mask)


def _tenant(record, domain, nodes):
    flavor = record.flavor
    dedicated = _dedicated(flavor)
    bound = any(key.startswith("hw:") for key in flavor.extra_specs)
    sharing = specs.parse(flavor.extra_specs, flavor.vcpus, len(dedicated))
    shared = [v for n, v in enumerate(domain.vcpus) if n not in dedicated]
    shares = flavor.extra_specs.get("quota:cpu_shares")
    return planning.Tenant(
        record.id,
        tuple(
            planning.Vcpu(
                index,
                nodes[vcpu.cpus[0]] if bound else None,
                vcpu.cpus[0] if len(vcpu.cpus) == 1 else None,
            )
            for index, vcpu in enumerate(domain.vcpus)
            if index not in dedicated
        ),
        sharing or specs.Sharing(),
        # Only the emulated host has a GPU.
        gpu_nodes=(1,) * ("pci_passthrough:alias" in flavor.extra_specs),
        dedicated_vcpus=len(dedicated),
        own_weight=int(shares) if shares else None,
        # Either state is right; which one it is in depends on its use.
        boosted=domain.quota_millicores is not None,
        floats=domain.quota_millicores is None
        and all(len(vcpu.cpus) > 1 for vcpu in shared),
    )


def _stock(tenant, host):
    return planning.Tuning(
        pins={vcpu.index: host.allowed(vcpu.node) for vcpu in tenant.vcpus},
        emulator_pin=host.shared,
        weight=tenant.base_weight(host),
        domain_quota=None,
        vcpu_quota=None,
        slice_ns=None,
        idle=False,
        entitlement_millicores=0,
    )


def _millicores(bandwidth):
    return round(bandwidth.millicores) if bandwidth else None


def _compare(tuning, domain, host):
    """Yields (what, planned, enforced)."""
    yield "idle", tuning.idle, domain.idle
    if not tuning.idle:  # The kernel gives an idle group a weight of its own.
        weight = round(domain.weight * host.cgroup.default_weight)
        yield "weight", tuning.weight, weight
    yield "quota", _millicores(tuning.domain_quota), domain.quota_millicores
    if tuning.domain_quota:
        yield "period", tuning.domain_quota.period_us, domain.period_us
    if domain.burst_us is not None:
        yield "burst", tuning.burst_us, domain.burst_us
    if tuning.emulator_pin:
        yield "emulator", sorted(tuning.emulator_pin), domain.emulator_cpus
    for index, pin in tuning.pins.items():
        vcpu = domain.vcpus[index]
        limit = _millicores(tuning.vcpu_quota)
        yield f"vCPU {index} pin", sorted(pin), vcpu.cpus
        yield f"vCPU {index} limit", limit, vcpu.limit_millicores
        short = vcpu.slice_ns == SHORT_SLICE_NS
        yield (
            f"vCPU {index} short slice",
            has_slices(domain) and bool(tuning.slice_ns),
            short,
        )


def running(lab_host, records):
    """Those of Nova's records that should have a domain there, by UUID."""
    return {
        record.id: record
        for record in records
        if record.compute_host == lab_host.name and record.status in RUNNING
    }


def inputs(lab_host, records, domains):
    """The planner's host and tenants. Both mappings are by UUID."""
    nodes = _nodes(lab_host)
    shared = cpus(lab_host.spec.cpu_shared_set) & nodes.keys()
    host = planning.Host(
        tuple(planning.Cpu(cpu, nodes[cpu]) for cpu in sorted(shared)),
        planning.Cgroup(next(iter(domains.values())).cgroup_version),
        len(nodes) if is_concur(lab_host) else 1,
    )
    return host, [_tenant(records[u], domains[u], nodes) for u in records]


def faults(lab_host, records, was_reconfigured=False):
    """All that is wrong on a host, in words.

    :param was_reconfigured: Its shared set has changed. Stock Nova leaves
        guests on the earlier one, and so does a host where no instance uses
        the specs.
    """
    records = running(lab_host, records)
    domains = lab_host.domains()
    if records.keys() != domains.keys():
        return [
            f"{lab_host.name} runs {sorted(domains)}, not {sorted(records)}"
        ]
    if not domains:
        return []
    host, tenants = inputs(lab_host, records, domains)
    unchecked = ()
    if lab_host.spec.stock or all(
        tenant.sharing == specs.Sharing() for tenant in tenants
    ):
        plan = {tenant.uuid: _stock(tenant, host) for tenant in tenants}
        unchecked = ("pin", "emulator") if was_reconfigured else ()
    else:
        plan = planning.plan(host, tenants)
    return [
        f"{records[uuid].name} on {lab_host.name}: {what} is {found}, "
        f"not {planned}"
        for uuid, tuning in plan.items()
        for what, planned, found in _compare(tuning, domains[uuid], host)
        if planned != found and not what.endswith(unchecked)
    ]
