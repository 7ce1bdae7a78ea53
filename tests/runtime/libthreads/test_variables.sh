#!/bin/bash
# SPDX-License-Identifier: Apache-2.0
# What 'hybrid-sync run' tells known libraries.
# shellcheck source-path=SCRIPTDIR disable=SC2016
. "$(dirname "$0")/../shell.sh"

make_scratch
export HOME=$scratch HYBRID_SYNC_POLICY=adaptive
unset "${!OMP@}" "${!GOMP@}" "${!KMP@}" "${!OPENBLAS@}" LD_PRELOAD ASAN_OPTIONS
run=("$hybrid_sync" run)
here=$(dirname "$0")
ours=(printenv OMP_WAIT_POLICY OPENBLAS_THREAD_TIMEOUT OMPI_MCA_mpi_yield_when_idle)

expect 0 $'passivE\n017\n1' "${run[@]}" "${ours[@]}"
preloads=$build/lib/hybrid-sync/\$PLATFORM/libhybrid-sync
expect 0 "libm.so.6:$preloads-run.so:$preloads-threads.so" env LD_PRELOAD=libm.so.6 \
    "${run[@]}" "${run[@]}" printenv LD_PRELOAD
loops='sleep in programs started from here'
if [[ ${OLD_GLIBC-} ]]; then
    loops="those that yield $loops (the rest need glibc 2.35)"
fi
expect 0 "*threads: OMP_WAIT_POLICY=passivE OPENBLAS_THREAD_TIMEOUT=017
spin loops: $loops*" "${run[@]}" "$hybrid_sync" status

# Off means all of it, even what the boot has set.
for off in HYBRID_SYNC_POLICY=spin HYBRID_SYNC_THREADS=off HYBRID_SYNC_DISABLE=1; do
    expect 1 "$preloads-run.so" env OMP_WAIT_POLICY=passivE OPENBLAS_THREAD_TIMEOUT=017 $off \
        "${run[@]}" "${ours[@]}" LD_PRELOAD
    expect 0 '*threads: left alone*' env $off "$hybrid_sync" status
done

# The user's settings win.
expect 0 $'active\n30\n0' env OMP_WAIT_POLICY=active OPENBLAS_THREAD_TIMEOUT=30 \
    OMPI_MCA_mpi_yield_when_idle=0 "${run[@]}" "${ours[@]}"
expect 1 '' env OMP_WAIT_POLICY=passivE KMP_BLOCKTIME=5 \
    "${run[@]}" printenv OMP_WAIT_POLICY
mkdir "$HOME/.openmpi"
echo ' mpi_yield_when_idle = 0' >"$HOME/.openmpi/mca-params.conf"
expect 1 '' "${run[@]}" printenv OMPI_MCA_mpi_yield_when_idle

# And libgomp says so itself, also of those that come after ours.
cc -D_GNU_SOURCE -fopenmp "$here/pool.c" -o "$scratch/pool"
pool=(env OMP_DISPLAY_ENV=verbose "$scratch/pool")
expect 0 "*SPINCOUNT = '0'*sleeps" env OMP_WAIT_POLICY=passivE "${pool[@]}"
expect 0 "*SPINCOUNT = '77'*" env OMP_WAIT_POLICY=passivE GOMP_SPINCOUNT=77 "${pool[@]}"
expect 0 "*SPINCOUNT = '2000'*sleeps" "${run[@]}" "${pool[@]}"
expect 0 "*SPINCOUNT = '400'*sleeps" env HYBRID_SYNC_THREADS=known "${run[@]}" "${pool[@]}"
expect 0 "*SPINCOUNT = '77'*" "${run[@]}" env GOMP_SPINCOUNT=77 "${pool[@]}"
expect 0 "*SPINCOUNT = '0'*" "${run[@]}" env OMP_WAIT_POLICY=passive "${pool[@]}"
expect 0 "*SPINCOUNT = '30000000000'*" "${run[@]}" env OMP_WAIT_POLICY=active "${pool[@]}"

# A default that a library offers, as llama.cpp does, is not the user's choice.
offer=(python3 -c 'import ctypes, os, sys
ctypes.CDLL(None).setenv(b"KMP_BLOCKTIME", b"200", int(sys.argv[1]))
os.execvp("printenv", ["printenv", "KMP_BLOCKTIME"])')
expect 1 '' "${run[@]}" "${offer[@]}" 0
expect 0 200 "${run[@]}" "${offer[@]}" 1
expect 0 200 "${run[@]}" env OMP_WAIT_POLICY=active "${offer[@]}" 0
