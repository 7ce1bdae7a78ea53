# SPDX-License-Identifier: Apache-2.0
"""PyTorch and Triton. The weights are random: only the time matters."""

from collections.abc import Callable
import itertools
from typing import Any

import torch
from torch.nn import functional
import torchvision
import triton
from triton import language as tl

from benchmarks.jobs import job

torch.set_default_device("cuda")
torch.manual_seed(0)


def _random(*shape: int) -> torch.Tensor:
    return torch.randn(*shape, dtype=torch.bfloat16)


def _graphed(step: Callable[[], torch.Tensor]) -> Callable[[], torch.Tensor]:
    side = torch.cuda.Stream()
    side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side):
        for _ in range(3):
            step()
    torch.cuda.current_stream().wait_stream(side)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        result = step()

    def replay(_keeps_its_tensors: object = step) -> torch.Tensor:
        graph.replay()
        return result

    return replay


def matmul(_: int, side: int = 6144) -> job.Job:
    a = _random(side, side)
    return job.Job(lambda: (a @ a)[0, 0], torch.Tensor.item)


def matmul_small(flag: int) -> job.Job:
    return matmul(flag, 1024)


def _resnet(batch: int) -> tuple[Any, torch.Tensor]:
    layout = torch.channels_last
    model = torchvision.models.resnet50().bfloat16().to(memory_format=layout)
    return model, _random(batch, 3, 224, 224).to(memory_format=layout)


def _inference() -> Callable[[], torch.Tensor]:
    model, images = _resnet(32)
    model.eval().requires_grad_(False)
    return lambda: model(images).argmax(1)


def infer_eager(_: int) -> job.Job:
    return job.Job(_inference(), torch.Tensor.cpu)


def infer_graph(_: int) -> job.Job:
    return job.Job(_graphed(_inference()), torch.Tensor.cpu)


def infer_small(_: int) -> job.Job:
    model = torchvision.models.resnet18().eval().requires_grad_(False)
    image = torch.randn(1, 3, 224, 224)
    return job.Job(_graphed(lambda: model(image).argmax(1)), torch.Tensor.cpu)


def _training() -> Callable[[], torch.Tensor]:
    model, images = _resnet(32)
    labels = torch.randint(1000, (32,))
    optimizer = torch.optim.SGD(model.parameters(), lr=1e-4)

    def step() -> torch.Tensor:
        optimizer.zero_grad()
        loss = functional.cross_entropy(model(images), labels)
        loss.backward()
        optimizer.step()
        return loss.detach()

    return step


def train_eager(_: int) -> job.Job:
    return job.Job(_training(), torch.Tensor.item)


def train_graph(_: int) -> job.Job:
    return job.Job(_graphed(_training()), torch.Tensor.item)


@triton.jit  # type: ignore[untyped-decorator]
def _softmax(rows, width: tl.constexpr):  # type: ignore
    at = tl.program_id(0) * width + tl.arange(0, width)
    row = tl.load(rows + at)
    powers = tl.exp(row - tl.max(row, 0))
    tl.store(rows + at, powers / tl.sum(powers, 0))


def triton_softmax(_: int) -> job.Job:
    rows = torch.randn(65536, 4096)
    return job.Job(
        lambda: _softmax[(len(rows),)](rows, 4096),
        lambda _: torch.cuda.synchronize(),
    )


def tokens_eager(_: int) -> job.Job:
    """GPT-2, a token a step, with a cache that grows."""
    import transformers  # slow, and needed by few

    config = transformers.GPT2Config()
    model = transformers.GPT2LMHeadModel(config).bfloat16().eval()
    state: dict[str, Any] = {"token": torch.zeros(1, 1, dtype=torch.long)}
    positions = itertools.cycle(range(8))

    def step() -> torch.Tensor:
        cache = state["cache"] if next(positions) else None
        output = model(state["token"], past_key_values=cache, use_cache=True)
        state["cache"] = output.past_key_values
        state["token"] = output.logits.argmax(-1)
        return state["token"]

    return job.Job(torch.inference_mode()(step), torch.Tensor.item, cycle=8)


def tokens_graph(_: int) -> job.Job:
    """A decoder of 0.9 billion weights, a token a graph, as servers do it."""
    width, heads, length = 2048, 16, 1024
    shapes = ((3, 1), (1, 1), (4, 1), (1, 4))
    layers = [
        [_random(a * width, b * width) / width**0.5 for a, b in shapes]
        for _ in range(16)
    ]
    caches = _random(len(layers), 2, 1, heads, length, width // heads)
    words = _random(32000, width)
    token = torch.zeros(1, dtype=torch.long)
    position = torch.zeros(1, dtype=torch.long)

    def step() -> torch.Tensor:
        x = words[token]
        for (qkv, out, up, down), cache in zip(layers, caches, strict=True):
            parts = functional.linear(functional.rms_norm(x, (width,)), qkv)
            parts = parts.view(3, 1, heads, 1, -1)
            cache.index_copy_(3, position, parts[1:])
            seen = functional.scaled_dot_product_attention(parts[0], *cache)
            x = x + functional.linear(seen.reshape(1, width), out)
            hidden = functional.linear(functional.rms_norm(x, (width,)), up)
            x = x + functional.linear(functional.silu(hidden), down)
        position.add_(1).remainder_(length)
        return token.copy_(functional.linear(x, words).argmax(-1))

    return job.Job(_graphed(step), torch.Tensor.item)


def encoder(_: int) -> job.Job:
    """Batches of eight lengths through a transformer, as a server sees."""
    layer = torch.nn.TransformerEncoderLayer(1024, 16, 4096, batch_first=True)
    model = torch.nn.TransformerEncoder(layer, 4).bfloat16()
    model.eval().requires_grad_(False)
    lengths = (384, 128, 512, 192, 448, 256, 160, 320)
    batches = itertools.cycle([_random(64, n, 1024) for n in lengths])
    return job.Job(
        lambda: model(next(batches))[:, 0], torch.Tensor.cpu, len(lengths)
    )


def cholesky(_: int) -> job.Job:
    """cuSOLVER, which waits inside the library."""
    a = torch.randn(4096, 4096)
    matrix = a @ a.T + 4096 * torch.eye(4096)
    return job.Job(lambda: torch.linalg.cholesky(matrix))


def upload(_: int) -> job.Job:
    """Each batch comes from pageable memory, behind the last one's work."""
    batch = torch.randn(512, 1024, device="cpu")
    a = _random(8192, 8192)
    return job.Job(lambda: (batch.cuda(), a @ a))
