---
upgrade:
  - |
    The ranks of one torchrun, accelerate, mpirun or srun are now one job, so
    those on one GPU share one ``gpu-memory`` cap. If the cap was meant for
    each rank, multiply it by their number.
fixes:
  - |
    With a weight, such ranks took turns with each other and ran several times
    slower.
  - |
    A launch takes its turn at its stream's GPU, which need not be the current
    context's.
