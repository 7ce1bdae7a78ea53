---
fixes:
  - |
    A ``latency`` instance that boots beside idle CPUs is no longer held to its
    entitlement for its first seconds, nor when it waits for its own emulator
    threads.
  - |
    ``nova-gpu-sharing status`` is quicker, and samples a whole number of quota
    periods, so the use of an instance with a limit no longer jumps about.
