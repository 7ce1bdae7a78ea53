#!/bin/bash
# SPDX-License-Identifier: Apache-2.0
# A monitor that is started inside a job shows that job's use and cap.
# shellcheck source-path=SCRIPTDIR
. "$(dirname "$0")/../system.sh"
enter_system "$0" "$@"

install_driver /run/driver
export LD_LIBRARY_PATH=/run/driver HYBRID_SYNC_SIMULATED_GPUS=/run/gpus
holder=$tests/fair/holder smi=$tests/fair/smi
run=("$hybrid_sync" run)
whole='40460 of 81920'

expect 0 "$whole" "${run[@]}" --weight 2 "$holder" "$smi"
expect 0 '600 of 1024' "${run[@]}" --gpu-memory 1G "$holder" "$smi"
expect 0 '600 of 1024' "${run[@]}" --gpu-memory 1G "$holder" LD_BIND_NOW=1 setsid -w "$smi"
expect 0 '0 of 1024' "${run[@]}" --gpu-memory 1G "$holder" "${run[@]}" --gpu-memory 1G "$smi"
expect 0 "$whole" "${run[@]}" --gpu-memory 1G env HYBRID_SYNC_DISABLE=1 "$smi"

echo 'gpu-memory = 1G' >/etc/hybrid-sync.conf
expect 0 '*' "$hybrid_sync" activate
expect 0 '600 of 1024' "$holder" "$smi"
expect 0 "$whole" "$holder" HYBRID_SYNC_GPU_MEMORY=none "$smi"

# The process groups of a container are one job, and another container is another.
container=(unshare --mount --pid --fork --mount-proc)
expect 0 '600 of 1024' "${container[@]}" "$holder" setsid -w "$smi"
expect 0 '0 of 1024' "${container[@]}" "$holder" "${container[@]}" "$smi"
