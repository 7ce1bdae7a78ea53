#!/bin/bash
# SPDX-License-Identifier: Apache-2.0
# What 'hybrid-sync run' tells known libraries, and other languages under it.
# shellcheck source-path=SCRIPTDIR disable=SC2016
. "$(dirname "$0")/../../tests/shell.sh"

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
export HOME=$scratch HYBRID_SYNC_POLICY=adaptive
unset "${!OMP@}" "${!GOMP@}" "${!KMP@}" "${!OPENBLAS@}" LD_PRELOAD ASAN_OPTIONS
run=("$hybrid_sync" run)
here=$(dirname "$0")
library=$build/lib/hybrid-sync/libhybrid-sync-threads.so
ours=(printenv OMP_WAIT_POLICY OPENBLAS_THREAD_TIMEOUT OMPI_MCA_mpi_yield_when_idle)

expect 0 $'passivE\n017\n1' "${run[@]}" "${ours[@]}"
expect 0 "libm.so.6:$library" env LD_PRELOAD=libm.so.6 \
    "${run[@]}" "${run[@]}" printenv LD_PRELOAD
expect 0 '*threads: OMP_WAIT_POLICY=passivE OPENBLAS_THREAD_TIMEOUT=017
spin loops: sleep in programs started from here' "${run[@]}" "$hybrid_sync" status

# Off means all of it, even what the boot has set.
for off in HYBRID_SYNC_POLICY=spin HYBRID_SYNC_THREADS=off HYBRID_SYNC_DISABLE=1; do
    expect 1 '' env OMP_WAIT_POLICY=passivE OPENBLAS_THREAD_TIMEOUT=017 $off \
        "${run[@]}" "${ours[@]}" LD_PRELOAD
    expect 0 '*threads: left alone' env $off "$hybrid_sync" status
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

# A sanitizer usually refuses to start behind a preloaded library.
cc -fsanitize=address -x c - -o "$scratch/sanitized" <<<'int main(void) { return 7; }'
if setarch "$(uname -m)" --addr-no-randomize true 2>/dev/null; then
    expect 7 '' setarch "$(uname -m)" --addr-no-randomize "${run[@]}" "$scratch/sanitized"
fi

# The loader keeps the library out of a privileged program, and says nothing.
if ((EUID == 0)) && ! grep -qw nosuid <(findmnt -no OPTIONS -T "$scratch"); then
    install -g 65534 -m 2755 "$(command -v grep)" "$scratch/privileged"
    expect 0 '[1-9]' "${run[@]}" grep -c "$library" /proc/self/maps
    expect 1 0 "${run[@]}" "$scratch/privileged" -c "$library" /proc/self/maps
fi

# Runtimes with their own signals, stacks and generated code.
expect 0 '4499998500000 4499998500000' "${run[@]}" python3 -X faulthandler -c '
import concurrent.futures as f, signal
signal.signal(signal.SIGRTMAX, print)
with f.ThreadPoolExecutor() as threads, f.ProcessPoolExecutor(1) as processes:
    print(*(p.submit(sum, range(3000000)).result() for p in (threads, processes)))'
if command -v go >/dev/null; then
    go build -buildmode=pie -o "$scratch/spinner" "$here/spinner.go"
    expect 0 50 "${run[@]}" "$scratch/spinner"
fi
if command -v javac >/dev/null; then
    expect 0 50 "${run[@]}" java "$here/Spinner.java"
fi
