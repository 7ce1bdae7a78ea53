---
fixes:
  - |
    A ``latency`` instance had its boosted weight without its quota while QEMU
    started, and could starve its neighbours as it pinned its RAM. It now
    starts with its fair weight, and is boosted once QEMU answers.
  - |
    Before Nova destroys an ``idle`` or capped instance, the driver gives it a
    ``standard`` one's share, so that QEMU can free its RAM within libvirt's
    time limit.
  - |
    On a full host, an ``idle`` instance could take hours to build, reboot,
    suspend or migrate. It now has a ``standard`` instance's weight meanwhile.
