"""The fused ops as repositories write them."""

import types
from typing import Any, Callable

import torch
import torch.nn.functional as F

import torchcompat
from torchcompat.engine.api import find


def gate(a, b, n_channels):
    n = n_channels[0]
    total = a + b
    return torch.tanh(total[:, :n, :]) * torch.sigmoid(total[:, n:, :])


def gate_with_int(a, b, n):
    total = a + b
    return torch.tanh(total[:, :n]) * torch.sigmoid(total[:, n:])


def snake(x, alpha):
    return x + (alpha + 1e-9).reciprocal() * torch.sin(alpha * x).pow(2)


def anti_aliased_snake(x, alpha, beta, taps):
    channels = x.size(1)
    taps = taps.expand(channels, -1, -1)
    fine = 2 * F.conv_transpose1d(F.pad(x, [5, 5], "replicate"), taps, stride=2, groups=channels)[..., 15:-15]
    fine = fine + (beta + 1e-9).reciprocal() * torch.sin(alpha * fine).pow(2)
    return F.conv1d(F.pad(fine, [5, 6], "replicate"), taps, stride=2, groups=channels)


def switch_to(mode: str) -> None:
    """Put the process in the state "bare", "import" or "fuse"."""
    torchcompat.disable()
    if mode != "bare":
        torchcompat.enable()
    if mode == "fuse":
        torchcompat.enable("fuse")


def fresh_copy(function: Any) -> Callable[..., Any]:
    """Compilers cache by function or by code, and no variant may inherit another's specialisation."""
    code = function.__code__.replace() if hasattr(function.__code__, "replace") else function.__code__
    return types.FunctionType(code, function.__globals__, function.__name__)


def scripted(function: Any, mode: str) -> Callable[..., Any]:
    """Bare 2.16 has TorchScript only under its private name."""
    switch_to(mode)
    return (find("torch.jit.script") or find("torch.jit._script.script"))(fresh_copy(function))
