"""Whole models on bare torch, with `import torchcompat`, and with `fuse`."""

from functools import lru_cache, partial
from typing import Any, Dict, Iterator

import torch

from . import bigvgan, plain
from .flows import HOP, MELS, FlowVocoder
from .limits import limit_for
from .timing import Benchmark, Variant

# (job, batch, frames). A GPU gets the published batch and segment. A CPU gets the same weights and far less audio.
JOBS = {
    ("WaveGlow", "cuda"): [("training", 1, 64), ("training", 12, 64), ("inference", 1, 100), ("inference", 8, 860)],
    ("SqueezeWave", "cuda"): [("training", 1, 64), ("training", 96, 64), ("inference", 1, 860), ("inference", 32, 860)],
    ("WaveGlow", "cpu"): [("training", 1, 1), ("training", 2, 1), ("inference", 1, 1), ("inference", 4, 1)],
    ("SqueezeWave", "cpu"): [("training", 1, 16), ("training", 4, 16), ("inference", 1, 32), ("inference", 8, 32)],
    ("BigVGAN", "cuda"): [("training", 4, 32), ("inference", 1, 94), ("inference", 1, 4096)],
    ("BigVGAN", "cpu"): [("training", 1, 8), ("inference", 1, 32)],
}
LIMITS = {"bare": None, "import": 1.01, "fuse": 1.02}


def benchmarks(device: torch.device) -> Iterator[Benchmark]:
    for name in ("WaveGlow", "SqueezeWave", "BigVGAN"):
        for job, batch, frames in JOBS[name, device.type]:
            title = "{} {}, batch {}, {} frames".format(name, job, batch, frames)
            build = partial(_variants_of_bigvgan, title) if name == "BigVGAN" else partial(_variants_of_flow, name)
            yield Benchmark(
                title,
                partial(build, job, batch, frames, device),
                seconds=7,
                tolerance=5e-2 if device.type == "cuda" else 1e-3,
                is_model=True,
            )


@lru_cache(maxsize=1)
def _model(name: str, device: torch.device) -> Any:
    torch.manual_seed(0)
    model = bigvgan.Generator(*bigvgan.BASE) if name == "BigVGAN" else FlowVocoder(squeezed=name == "SqueezeWave")
    return model.to(device).half() if device.type == "cuda" else model


def _variants_of_bigvgan(title: str, job: str, batch: int, frames: int, device: torch.device) -> Dict[str, Variant]:
    model = _model("BigVGAN", device)
    weights = list(model.parameters())
    mel = torch.randn(batch, bigvgan.MELS, frames).to(weights[0])

    def training() -> Any:
        loss = model(mel).float().pow(2).mean()
        return loss, torch.autograd.grad(loss * 1024, weights)[0]

    def inference(mel: Any = mel) -> Any:
        with torch.no_grad():
            return (model(mel),)

    def prepare(mode: str) -> None:
        plain.switch_to(mode)
        inference(mel[:1, :, :1])  # `fuse` traces each module on its first call, which a program pays for once.

    limits = {**LIMITS, "fuse": limit_for(title, device, otherwise=1.02)}
    run = training if job == "training" else inference
    return {mode: Variant(run, partial(prepare, mode), limit) for mode, limit in limits.items()}


def _variants_of_flow(name: str, job: str, batch: int, frames: int, device: torch.device) -> Dict[str, Variant]:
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
