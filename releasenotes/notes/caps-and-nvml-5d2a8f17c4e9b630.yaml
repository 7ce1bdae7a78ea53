---
features:
  - |
    In a job with a memory cap, ``nvidia-smi`` and NVML show the job's use and
    its cap, as ``cuMemGetInfo`` does.
upgrade:
  - |
    A default ``gpu-memory`` applies to monitors too. To keep the whole GPU's
    figures, give their user ``gpu-memory = none``, or set
    ``HYBRID_SYNC_GPU_MEMORY=none`` for them.
  - |
    A ``cudaMallocAsync`` pool now counts for all that it holds, so a job whose
    pool has many holes may need a higher cap.
fixes:
  - |
    Pools could take a job far past its cap, and were trimmed on every call
    close to it.
  - |
    Memory that is exported as a descriptor now counts until the descriptor is
    closed, and for a capped importer while that holds it.
