# SPDX-License-Identifier: Apache-2.0
# shellcheck shell=bash disable=SC2034
# What the shell tests share. Their argument is the build directory.
set -euo pipefail

build=$1
hybrid_sync=$build/bin/hybrid-sync
simulator=$build/lib/hybrid-sync/simulator
linked=$build/tests/linked
unset LD_LIBRARY_PATH HYBRID_SYNC_POLICY HYBRID_SYNC_DISABLE HYBRID_SYNC_THREADS

# expect STATUS PATTERN COMMAND...: its output, with stderr, matches the glob.
expect() {
    local wanted=$1 pattern=$2 output status=0
    shift 2
    output=$("$@" 2>&1) || status=$?
    # shellcheck disable=SC2053
    if [[ $status != "$wanted" || $output != $pattern ]]; then
        printf 'line %s: %s\nstatus %s, output:\n%s\n' \
            "${BASH_LINENO[0]}" "$*" "$status" "$output"
        exit 1
    fi
}

# enter_namespace SCRIPT SECOND_ARGUMENT DIRECTORY...: starts the script again
# as the root of a mount namespace, in which those directories are empty.
enter_namespace() {
    if [[ $2 != inside ]]; then
        unshare --map-root-user --mount true || exit 77
        exec unshare --map-root-user --mount bash "$1" "$build" inside
    fi
    for directory in "${@:3}"; do
        mount -t tmpfs none "$directory"
    done
}
