#!/bin/bash
# SPDX-License-Identifier: Apache-2.0
# Tests the guest runtime; no GPU is needed.
#
#   tools/test-runtime.sh [plain] [address] [thread] [signatures]
set -euo pipefail
export PIP_ROOT_USER_ACTION=ignore

source=$(cd "$(dirname "$0")/../nova_gpu_sharing/guest/runtime" && pwd)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

# build_and_test NAME SANITIZERS [WRAPPER...]
build_and_test() {
    local build=$scratch/$1 sanitizers=$2
    shift 2
    cmake -S "$source" -B "$build" --log-level=WARNING \
        -DCMAKE_RULE_MESSAGES=OFF -DCMAKE_TARGET_MESSAGES=OFF \
        -DHYBRID_SYNC_TESTS=ON -DHYBRID_SYNC_WERROR=ON \
        -DHYBRID_SYNC_SANITIZE="$sanitizers"
    cmake --build "$build" --parallel "$(nproc)"
    (cd "$build" && "$@" ctest --output-on-failure --parallel "$(nproc)")
}

# NVIDIA's headers may not be redistributed, so they come from its own wheels.
check_signatures() {
    local wheel headers
    for wheel in nvidia-cuda-runtime-cu11==11.8.89 \
        nvidia-cuda-runtime-cu12==12.9.79 nvidia-cuda-runtime==13.0.96; do
        "${PYTHON:-python3}" -m pip install --quiet --no-deps \
            --disable-pip-version-check --only-binary :all: \
            --target "$scratch/$wheel" "$wheel"
        headers=$(find "$scratch/$wheel" -name cuda.h -printf %h)
        cc -std=c11 -fsyntax-only -Wall -Werror -I "$source" \
            -isystem "$headers" "$source/tests/signatures.c"
        echo "The signatures match $wheel."
    done
}

# GCC 12's leak check crashes on the thread-local data of a dlopened library.
export ASAN_OPTIONS=intercept_tls_get_addr=0
# Older sanitizers cannot start where addresses are randomised widely.
fixed_addresses=(setarch "$(uname -m)" --addr-no-randomize)
"${fixed_addresses[@]}" true 2>/dev/null || fixed_addresses=()

(($#)) || set -- plain address thread signatures
for part; do
    echo "== $part"
    case $part in
    plain) build_and_test plain '' ;;
    address) build_and_test address address,undefined "${fixed_addresses[@]}" ;;
    thread) build_and_test thread thread "${fixed_addresses[@]}" ;;
    signatures) check_signatures ;;
    *)
        echo "'$part' is not plain, address, thread or signatures." >&2
        exit 2
        ;;
    esac
done
