"""The limits of `--check` that come from a measurement: see docs/dev/benchmarks.md."""

import torch

from torchcompat import ops
from torchcompat.engine.api import find

#: How far above its measured figure a ratio may be.
ALLOWANCE = 1.25
#: Our time as a multiple of the reference's, with the C kernels on an AVX-512 CPU and torch 2.13.0.
MEASURED = {
    "gate 12x512x2000 forward": 0.093,
    "gate 1x512x27520 forward": 0.16,
    "gate 96x512x128 forward": 0.2,
    "gate 64x384x400 forward": 0.12,
    "gate 1x384x32 forward": 0.36,
    "gate 12x512x2000 with backward": 0.1,
    "gate 1x512x27520 with backward": 0.11,
    "gate 96x512x128 with backward": 0.19,
    "gate 64x384x400 with backward": 0.17,
    "gate 1x384x32 with backward": 0.45,
    "snake 8x96x8192 forward": 0.15,
    "snake 1x768x256 forward": 0.15,
    "snake 8x96x8192 with backward": 0.095,
    "snake 1x768x256 with backward": 0.2,
    "anti-aliased snake 1x32x24064 forward": 0.07,
    "anti-aliased snake 1x256x752 forward": 0.1,
    "anti-aliased snake 1x32x24064 with backward": 0.1,
    "anti-aliased snake 1x256x752 with backward": 0.13,
    "BigVGAN training, batch 1, 8 frames": 0.59,
    "BigVGAN inference, batch 1, 32 frames": 0.47,
}


def limit_for(name: str, device: torch.device, otherwise: float) -> float:
    return ALLOWANCE * MEASURED[name] if device.type == "cpu" and _is_as_measured() else otherwise


def _is_as_measured() -> bool:
    """Narrower vectors make other kernels of the same source, and older releases make another reference."""
    capability = find("torch.backends.cpu.get_cpu_capability")
    if not capability or capability() != "AVX512":
        return False
    ones = torch.ones(1, 2, 8)
    return ops._gate.plan_for(ones, ones, 1) is not None
