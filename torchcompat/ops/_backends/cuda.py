"""The CUDA back end: compile a kernel on first use, check it against the formula, and fall back if either fails."""

import os
import re
import threading
import warnings
from functools import partial
from typing import Any, Dict, List, Optional, Sequence, Tuple

import torch
from torch import Tensor

from torchcompat.engine.api import find
from torchcompat.engine.dtypes import HALVES
from torchcompat.ops import _formulas

from . import Layout, NotNow, is_capturing, layout_of, nvrtc, plans
from .driver import Module
from .plans import GatePlan, SnakePlan

_C_TYPES = {torch.float16: "Half", torch.bfloat16: "BFloat", torch.float32: "float", torch.float64: "double"}
_lock = threading.Lock()
#: Errors that say nothing about a later attempt.
_PASSING = re.compile("out of memory|synchronizing CUDA operation|stream is capturing")

#: An op, its inputs' dtypes and their device.
Key = Tuple[str, torch.dtype, torch.dtype, torch.device]
_loaded: Dict[Key, Module] = {}
_checked: Dict[Key, Module] = {}
#: The kernels that were given up, and why.
failures: Dict[Key, str] = {}


def _plan(op: str, first: Layout, second: Layout, shape: Tuple[int, ...]) -> Any:
    module = _checked_module(op, first.dtype, second.dtype, first.device)
    return module and plans.plan(op, module, first, second, shape)


gate, snake = partial(_plan, "gate"), partial(_plan, "snake")


def build(op: str, first: torch.dtype, second: torch.dtype, architecture: int) -> bytes:
    """The binary for one op and pair of input dtypes."""
    with open(os.path.join(os.path.dirname(__file__), "kernels.cu"), "rb") as source:
        return nvrtc.compile_for(architecture, source.read(), plans.options(op, first, second, _C_TYPES))


def _architecture(device: torch.device) -> Optional[int]:
    """None where these kernels cannot serve: on ROCm, or if nothing can tell a graph capture from a plain call."""
    if find("torch.version.hip") or (
        find("torch.cuda.CUDAGraph") and not find("torch._C._cuda_isCurrentStreamCapturing")
    ):
        return None
    major, minor = torch.cuda.get_device_capability(device)
    return 10 * major + minor


def _checked_module(op: str, first: torch.dtype, second: torch.dtype, device: torch.device) -> Optional[Module]:
    key = op, first, second, device
    with _lock:
        if key in _checked or key in failures:
            return _checked.get(key)
        if is_capturing():
            raise NotNow  # The check reads results back, which would end the capture.
        try:
            if key not in _loaded:
                architecture = _architecture(device)
                if architecture is None:
                    return None
                _loaded[key] = Module(device.index or 0, build(op, first, second, architecture))
            with torch.no_grad():
                (_check_gate if op == "gate" else _check_snake)(_loaded[key], first, second, device)
        except Exception as error:
            if isinstance(error, MemoryError) or _PASSING.search(str(error)):
                raise NotNow from None
            _give_up(key, "{}: {}".format(type(error).__name__, error))
            return None
        _checked[key] = _loaded[key]
        return _checked[key]


def _give_up(key: Key, reason: str) -> None:
    is_new = reason not in failures.values()
    failures[key] = reason
    if is_new:
        message = "torchcompat's CUDA {} for {} and {} on {} is off, and TorchScript runs in its place ({})"
        warnings.warn(message.format(*key, reason), RuntimeWarning, stacklevel=1)


def _sample(shape: Tuple[int, ...], dtype: torch.dtype, device: torch.device, seed: int) -> Tensor:
    """Irregular values between -2 and 2 that owe nothing to the global random state."""
    steps = torch.arange(torch.Size(shape).numel(), dtype=torch.float64, device="cpu") + seed
    return (2 * torch.sin(steps * steps)).view(shape).to(device, dtype)


def _exact(tensors: Sequence[Tensor]) -> List[Tensor]:
    return [tensor.to("cpu", torch.float64) for tensor in tensors]


def _compare(got: Sequence[Tensor], wanted: Sequence[Tensor]) -> None:
    for ours, exact, want in zip(got, _exact(got), wanted):
        error = float((exact - want).abs().max() / want.abs().max())
        if not error < (2e-2 if ours.dtype in HALVES else 1e-4):
            raise RuntimeError("a kernel is off the plain formula by {:.2g} of its range".format(error))


def _check_gate(module: Module, first: torch.dtype, second: torch.dtype, device: torch.device) -> None:
    for shape, b_shape in [((2, 16, 136), (2, 16, 136)), ((2, 6, 7), (2, 6, 1))]:  # Packed, and element by element.
        a, b = _sample(shape, first, device, 1), _sample(b_shape, second, device, 2)
        plan = GatePlan(module, Layout(*layout_of(a)), Layout(*layout_of(b)), shape)
        result, activations = plan.forward(a, b, True)
        assert activations is not None
        grad = _sample(tuple(result.shape), result.dtype, device, 3)
        exact_a, exact_b, exact_grad = _exact([a, b, grad])
        tanh, sigmoid = (exact_a + exact_b).chunk(2, 1)
        gradient = _formulas.gate_gradient(exact_grad, torch.cat([tanh.tanh(), sigmoid.sigmoid()], 1))
        _compare([result, plan.backward(grad, activations)], [_formulas.gate(exact_a, exact_b), gradient])


def _check_snake(module: Module, first: torch.dtype, second: torch.dtype, device: torch.device) -> None:
    shape = 2, 3, 2101  # Several blocks a channel, and rows that start inside a pack.
    x, alpha = _sample(shape, first, device, 1), _sample((3,), second, device, 2)
    plan = SnakePlan(module, Layout(*layout_of(x)), Layout(*layout_of(alpha)), shape)
    result = plan.forward(x, alpha)
    grad = _sample(shape, result.dtype, device, 3)
    wanted = [_formulas.snake(*_exact([x, alpha])), *_formulas.snake_gradients(*_exact([grad, x, alpha]))]
    _compare([result, *plan.backward(grad, x, alpha)], wanted)
