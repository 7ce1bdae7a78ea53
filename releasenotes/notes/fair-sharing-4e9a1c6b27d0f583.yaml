---
features:
  - |
    Jobs in one instance can share a GPU by weight, each with a memory cap:
    ``hybrid-sync run --weight W --gpu-memory SIZE``. The instance's
    administrator can set defaults for users and groups in
    ``/etc/hybrid-sync.conf``, and ``hybrid-sync status`` shows each job's
    weight, share and memory. Sharing is cooperative, not a security boundary.
    Where no weight or cap is set, programs run as before.
