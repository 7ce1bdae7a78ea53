#!/bin/bash
# SPDX-License-Identifier: Apache-2.0
# On a real GPU, with nvcc: a program sees the same under every policy as it
# does without the runtime. The argument is the build directory.
set -euo pipefail

hybrid_sync=$1/bin/hybrid-sync
for streams in legacy per-thread; do
    program=$1/results-$streams
    nvcc -O2 -arch=native --default-stream "$streams" \
        "$(dirname "$0")/results.cu" -o "$program"
    "$program" >"$program.txt"
    for policy in adaptive poll-then-block block; do
        "$hybrid_sync" run --policy "$policy" -- "$program" |
            diff -U 4 "$program.txt" -
        echo "$streams, $policy: $(wc -l <"$program.txt") results are the same."
    done
done
