# SPDX-License-Identifier: Apache-2.0
# shellcheck shell=sh
# The first steps of every init script here.
/bin/busybox --install -s /bin
export PATH=/usr/local/bin:/bin
mount -t proc proc /proc
mount -t sysfs sysfs /sys
mount -t devtmpfs devtmpfs /dev
for module in /modules/*; do
    [ ! -e "$module" ] || insmod "$module"
done
