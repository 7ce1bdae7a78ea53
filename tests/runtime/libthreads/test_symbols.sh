#!/bin/bash
# SPDX-License-Identifier: Apache-2.0
# What the library replaces, and what it calls from a program's loop.
# shellcheck source-path=SCRIPTDIR disable=SC2016
. "$(dirname "$0")/../shell.sh"

# The C library that the tests run on. Before 2.34 its threads are a file apart.
mapfile -t libc < <(LD_TRACE_LOADED_OBJECTS=1 "$tests/libthreads/test_libc" |
    grep -oE '/[^ ]*/lib(c|pthread)\.so\.[0-9]')
expect 0 '*pthread_cond_wait@@GLIBC_2.3.2*' nm -D --defined-only "${libc[@]}"

# A replacement with no version takes the calls to every version, so all
# must be the same code.
while read -r _ _ name; do
    for file in "${libc[@]}"; do
        expect 0 '[01]' awk -v name="$name@" \
            'index($3, name) == 1 && !seen[$1]++ { n++ } END { print n + 0 }' \
            <(nm -D --defined-only "$file")
    done
done < <(nm -D --defined-only "$threads_library" | grep ' T [^@]*$')

# A compiler may call these to copy a structure, and they use vector registers.
mapfile -t objects < <(
    find "$build/libthreads/policy" -name '*.o'
    find "$build/base" "$build/libthreads/interpose" -regextype egrep \
        -regex '.*/(call_guard|loop_calls|probation|restart|sleep|syscalls|thread_stack|wait|wake_delay|yield)\.c\.o'
)
expect 0 14 echo "${#objects[@]}"
expect 1 '' grep ' U mem' <(nm -A "${objects[@]}")

# Each file that it needs is loaded by every program that starts.
if ((${#libc[@]} == 1)); then
    expect 1 '' grep -E 'NEEDED +lib(dl|pthread|rt)' <(objdump -p "$threads_library")
fi
