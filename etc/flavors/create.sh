#!/bin/bash
# SPDX-License-Identifier: Apache-2.0
#
# Create the example flavors in the cloud that OS_CLOUD or OS_AUTH_URL names.
# A flavor that exists is left as it is.
set -euo pipefail

usage="Usage: $0 [--gpu ALIAS [--infiniband ALIAS]] [--vgpu]
Each ALIAS is the name of a [pci] alias in nova.conf. The flavors whose
hardware is not named are left out."

refuse() {
    printf '%s\n%s\n' "$1" "$usage" >&2
    exit 2
}

gpu='' infiniband='' vgpu=''
while (($#)); do
    case $1 in
    --gpu | --infiniband)
        [[ ${2:-} =~ ^[^-:,][^:,]*$ ]] ||
            refuse "$1 needs the name of an alias, not '${2:-}'."
        printf -v "${1#--}" %s "$2"
        shift
        ;;
    --vgpu) vgpu=yes ;;
    -h | --help) echo "$usage" && exit ;;
    *) refuse "'$1' is not an option." ;;
    esac
    shift
done
[[ $gpu || ! $infiniband ]] || refuse "--infiniband needs --gpu too."

existing=$(openstack flavor list --all --format value --column Name)

create() {
    if grep -qxF -- "$1" <<<"$existing"; then
        echo "$1 exists"
    else
        openstack flavor create "$@" >/dev/null
        echo "$1 created"
    fi
}

# A batch tenant that takes only the CPU time that nobody else wants. Its RAM
# is small, because RAM is what the GPUs beside it need.
create batch.idle --vcpus 8 --ram 8192 --disk 40 \
    --property gpu_sharing:class=idle

if [[ $gpu ]]; then
    create gpu.shared --vcpus 4 --ram 32768 --disk 100 \
        --property "pci_passthrough:alias=$gpu:1" \
        --property gpu_sharing:class=latency \
        --property resources:CUSTOM_GUARANTEED_MILLICORES=2000

    # With no NUMA topology it fits wherever four GPUs are free. Its vCPUs
    # are divided among the nodes that they are on.
    create gpu4.shared --vcpus 8 --ram 131072 --disk 100 \
        --property "pci_passthrough:alias=$gpu:4" \
        --property gpu_sharing:class=latency \
        --property resources:CUSTOM_GUARANTEED_MILLICORES=4000
fi

# For GPUDirect RDMA. One guest node and the "required" policy make Nova put
# both devices, the vCPUs and the memory on one host node, or refuse the host.
# It needs NUMATopologyFilter, and 1 GiB pages on the hosts.
if [[ $infiniband ]]; then
    create gpu.infiniband --vcpus 4 --ram 32768 --disk 100 \
        --property "pci_passthrough:alias=$gpu:1,$infiniband:1" \
        --property hw:numa_nodes=1 \
        --property hw:pci_numa_affinity_policy=required \
        --property hw:mem_page_size=1GB \
        --property gpu_sharing:class=latency \
        --property resources:CUSTOM_GUARANTEED_MILLICORES=2000
fi

# The hosts need [devices] enabled_mdev_types.
if [[ $vgpu ]]; then
    create vgpu.shared --vcpus 2 --ram 8192 --disk 40 \
        --property resources:VGPU=1 \
        --property gpu_sharing:class=latency \
        --property resources:CUSTOM_GUARANTEED_MILLICORES=500
fi
