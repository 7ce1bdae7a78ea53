---
features:
  - |
    Under ``hybrid-sync run``, these spinners now sleep too: GROMACS's
    thread-MPI, MPICH over UCX, llama.cpp's OpenMP threads, Python loops on
    ``os.sched_yield``, and the first thread of a program that uses Python's
    ``faulthandler``.
upgrade:
  - |
    A ``latency`` flavor no longer makes every program's OpenMP and OpenBLAS
    threads sleep, since that cost up to 68% on idle cores. Start such programs
    with ``hybrid-sync run``: on a busy host they are many times slower
    without it. To have the old behaviour, add ``pools = sleep`` to
    ``/etc/hybrid-sync.conf``, run ``sudo systemctl restart hybrid-sync`` and
    log in again.
fixes:
  - |
    Programs that sleep were 2 to 5% slower on an idle core.
  - |
    JAX could be three times as slow beside neighbours. Host functions are now
    left to the driver's thread, so on an idle core JAX is as fast as without
    the runtime, and no longer faster.
  - |
    GPU work that was now and then much shorter than usual was noticed late
    each time.
