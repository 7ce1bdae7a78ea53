#!/bin/bash
# SPDX-License-Identifier: Apache-2.0
#
# Install what the tests need and run them. Arguments go to tox.
set -euo pipefail
cd "$(dirname "$0")/.."

tools/bootstrap.sh lab test
.venv/bin/pip install --quiet tox

(($# == 0)) || exec .venv/bin/tox run "$@"

# Each install takes a minute of one CPU.
.venv/bin/tox run-parallel -e quick,lab,lab-kvm --notest --parallel 3 \
    --parallel-no-spinner
# These and the linters, with which "quick" begins, each keep only one CPU busy.
PYTHON=.venv/bin/python tools/test-runtime.sh signatures fuzz &
.venv/bin/tox run -e quick
wait $!
as_root=(.venv/bin/tox)
options=()
if ((EUID != 0)); then
    # The rest need root. Their files go back to their owner afterwards.
    .venv/bin/tox run -e lab,libc,containers,lab-kvm --notest
    trap 'sudo chown -R "$(id -u):$(id -g)" .stestr .tox build' EXIT
    as_root=(sudo env PATH="$PATH" PYTHONDONTWRITEBYTECODE=1 "${as_root[@]}")
    options=(--skip-pkg-install)
fi
# The lab measures shares of CPU time, so it runs alone. The emulated host keeps
# one CPU busy for minutes, and leaves the other to the runtime's tests.
"${as_root[@]}" run -e lab "${options[@]}"
"${as_root[@]}" run-parallel -e lab-kvm,libc,containers --parallel 3 \
    --parallel-live "${options[@]}"
