#!/bin/busybox sh
# SPDX-License-Identifier: Apache-2.0
# shellcheck shell=sh
# The lab's guest has no network. It takes commands on its serial console.
# shellcheck source=nova_gpu_sharing/lab/data/boot.sh
. /boot.sh

# Nova's stop and soft reboot press the power button.
mkdir -p /etc/acpi/PWRF
printf '#!/bin/sh\npoweroff -f\n' >/etc/acpi/PWRF/00000080
chmod +x /etc/acpi/PWRF/00000080
acpid -l /dev/null -p /run/acpid.pid

hybrid-sync read-flavor
hybrid-sync status

stty -echo
echo "The guest is up."
# Not in init itself: each orphan that it reaps would interrupt a write.
(
    while read -r token command; do
        [ -n "$token" ] || continue
        echo "$token begin"
        sh -c "$command" </dev/null
        printf '\n%s end %s\n' "$token" $?
    done
)
poweroff -f
