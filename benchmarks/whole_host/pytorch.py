# SPDX-License-Identifier: Apache-2.0
"""PyTorch jobs: python -m benchmarks.whole_host.pytorch JOB

They report as the tenants do. Weights and pictures are random.
"""

import io
import sys
import time

from PIL import Image
import torch
import torchvision
from torchvision.transforms import v2 as transforms

from benchmarks.whole_host import tenants

_BATCH, _LOADERS = 64, 4
_REQUESTS_PER_S, _TOKENS = 40, 8


class _Pictures(torch.utils.data.IterableDataset):  # type: ignore[misc]
    """Each is decoded from JPEG, cropped and flipped."""

    def __iter__(self):  # type: ignore[no-untyped-def]
        file = io.BytesIO()
        noise = Image.effect_noise((32, 32), 64).convert("RGB")
        noise.resize((256, 256), Image.Resampling.BICUBIC).save(file, "JPEG")
        crop, flip = (
            transforms.RandomCrop(224),
            transforms.RandomHorizontalFlip(),
        )
        while True:
            picture = Image.open(io.BytesIO(file.getvalue()))
            yield transforms.functional.pil_to_tensor(flip(crop(picture)))


def training() -> None:
    loader = torch.utils.data.DataLoader(
        _Pictures(), _BATCH, num_workers=_LOADERS, pin_memory=True
    )
    layout = torch.channels_last
    model = torchvision.models.resnet50().to("cuda", torch.bfloat16)
    model = model.to(memory_format=layout)
    optimizer = torch.optim.SGD(model.parameters(), lr=1e-4)
    labels = torch.randint(1000, (_BATCH,), device="cuda")
    for batch in loader:
        images = batch.cuda(non_blocking=True).to(
            torch.bfloat16, memory_format=layout
        )
        optimizer.zero_grad()
        loss = torch.nn.functional.cross_entropy(model(images / 255), labels)
        loss.backward()
        optimizer.step()
        loss.item()
        tenants.report()


def serving() -> None:
    from benchmarks.jobs import pytorch  # it makes the GPU the default device

    decoder = pytorch.tokens_graph(0)
    for due in tenants.arrivals(_REQUESTS_PER_S):
        for _ in range(_TOKENS):
            decoder.submit().item()
        tenants.report(time.monotonic() - due)


if __name__ == "__main__":
    globals()[sys.argv[1]]()
