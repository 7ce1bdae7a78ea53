#!/bin/bash
# SPDX-License-Identifier: Apache-2.0
# Tests the guest runtime; no GPU is needed.
#
#   tools/test-runtime.sh [PART...] [-- CTEST_OPTION...]
#
# plain, clang, address, thread   on this machine's C library
# signatures                      against NVIDIA's headers
# fuzz                            each parser, for FUZZ_SECONDS (10)
# glibc-2.17, -2.28, -2.34        on Red Hat's C libraries; needs micromamba
# drivers                         on NVIDIA's driver, with no GPU; the same
# debian-13                       in a root of its own; needs root
#
# With no part named, it runs the first six.
set -euo pipefail
export PIP_ROOT_USER_ACTION=ignore

checkout=$(cd "$(dirname "$0")/.." && pwd)
scratch=$(mktemp -d)
trap 'rm -rf --one-file-system "$scratch"' EXIT
# Some tests run its programs as another user.
chmod 755 "$scratch"

parts=()
while (($#)) && [[ $1 != -- ]]; do
    parts+=("$1")
    shift
done
((${#parts[@]})) || parts=(plain clang address thread signatures fuzz)
ctest_options=("${@:2}")

# build_and_test CMAKE_OPTION...
build_and_test() {
    local build=$scratch/$part wrapper=()
    cmake -S "$checkout/tests/runtime" -B "$build" --log-level=WARNING \
        -DCMAKE_RULE_MESSAGES=OFF -DCMAKE_TARGET_MESSAGES=OFF \
        -DHYBRID_SYNC_WERROR=ON "$@" >/dev/null
    cmake --build "$build" --parallel "$(nproc)"
    [[ ! ${libraries-} ]] || cp "$libraries"/*.so "$build/runtime/lib/hybrid-sync/x86_64"
    # Older sanitizers cannot start where addresses are randomised widely.
    if [[ $* == *SANITIZE* ]] && setarch "$(uname -m)" -R true 2>/dev/null; then
        wrapper=(setarch "$(uname -m)" -R)
    fi
    # Only what failed or was skipped is listed.
    (cd "$build" && "${wrapper[@]}" ctest --output-on-failure --no-tests=error \
        --parallel "$(nproc)" "${ctest_options[@]}") |
        grep -vE '^ +Start +[0-9]+:|Test +#.*(Passed|Skipped) +[0-9.]+ sec$'
}

# compile_against WHEEL HEADER SOURCE sets 'headers' to the header's directory.
# NVIDIA's headers may not be redistributed, so they come from its own wheels.
compile_against() {
    "${PYTHON:-python3}" -m pip install --quiet --no-deps \
        --disable-pip-version-check --only-binary :all: \
        --target "$scratch/$1" "$1"
    headers=$(find "$scratch/$1" -name "$2" -printf %h)
    cc -std=c11 -fsyntax-only -Wall -Werror \
        -I "$checkout/nova_gpu_sharing/guest/runtime" \
        -isystem "$headers" "$checkout/tests/runtime/cuda/$3"
    echo "The signatures match $1."
}

# The last is not pinned, so that a call that NVIDIA adds is noticed.
check_signatures() {
    local wheel headers
    for wheel in nvidia-cuda-runtime-cu11==11.8.89 \
        nvidia-cuda-runtime-cu12==12.9.79 nvidia-cuda-runtime==13.0.96 \
        'nvidia-cuda-runtime>=13.5.76'; do
        compile_against "$wheel" cuda.h signatures.c
        "$checkout/tests/runtime/cuda/test_coverage.sh" "$headers"
    done
    compile_against nvidia-nvml-dev nvml.h nvml_signatures.c
}

# Ends the subshell that calls it. In CI, that is a failure.
need_micromamba() {
    if ! command -v micromamba >/dev/null; then
        echo "Skipped: this needs micromamba."
        [[ ! ${CI-} ]]
        exit
    fi
}

# The forward-compatibility package has the whole of libcuda.so.
test_on_drivers() (
    need_micromamba
    for version in 575 595; do
        micromamba create --quiet --yes --prefix "$scratch/driver-$version" \
            --channel conda-forge --no-deps "cuda-compat-impl=$version" >/dev/null
    done
    REAL_DRIVERS=$(ls "$scratch"/driver-*/cuda-compat/libcuda.so.1) \
        "$0" plain -- -R real_driver
)

# An input that fails is printed after the reason.
fuzz() {
    local build=$scratch/fuzz fuzzer wrapper=()
    cmake -S "$checkout/tests/runtime" -B "$build" --log-level=WARNING \
        -DCMAKE_RULE_MESSAGES=OFF -DCMAKE_TARGET_MESSAGES=OFF \
        -DHYBRID_SYNC_WERROR=ON -DCMAKE_C_COMPILER=clang \
        -DHYBRID_SYNC_SANITIZE=fuzzer-no-link,address,undefined >/dev/null
    cmake --build "$build" --parallel "$(nproc)" --target fuzzers
    if setarch "$(uname -m)" -R true 2>/dev/null; then
        wrapper=(setarch "$(uname -m)" -R)
    fi
    for fuzzer in "$build"/fuzz/fuzz-*; do
        echo "${fuzzer##*/}"
        "${wrapper[@]}" "$fuzzer" -max_total_time="${FUZZ_SECONDS:-10}" \
            -max_len=255 -len_control=0 -timeout=60 \
            -artifact_prefix="$build/" \
            -dict="$checkout/tests/runtime/fuzz/${fuzzer##*-}.dict" \
            2>"$build/log" || { tail -n 100 "$build/log"; exit 1; }
        tail -n 1 "$build/log"
    done
}

# conda-forge has these libraries whole, and a compiler and thread pools that
# run on them. The tests' programs, and Python, are started by their loader.
test_on_glibc() (
    need_micromamba
    prefix=$scratch/conda-$1
    libc=$prefix/x86_64-conda-linux-gnu/sysroot/lib64
    loader=$libc/ld-linux-x86-64.so.2
    micromamba create --quiet --yes --prefix "$prefix" --channel conda-forge \
        "sysroot_linux-64=$1" gcc_impl_linux-64 json-c python=3.12 llvm-openmp \
        'libopenblas=*=*pthreads*' >/dev/null
    mkdir "$prefix/wrappers"
    ln -s libomp.so "$prefix/lib/libomp.so.5"
    printf '#!/bin/sh\nexec %q --library-path %q %q "$@"\n' \
        "$loader" "$libc" "$prefix/bin/python3" >"$prefix/wrappers/python3"
    # The loader of 2.17 crashes when it is made to start Python in this way.
    [[ $1 == 2.17 ]] || chmod +x "$prefix/wrappers/python3"
    # As in a container, the oldest gets libraries that were built on this machine.
    if [[ $1 == 2.17 ]]; then
        cmake -S "$checkout/nova_gpu_sharing/guest/runtime" -B "$scratch/here" >/dev/null
        cmake --build "$scratch/here" --parallel "$(nproc)" >/dev/null
        libraries=$scratch/here/lib/hybrid-sync/x86_64
    fi
    PATH=$prefix/wrappers:$PATH OLD_GLIBC=$1 build_and_test \
        -DCMAKE_C_COMPILER="$prefix/bin/x86_64-conda-linux-gnu-gcc" \
        -DCMAKE_PREFIX_PATH="$prefix" \
        -DCMAKE_EXE_LINKER_FLAGS="-Wl,--dynamic-linker=$loader,--disable-new-dtags,-rpath=$libc \
            -Wl,--no-as-needed $libc/libpthread.so.0 $libc/libdl.so.2"
)

# Not chroot, under which the tests could make no user namespace.
test_on_debian() {
    local root=$scratch/$1 mirror
    # shellcheck disable=SC2016
    mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' | sed -n 1p)
    # shellcheck disable=SC2016
    unshare --mount --pid --fork bash -ec '
        debootstrap --variant=minbase "$1" "$2" $3 >/dev/null
        mount --bind "$2" "$2"
        mount --bind -o ro -m "$4" "$2/checkout"
        mount --rbind /dev "$2/dev"
        mount --rbind /sys "$2/sys"
        mount -t proc proc "$2/proc"
        cd "$2"
        pivot_root . mnt
        umount --lazy /mnt
        printf "#!/bin/sh\nexit 101\n" | install /dev/stdin /usr/sbin/policy-rc.d
        export PATH=/usr/sbin:/usr/bin TMPDIR=/tmp DEBIAN_FRONTEND=noninteractive
        apt-get -qq install --no-install-recommends cmake gcc iproute2 libc6-dev \
            libjson-c-dev libomp-dev libopenblas-dev libopenmpi-dev make python3 &>/tmp/log ||
            { tail /tmp/log; exit 1; }
        /checkout/tools/test-runtime.sh plain -- "${@:5}"
    ' - "$1" "$root" "$mirror" "$checkout" "${ctest_options[@]}"
}

# GCC 12's leak check crashes on the thread-local data of a dlopened library.
export ASAN_OPTIONS=intercept_tls_get_addr=0

for part in "${parts[@]}"; do
    echo "== $part"
    case $part in
    plain) build_and_test ;;
    clang) (
        # The threads library is the part that depends on generated code.
        ((${#ctest_options[@]})) || ctest_options=(-R ^libthreads/)
        build_and_test -DCMAKE_C_COMPILER=clang
    ) ;;
    address) build_and_test -DHYBRID_SYNC_SANITIZE=address,undefined ;;
    thread) build_and_test -DHYBRID_SYNC_SANITIZE=thread ;;
    signatures) check_signatures ;;
    fuzz) fuzz ;;
    glibc-2.17 | glibc-2.28 | glibc-2.34) test_on_glibc "${part#glibc-}" ;;
    drivers) test_on_drivers ;;
    debian-13) test_on_debian trixie ;;
    *)
        echo "'$part' is not a part; see the top of $0." >&2
        exit 2
        ;;
    esac
done
