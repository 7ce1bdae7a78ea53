---
features:
  - |
    Threads that spin on the CPU now sleep. On a ``latency`` flavor, the image
    tells OpenMP and OpenBLAS to at boot. ``hybrid-sync run`` also covers Open
    MPI, loops on ``sched_yield``, and a program's own barriers and spinlocks.
upgrade:
  - |
    On a ``latency`` flavor, ``hybrid-sync.service`` adds two variables to
    ``/etc/environment`` and to systemd's environment, and ``hybrid-sync run``
    preloads a library on any flavor. A program with very short OpenMP regions
    gets slower on idle cores unless it is started with ``hybrid-sync run``. For
    the old behaviour, put ``threads = off`` in ``/etc/hybrid-sync.conf``.
