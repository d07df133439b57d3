"""Who computes a fused op: a kernel for this device if there is one, else TorchScript.

A back end is a module with `gate(a, b, shape)` and `snake(x, alpha, shape)`. Given the inputs'
layouts, each returns a plan with `forward` and `backward`, or None for a call that it does not take.
"""

import importlib
import warnings
from functools import lru_cache
from typing import Any, Callable, Dict, NamedTuple, Tuple

import torch

from torchcompat.engine.api import Function, Releases, find, running
from torchcompat.engine.dtypes import FLOATS

#: The back end for each type of device. Before 1.7 a custom backward cannot skip an unused gradient.
BY_DEVICE = {} if running(Releases(before="1.7")) else {"cpu": ".cpu", "cuda": ".cuda"}
_MOST_PLANS = 1024


class Layout(NamedTuple):
    shape: Tuple[int, ...]
    strides: Tuple[int, ...]
    dtype: torch.dtype
    device: torch.device


class NotNow(Exception):
    """The back end cannot prepare itself at this moment, but may on a later call."""


def layout_of(tensor: torch.Tensor) -> Tuple[Any, ...]:
    """The fields of a `Layout`. A plain tuple is much cheaper to make, and this is the hot path."""
    return tensor.shape, tensor.stride(), tensor.dtype, tensor.device


class PlanCache:
    """Checking and planning cost more than a small kernel does, and a model repeats its layouts."""

    def __init__(self, op: str, check: Callable[..., Tuple[int, ...]]):
        self._op = op
        self._check = check
        self._plans: Dict[Any, Any] = {}

    def get(self, key: Tuple[Any, ...]) -> Any:
        """The plan for two `layout_of` results and any further arguments of `check`, or None."""
        try:
            return self._plans[key]
        except KeyError:
            pass
        first, second = Layout(*key[0]), Layout(*key[1])
        shape = self._check(first, second, *key[2:])
        backend = BY_DEVICE.get(first.device.type)
        plan = None
        if backend and first.device == second.device and {first.dtype, second.dtype} <= FLOATS and all(shape):
            try:
                plan = getattr(importlib.import_module(backend, __name__), self._op)(first, second, shape)
            except NotNow:
                return None
        if len(self._plans) >= _MOST_PLANS:
            self._plans.clear()
        self._plans[key] = plan
        return plan


def scripted(formula: Function, example: torch.Tensor) -> Function:
    """`formula` as TorchScript, which fuses it. Its fuser must not start work during a graph capture."""
    return formula if example.is_cuda and is_capturing() else _script(formula)


def is_capturing() -> bool:
    ask = find("torch._C._cuda_isCurrentStreamCapturing")
    return bool(ask and ask())


@lru_cache(maxsize=None)
def _script(formula: Function) -> Function:
    script = find("torch.jit._script.script") or find("torch.jit.script")
    if script is None or running(Releases(before="1.2")):  # Those cannot compile a test of dtype.
        return formula
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # TorchScript's deprecation is our concern, not the caller's.
        return script(formula)
