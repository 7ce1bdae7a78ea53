---
fixes:
  - |
    The lab's guests now start under ``sudo`` in a Debian 13 container. When a
    guest cannot start, the lab gives libvirt's reason.
