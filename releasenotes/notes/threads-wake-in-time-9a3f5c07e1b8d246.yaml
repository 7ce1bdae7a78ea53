---
features:
  - |
    Under ``hybrid-sync run``, the threads of LLVM's and Intel's OpenMP and of
    OpenBLAS wake in time for their next work, as GNU OpenMP's do. MPI programs
    and large pools run far closer to the speed of dedicated cores, and little
    is lost on idle ones.
upgrade:
  - |
    A boosted ``latency`` instance with several vCPUs now has a cgroup burst,
    which the driver sets on running instances too. The kernel refuses a quota
    below it, so run ``nova-gpu-sharing release`` before going back to an
    earlier release, and delete the ``nova-gpu-sharing-released.yaml`` that it
    writes before starting that release.
  - |
    Under ``hybrid-sync run``, a loop on ``sched_yield`` that reads the clock or
    counts its turns no longer sleeps, since it cannot be told from work. MPI's
    still does, unless it is linked statically.
fixes:
  - |
    A ``latency`` instance whose vCPUs wake together is no longer throttled for
    milliseconds while it is within its entitlement.
  - |
    ``hybrid-sync run`` no longer takes short pieces of work between calls of
    ``sched_yield`` for waiting, if they leave a trace in any register.
