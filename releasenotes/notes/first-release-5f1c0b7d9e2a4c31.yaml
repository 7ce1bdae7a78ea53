---
prelude: >
  The first release. GPU instances share host CPUs with other tenants at
  dedicated-core speed, on Nova 32 to 34.
features:
  - |
    The extra specs ``gpu_sharing:class``, ``gpu_sharing:cpu_limit``,
    ``gpu_sharing:sync`` and ``resources:CUSTOM_GUARANTEED_MILLICORES``, with
    the filter, weigher and libvirt driver that honour them.
  - |
    The hybrid-sync runtime, which makes unmodified CUDA programs sleep instead
    of spin, as a diskimage-builder element, a .deb and an .rpm.
    ``hybrid-sync report`` shows a tenant why a job is slow.
  - |
    The ``nova-gpu-sharing`` command: ``check``, ``status``, ``metrics``,
    ``release`` and ``lab``.
  - |
    A devstack plugin and a Tempest plugin.
upgrade:
  - |
    To go back to the stock driver, run ``nova-gpu-sharing release`` on the
    host first. Without it, nova-compute does not start while an instance there
    holds a guarantee.
