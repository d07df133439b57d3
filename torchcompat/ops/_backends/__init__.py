"""Who computes a fused op: a kernel for this device if there is one, else the plain formula.

A back end is a module with `plan(op, layouts, shape)`. Given the inputs' layouts, it returns a plan with `forward` and
`backward`, or None for a call that it does not take. The kernels' sources are in the folder `kernels`.
"""

import importlib
import warnings
from functools import lru_cache
from typing import Any, Callable, Dict, NamedTuple, Tuple

import torch

from torchcompat.engine.api import Function, Releases, find, running
from torchcompat.engine.tensors.dtypes import FLOATS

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
        """The plan for the arguments of `check`, or None. Each tensor is given as its `layout_of`."""
        try:
            return self._plans[key]
        except KeyError:
            pass
        arguments = [Layout(*each) if type(each) is tuple else each for each in key]
        shape = self._check(*arguments)
        layouts = [each for each in arguments if isinstance(each, Layout)]
        device = layouts[0].device
        backend = BY_DEVICE.get(device.type)
        plan = None
        if backend and all(each.device == device and each.dtype in FLOATS for each in layouts) and all(shape):
            try:
                plan = importlib.import_module(backend, __name__).plan(self._op, layouts, shape)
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
