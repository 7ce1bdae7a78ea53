#!/bin/bash
# SPDX-License-Identifier: Apache-2.0
# On a real GPU, with nvcc, PyTorch and pynvml: the cap holds on every route and
# NVML shows it, and a job that takes turns sees what it sees alone. The argument
# is the build directory. It goes on after a failure, and lists them at the end.
set -uo pipefail

here=$(dirname "$0")
build=$1
run=("$build/bin/hybrid-sync" run)
failed=()
# So that CUDA and NVML number the GPUs alike.
export CUDA_DEVICE_ORDER=PCI_BUS_ID

# check TITLE COMMAND...
check() {
    echo "== $1"
    "${@:2}" || failed+=("$1")
}

compile() {
    local name compilers=() status=0
    for name in cap churn results; do
        nvcc -O2 -arch=native "$here/$name.cu" -o "$build/$name" -lcuda &
        compilers+=($!)
    done
    for compiler in "${compilers[@]}"; do
        wait "$compiler" || status=1
    done
    return $status
}

record_results() {
    "$build/results" >"$build/results.txt"
}

compare_results() {
    "${run[@]}" --weight 2 --gpu-memory 60G "$build/results" |
        diff -U 4 "$build/results.txt" - &&
        echo "$(wc -l <"$build/results.txt") results are the same."
}

start_rival() {
    local answer
    [[ ${rival[1]-} ]] && echo >&"${rival[1]}" &&
        read -rt 60 answer <&"${rival[0]}" && [[ $answer == held ]]
}

compare_uncapped_nvml() {
    local smi=(nvidia-smi --query-gpu=memory.total --format=csv) plain
    plain=$("${smi[@]}") && diff - <("${run[@]}" --weight 1 "${smi[@]}") <<<"$plain"
}

# It imports PyTorch meanwhile, and leaves the GPU alone until it is started.
coproc rival { exec "${run[@]}" --weight 1 --gpu-memory 2G python3 "$here/rival.py"; }
rival_id=$!
trap 'kill "$rival_id"' EXIT
# The rival may have died.
trap : PIPE

check 'compiling' compile
check 'churn with no cap' "${run[@]}" timeout 20 "$build/churn"
check 'churn under a cap of 4096 MiB' \
    "${run[@]}" --gpu-memory 4G timeout 20 "$build/churn" capped
check 'results alone' record_results
check 'NVML with no cap' compare_uncapped_nvml
check 'PyTorch and NVML under a cap' start_rival
check 'results beside another job' compare_results
check 'every route' "${run[@]}" --gpu-memory 1G timeout 20 "$build/cap"

echo "${#failed[@]} checks failed, in $SECONDS s."
((${#failed[@]} == 0)) || printf '%s\n' "${failed[@]}"
((${#failed[@]} == 0))
