"""Whole models on bare torch, with `import torchcompat`, and with `fuse`."""

from functools import lru_cache, partial
from typing import Any, Dict, Iterator

import torch

from . import plain
from .flows import HOP, MELS, FlowVocoder
from .timing import Benchmark, Variant

# (job, batch, frames). A GPU gets the published batch and segment. A CPU gets the same weights and far less audio.
JOBS = {
    ("WaveGlow", "cuda"): [("training", 1, 64), ("training", 12, 64), ("inference", 1, 100), ("inference", 8, 860)],
    ("SqueezeWave", "cuda"): [("training", 1, 64), ("training", 96, 64), ("inference", 1, 860), ("inference", 32, 860)],
    ("WaveGlow", "cpu"): [("training", 1, 1), ("training", 2, 1), ("inference", 1, 1), ("inference", 4, 1)],
    ("SqueezeWave", "cpu"): [("training", 1, 16), ("training", 4, 16), ("inference", 1, 32), ("inference", 8, 32)],
}
LIMITS = {"bare": None, "import": 1.01, "fuse": 1.02}


def benchmarks(device: torch.device) -> Iterator[Benchmark]:
    for name in ("WaveGlow", "SqueezeWave"):
        for job, batch, frames in JOBS[name, device.type]:
            yield Benchmark(
                "{} {}, batch {}, {} frames".format(name, job, batch, frames),
                partial(_variants, name, job, batch, frames, device),
                seconds=7,
                tolerance=5e-2 if device.type == "cuda" else 1e-3,
                measures_memory=True,
            )


@lru_cache(maxsize=1)
def _model(name: str, device: torch.device) -> FlowVocoder:
    torch.manual_seed(0)
    model = FlowVocoder(squeezed=name == "SqueezeWave").to(device)
    return model.half() if device.type == "cuda" else model


def _variants(name: str, job: str, batch: int, frames: int, device: torch.device) -> Dict[str, Variant]:
    model = _model(name, device)
    weights = list(model.parameters())
    mel, audio = torch.randn(batch, MELS, frames).to(weights[0]), torch.randn(batch, frames * HOP).to(weights[0])

    def training(gate: Any) -> Any:
        """Forward and backward. An optimizer would cost every variant the same, and change the weights."""
        loss = model.loss(mel, audio, gate)
        gradients = torch.autograd.grad(loss * 1024, weights, allow_unused=True)  # Scaled, as fp16 training does.
        return loss, gradients[-1]

    def inference(gate: Any) -> Any:
        with torch.no_grad():
            return (model.infer(mel, audio, gate),)

    run = training if job == "training" else inference
    return {
        mode: Variant(partial(run, plain.scripted(plain.gate, mode)), partial(plain.switch_to, mode), limit)
        for mode, limit in LIMITS.items()
    }
