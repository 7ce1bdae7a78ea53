#!/bin/bash
# SPDX-License-Identifier: Apache-2.0
# Programs with their own signals, stacks and generated code, under 'hybrid-sync
# run'. The second argument names the case.
# shellcheck source-path=SCRIPTDIR
. "$(dirname "$0")/../shell.sh"

make_scratch
export HOME=$scratch
unset LD_PRELOAD ASAN_OPTIONS
run=("$hybrid_sync" run --policy adaptive)
here=$(dirname "$0")

case $2 in
python)
    expect 0 '4499998500000 4499998500000' "${run[@]}" python3 -X faulthandler -c '
import concurrent.futures as f, signal
signal.signal(signal.SIGRTMAX, print)
with f.ThreadPoolExecutor() as threads, f.ProcessPoolExecutor(1) as processes:
    print(*(p.submit(sum, range(3000000)).result() for p in (threads, processes)))'
    ;;
faulthandler)
    [[ ! ${OLD_GLIBC-} ]] || skip 'glibc 2.35'
    # Its first thread spins in a library, and then the handler reports a crash.
    cc -O2 -shared -fPIC -x c - -o "$scratch/spin.so" <<<'void spin(volatile int *p) { while (!*p); }'
    ulimit -c 0
    expect 139 'found*Segmentation fault*string_at*' "${run[@]}" python3 -X faulthandler -c '
import ctypes, sys, threading
while not ctypes.CDLL(None).hybrid_sync_found_ns():
    gate = ctypes.c_int()
    threading.Timer(0.02, setattr, (gate, "value", 1)).start()
    ctypes.CDLL(sys.argv[1]).spin(ctypes.byref(gate))
print("found", flush=True)
ctypes.string_at(0)' "$scratch/spin.so"
    ;;
python_yield)
    # As vLLM polls, with a clock reading in each turn.
    expect 0 found "${run[@]}" python3 -c '
import ctypes, os, time
found_ns = ctypes.CDLL(None).hybrid_sync_found_ns
found_ns.restype = ctypes.c_int64
while found_ns() < 10**8:
    until = time.monotonic() + 0.01
    while time.monotonic() < until:
        os.sched_yield()
print("found")'
    ;;
go)
    need go
    go build -buildmode=pie -o "$scratch/spinner" "$here/spinner.go"
    expect 0 50 "${run[@]}" "$scratch/spinner"
    ;;
go_library)
    need go
    [[ ! ${OLD_GLIBC-} ]] || skip "the C library that Go builds for"
    go build -buildmode=c-shared -o "$scratch/library.so" "$here/library.go"
    # Python's threads are older than the library, and call it.
    expect 0 20 "${run[@]}" python3 -c '
import concurrent.futures as f, ctypes, sys, time
with f.ThreadPoolExecutor(4) as threads:
    list(threads.map(time.sleep, [0.01] * 4))
    fault = ctypes.CDLL(sys.argv[1]).Fault
    print(fault() + sum(threads.map(lambda _: fault(), range(19))))' "$scratch/library.so"
    ;;
java)
    need javac
    expect 0 50 "${run[@]}" java "$here/Spinner.java"
    ;;
sanitized)
    # A sanitizer usually refuses to start behind a preloaded library.
    fixed_addresses=(setarch "$(uname -m)" --addr-no-randomize)
    "${fixed_addresses[@]}" true || skip 'addresses that are not randomised'
    for sanitizer in address thread; do
        cc -fsanitize=$sanitizer -x c - -o "$scratch/sanitized" <<<'int main(void) { return 7; }'
        expect 7 '' "${fixed_addresses[@]}" "${run[@]}" "$scratch/sanitized"
    done
    ;;
privileged)
    # The loader keeps the library out, and says nothing.
    if ((EUID)) || grep -qw nosuid <(findmnt -no OPTIONS -T "$scratch"); then
        skip 'root, and a temporary directory that allows setgid'
    fi
    install -g 65534 -m 2755 "$(command -v grep)" "$scratch/privileged"
    expect 0 '[1-9]' "${run[@]}" grep -c "$threads_library" /proc/self/maps
    expect 1 0 "${run[@]}" "$scratch/privileged" -c "$threads_library" /proc/self/maps
    ;;
*) exit 1 ;;
esac
