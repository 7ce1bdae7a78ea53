#!/bin/bash
# SPDX-License-Identifier: Apache-2.0
# The real Open MPI or MPICH, as the second argument says, in a network namespace
# of its own.
# shellcheck source-path=SCRIPTDIR
. "$(dirname "$0")/../shell.sh"

export mpi=${mpi:-$2}
[[ $mpi != mpich || ! ${OLD_GLIBC-} ]] || skip 'glibc 2.35'
need "mpicc.$mpi" "mpirun.$mpi" ip
enter_namespace "$0" "$2"
ip link set lo up
make_scratch
export TMPDIR=$scratch
unset "${!OMPI@}"
"mpicc.$mpi" -D_GNU_SOURCE "$(dirname "$0")/ranks.c" -o "$scratch/ranks"
if [[ $mpi == mpich ]]; then
    options=(-launcher fork -hosts 127.0.0.1)
else
    options=(--allow-run-as-root --oversubscribe --bind-to none
        --mca pml ob1 --mca btl 'self,vader')
fi
mpirun=("mpirun.$mpi" "${options[@]}" -n 2 "$scratch/ranks")

expect 0 '*2550 spins' "${mpirun[@]}"
# On a busy machine a yield can give the CPU away for a whole wait.
for _ in {1..20}; do
    result=$("$hybrid_sync" run "${mpirun[@]}" 2>&1)
    [[ $result == *'2550 spins' ]] || break
done
expect 0 '*2550 sleeps' echo "$result"
[[ $mpi != mpich ]] || expect 0 '*2550 spins' "$hybrid_sync" run "${mpirun[@]}" multiple
