"""What `mixed-dtypes` costs a float32 vocoder, which needs none of it."""

from functools import partial
from typing import Any, Dict, Iterator

import torch
import torch.nn.functional as F
from torch import nn

import torchcompat

from . import plain
from .timing import Benchmark, Variant

LIMIT = 1.02
MELS = 80


class Generator(nn.Module):
    """With the sizes of HiFi-GAN V2, the smallest of its kind, in which the host's work counts most."""

    def __init__(self, width: int = 128):
        super().__init__()
        self.first = nn.Conv1d(MELS, width, 7, padding=3)
        self.ups, self.stages = nn.ModuleList(), nn.ModuleList()
        for rate in (8, 8, 2, 2):
            self.ups.append(nn.ConvTranspose1d(width, width // 2, 2 * rate, rate, rate // 2))
            width //= 2
            self.stages.append(nn.ModuleList([Residual(width, size) for size in (3, 7, 11)]))
        self.last = nn.Conv1d(width, 1, 7, padding=3)

    def forward(self, mel: torch.Tensor) -> torch.Tensor:
        x = self.first(mel)
        blocks: Any
        for up, blocks in zip(self.ups, self.stages):
            x = up(F.leaky_relu(x, 0.1))
            x = sum(block(x) for block in blocks) / len(blocks)
        return torch.tanh(self.last(F.leaky_relu(x)))


class Residual(nn.Module):
    def __init__(self, width: int, size: int):
        super().__init__()
        self.dilated = nn.ModuleList([nn.Conv1d(width, width, size, 1, gap * (size // 2), gap) for gap in (1, 3, 5)])
        self.dense = nn.ModuleList([nn.Conv1d(width, width, size, 1, size // 2) for _ in range(3)])

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        for dilated, dense in zip(self.dilated, self.dense):
            x = x + dense(F.leaky_relu(dilated(F.leaky_relu(x, 0.1)), 0.1))
        return x


def benchmarks(device: torch.device) -> Iterator[Benchmark]:
    for job, frames in (("inference", 32), ("inference", 256), ("training", 32)):
        name = "HiFi-GAN {} with mixed-dtypes, {} frames".format(job, frames)
        yield Benchmark(name, partial(_variants, job, frames, device), seconds=4)


def _switch_on() -> None:
    plain.switch_to("import")
    torchcompat.enable("mixed-dtypes")


def _variants(job: str, frames: int, device: torch.device) -> Dict[str, Variant]:
    torch.manual_seed(0)
    model, mel = Generator().to(device), torch.randn(1, MELS, frames, device=device)

    def run() -> Any:
        with torch.set_grad_enabled(job == "training"):
            wave = model(mel)
        return torch.autograd.grad(wave.abs().mean(), list(model.parameters()))[:1] if job == "training" else (wave,)

    return {"bare": Variant(run, partial(plain.switch_to, "bare")), "mixed-dtypes": Variant(run, _switch_on, LIMIT)}
