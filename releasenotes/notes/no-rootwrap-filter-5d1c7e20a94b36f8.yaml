---
upgrade:
  - |
    The rootwrap filter ``gpu_sharing.filters`` is gone, since rootwrap admits
    every privsep helper without one. Remove the step that copies it from your
    deployment scripts. A copy in ``/etc/nova/rootwrap.d`` does no harm.
fixes:
  - |
    ``nova-gpu-sharing check`` no longer warns of a missing rootwrap filter. It
    warns when ``[nova_sys_admin]`` has a ``helper_command`` and
    ``[gpu_sharing_privsep]`` has none.
