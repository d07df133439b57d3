"""Each meaning of division, on any release."""

from typing import Any, Optional

import torch
from torch import Tensor

from torchcompat.engine.api import DECLINED, Args, Function, Kwargs, Releases, argument, running
from torchcompat.engine.tensors.dtypes import FLOATS, at_least_float
from torchcompat.engine.tensors.modes import is_tracing
from torchcompat.patches.torch.operands import as_tensors, is_operand, result_dtype
from torchcompat.patches.torch.outputs import write_out

_HAS_MODES = not running(Releases(before="1.8"))
_DIV_TRUNCATES = running(Releases(before="1.6"))


def quotient(a: Any, b: Any, mode: Optional[str]) -> Tensor:
    """`torch.div(a, b, rounding_mode=mode)`. Integers are exact at any size."""
    if mode not in (None, "trunc", "floor"):
        message = "div expected rounding_mode to be one of None, 'trunc', or 'floor' but found {!r}"
        raise RuntimeError(message.format(mode))
    if _HAS_MODES:
        return torch.div(a, b) if mode is None else torch.div(a, b, rounding_mode=mode)
    dtype = result_dtype(a, b)
    if dtype in FLOATS or mode is None:
        dtype = dtype if dtype in FLOATS else torch.get_default_dtype()
        a, b = as_tensors(a, b, dtype=at_least_float(dtype))
        return (a / b if mode is None else (a / b).trunc() if mode == "trunc" else _floored(a, b)).to(dtype)
    a, b = as_tensors(a, b, dtype=dtype)
    if b.device.type == "cpu" and not is_tracing() and (b == 0).any():
        raise RuntimeError("ZeroDivisionError")  # The oldest releases die of SIGFPE instead.
    truncated = torch.div(a, b) if _DIV_TRUNCATES else torch.floor_divide(a, b)
    if mode == "trunc":
        return truncated
    rest = a - truncated * b
    return truncated - ((rest != 0) & ((rest < 0) ^ (b < 0))).to(dtype)


def _floored(a: Tensor, b: Tensor) -> Tensor:
    """As Python's `//`: 1.0 // 0.1 is 9, though the rounded quotient is 10."""
    rough = (a / b).floor()
    a, b = torch.broadcast_tensors(a.detach(), b.detach())
    rest = torch.fmod(a, b)
    exact = ((a - rest) / b).round() - ((rest != 0) & ((rest < 0) ^ (b < 0))).to(a.dtype)
    # Through `rough`, the result keeps its place in the graph and its zero gradient.
    return torch.where(rough.abs() < float("inf"), exact + (rough - rough.detach()), rough)


def divide(mode: Optional[str], in_place: bool, args: Args, kwargs: Kwargs) -> Any:
    """Answer a call of any dividing function with this meaning, unless its arguments are a mistake."""
    a, b = argument(args, kwargs, 0, "input"), argument(args, kwargs, 1, "other")
    allowed = ["input", "other"][len(args) :] + ["out", "rounding_mode"]
    if len(args) > 2 or not set(kwargs).issubset(allowed) or not (is_operand(a) and is_operand(b)):
        return DECLINED
    return write_out(quotient(a, b, mode), a if in_place else kwargs.get("out"), in_place)


def with_rounding_mode(in_place: bool, div: Function, args: Args, kwargs: Kwargs) -> Any:
    if "rounding_mode" not in kwargs or (_HAS_MODES and kwargs["rounding_mode"] is not None):
        return DECLINED
    return divide(kwargs["rounding_mode"], in_place, args, kwargs)
