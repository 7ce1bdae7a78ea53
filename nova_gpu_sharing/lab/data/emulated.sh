#!/bin/busybox sh
# SPDX-License-Identifier: Apache-2.0
# shellcheck shell=sh disable=SC1091,SC2154
# An emulated host boots into the real machine's root, which is read-only.
. /boot.sh
. /settings
set -e

ip link set lo up
ip link set eth0 up
ip address add "$address/24" dev eth0

mkdir /host
share=trans=virtio,msize=512000
mount -t 9p -o "$share,ro,cache=loose" root /host
mount -t 9p -o "$share,cache=mmap" state "/host$state"
for directory in dev proc sys; do
    mount --move /$directory /host/$directory
done
mkdir /host/dev/pts
mount -t devpts devpts /host/dev/pts
mount -t cgroup2 cgroup2 /host/sys/fs/cgroup
mount -t tmpfs tmpfs /host/run
mount -t tmpfs tmpfs /host/var/tmp

# The shell stays, to reap the daemons.
export PATH=/usr/sbin:/usr/bin
exec /bin/switch_root /host /bin/sh -c "$agent; exit"
