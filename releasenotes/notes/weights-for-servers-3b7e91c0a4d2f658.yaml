---
features:
  - |
    With GPU weights, a job within its share is never held back, and the others
    make way for it. Jobs that are bound by the CPU overlap, as they do under the
    driver.
upgrade:
  - |
    Jobs that were started under an earlier release do not share weights or caps
    with new ones. ``hybrid-sync status`` names them; restart them.
  - |
    A job with kernels of over 50 ms no longer has the GPU to itself while they
    run. Others no longer wait for them, and the total is the driver's: up to 9%
    less than before.
fixes:
  - |
    With weights, a light server waited for a trainer's whole graph, jobs that
    wait for each other ran several times slower, and a hundred jobs on busy CPUs
    left the GPU mostly idle.
