#!/bin/bash
# SPDX-License-Identifier: Apache-2.0
#
# ShellCheck on every shell script, bashate on DevStack's and the element's,
# and dib-lint on the element.
set -euo pipefail
cd "$(dirname "$0")/.."

elements=nova_gpu_sharing/guest/elements
mapfile -t scripts < <(
    grep -rlE '^(#!/bin/(ba|busybox )?sh|# shellcheck shell=)' \
        --exclude='*.py' --exclude-dir=__pycache__ \
        .ci devstack etc nova_gpu_sharing tests tools
)

shellcheck --external-sources "${scripts[@]}"
printf '%s\n' "${scripts[@]}" | grep -E "^(devstack|$elements)/" |
    xargs bashate --error E006,E042,E043 --ignore E005
if ! report=$(ELEMENTS_DIR=$elements LIB_DIR=$elements dib-lint 2>&1); then
    echo "$report" >&2
    exit 1
fi
