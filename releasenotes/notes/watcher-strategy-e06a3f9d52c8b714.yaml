---
features:
  - |
    The Watcher strategy ``gpu_sharing_relief`` plans live migrations that
    relieve hosts which are oversold or nearly full, or whose ``latency``
    instances wait.
    ``nova-gpu-sharing lab up --watcher`` starts Watcher and Prometheus.
