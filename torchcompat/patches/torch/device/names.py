"""The ways to name a CUDA device."""

from numbers import Integral
from typing import Any, Callable

import torch

from torchcompat.engine.api import Function

CPU = torch.device("cpu")


def is_cuda(device: Any) -> bool:
    """Whether this argument names a CUDA device. A malformed name raises torch's own error."""
    if isinstance(device, torch.device):
        return device.type == "cuda"
    if isinstance(device, str):
        return device.startswith("cuda") and torch.device(device).type == "cuda"
    return isinstance(device, Integral) and not isinstance(device, bool) and int(device) >= 0


def check(device: Any) -> None:
    """Refuse what no CUDA function takes. The CPU passes, since `x.device` is now that, and so does -1, its index."""
    if device is None or is_cuda(device) or isinstance(device, (Integral, torch.cuda.device)):
        return
    if torch.device(device).type != "cpu":
        raise ValueError("Expected a cuda device, but got: {}".format(device))


def about_device(value: Callable[[], Any]) -> Function:
    """A function that takes any CUDA device, and gives `value()`."""

    def query(device: Any = None) -> Any:
        check(device)
        return value()

    return query
