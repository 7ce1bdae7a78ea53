#!/bin/bash
# SPDX-License-Identifier: Apache-2.0
# Ranks are one job, with no setting. The second argument names the launcher.
# shellcheck source-path=SCRIPTDIR disable=SC2016
. "$(dirname "$0")/../shell.sh"

export launcher=${launcher:-$2}
need ip
enter_namespace "$0" "$2" /dev/shm
ip link set lo up
make_scratch
export TMPDIR=$scratch LD_LIBRARY_PATH=$simulator HYBRID_SYNC_WEIGHT=1
export HYBRID_SYNC_SIMULATED_GPUS=/dev/shm/gpus HYBRID_SYNC_THREADS=off
trap 'kill $(jobs -p) 2>/dev/null || true; wait; rm -rf "$scratch"' EXIT

# two_ranks NUMBER COMMAND...: that number tells one launch from another.
case $launcher in
openmpi)
    need mpirun.openmpi
    two_ranks() { exec mpirun.openmpi --allow-run-as-root --oversubscribe -n 2 "${@:2}"; }
    ;;
mpich)
    need mpirun.mpich
    two_ranks() { exec mpirun.mpich -launcher fork -hosts 127.0.0.1 -n 2 "${@:2}"; }
    ;;
*)
    # As torchrun and srun start them.
    two_ranks() {
        if [[ $launcher == torchrun ]]; then
            export WORLD_SIZE=2 MASTER_ADDR=localhost MASTER_PORT=2950$1
        else
            export SLURM_STEP_NUM_TASKS=2 SLURM_JOB_ID=7 SLURM_STEP_ID=$1
        fi
        trap 'kill $(jobs -p)' TERM
        setsid "${@:2}" &
        setsid "${@:2}" &
        wait
    }
    ;;
esac

rank=("$hybrid_sync" run "$simulator/step-loop" --seconds 30)
two_ranks 1 "${rank[@]}" &>/dev/null &
two_ranks 2 "${rank[@]}" &>/dev/null &

# A registration's name is process.JOB.ID.
processes_by_job() {
    find /dev/shm -name 'process.*' | cut -d. -f2 | sort | uniq -c | awk '{ print $1 }' | xargs
}
for _ in {1..400}; do
    [[ $(processes_by_job) != '2 2' ]] || break
    sleep 0.05
done
expect 0 '2 2' processes_by_job
