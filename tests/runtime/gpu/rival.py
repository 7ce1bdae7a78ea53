# SPDX-License-Identifier: Apache-2.0
"""A PyTorch job under a cap of 2 GiB, for test_fair.sh.

After a line on stdin it checks its cap, answers "held" or "failed", and keeps
the GPU busy until it is ended.
"""

import subprocess
import sys

import pynvml
import torch

MIB = 1 << 20
CAP = 2048 * MIB


def is_refused(size):
    try:
        torch.empty(size, dtype=torch.uint8, device="cuda")
    except torch.OutOfMemoryError:
        return True
    return False


def figures():
    """Total, used and free memory in MiB, by each way of asking."""
    pynvml.nvmlInit()
    device = pynvml.nvmlDeviceGetHandleByIndex(0)
    found = {}
    for name, version in ("NVML", None), ("NVML v2", pynvml.nvmlMemory_v2):
        info = pynvml.nvmlDeviceGetMemoryInfo(device, version)
        found[name] = [n // MIB for n in (info.total, info.used, info.free)]
    answer = subprocess.getoutput(
        "nvidia-smi --id=0 --format=csv,noheader,nounits "
        "--query-gpu=memory.total,memory.used,memory.free"
    )
    found["nvidia-smi"] = [
        int(word) if word.isdigit() else word for word in answer.split(", ")
    ]
    return found


def main():
    sys.stdin.readline()
    held = is_refused(CAP + MIB)
    print("PyTorch is refused beyond its cap:", held, file=sys.stderr)
    ballast = torch.empty(600 * MIB, dtype=torch.uint8, device="cuda")
    free, total = torch.cuda.mem_get_info()
    wanted = [n // MIB for n in (total, total - free, free)]
    held &= total == CAP and total - free >= len(ballast)
    for name, found in {"CUDA": wanted, **figures()}.items():
        print(f"{name}: total, used and free are {found}", file=sys.stderr)
        held &= found == wanted
    matrix = torch.randn(2048, 2048, device="cuda")
    (matrix @ matrix).sum().item()
    print("held" if held else "failed", flush=True)
    while True:
        (matrix @ matrix).sum().item()


if __name__ == "__main__":
    main()
