# SPDX-License-Identifier: Apache-2.0
"""One rank of a training job: ranks {nccl,mpi}

Rank 0 prints "ready", then answers each line "LENGTH_S" with the time at which
each step ended. A length of 0 ends the job.
"""

from collections.abc import Callable
import os
import sys
import time

import torch

from benchmarks.jobs import time_steps

_WARM_UP_S = 0.3

#: The rank, one step, and a function that gives every rank rank 0's number.
_Ranks = tuple[int, Callable[[], object], Callable[[float], float]]


def _model() -> tuple[torch.nn.Module, torch.Tensor]:
    layers = [torch.nn.Linear(1024, 1024) for _ in range(4)]
    return torch.nn.Sequential(*layers).cuda(), torch.randn(8192, 1024).cuda()


def nccl() -> _Ranks:
    rank = int(os.environ["RANK"])
    # NCCL refuses two ranks on one GPU unless they seem to be on two hosts.
    os.environ.update(
        NCCL_HOSTID=f"host{rank}",
        NCCL_SOCKET_IFNAME="lo",
        NCCL_IB_DISABLE="1",
        GLOO_SOCKET_IFNAME="lo",
    )
    torch.distributed.init_process_group("cpu:gloo,cuda:nccl")
    layers, batch = _model()
    model = torch.nn.parallel.DistributedDataParallel(layers)

    def step() -> None:
        loss = model(batch).square().mean()
        loss.backward()
        loss.item()

    def agree(number: float) -> float:
        shared = torch.tensor([float(number)])
        torch.distributed.broadcast(shared, 0)
        return float(shared)

    return rank, step, agree


def mpi() -> _Ranks:
    from mpi4py import MPI  # it starts MPI

    world = MPI.COMM_WORLD
    model, batch = _model()

    def step() -> None:
        loss = model(batch).square().mean()
        loss.backward()
        world.allreduce(loss.item())

    def agree(number: float) -> float:
        shared = torch.tensor([float(number)])
        request = world.Ibcast(shared.numpy())
        # MPI's own wait would spin beside the other measurements.
        patience_s = time.monotonic() + 0.1
        while not request.Test():
            if time.monotonic() > patience_s:
                time.sleep(0.01)
        return float(shared)

    return world.rank, step, agree


def main(library: str) -> None:
    answers = time_steps.claim_stdout()
    rank, step, agree = {"nccl": nccl, "mpi": mpi}[library]()

    def run(length_s: float) -> list[float]:
        ends_s, end_s = [], time.monotonic() + length_s
        while agree(time.monotonic() < end_s):
            step()
            ends_s.append(time.monotonic())
        return ends_s

    step()
    run(_WARM_UP_S)
    if not rank:
        print("ready", file=answers)
    while length_s := agree(0 if rank else float(sys.stdin.readline() or 0)):
        ends_s = run(length_s)
        if not rank:
            print(*ends_s, file=answers)


if __name__ == "__main__":
    main(sys.argv[1])
