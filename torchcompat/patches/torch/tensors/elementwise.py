"""Elementwise functions of later releases, with today's dtypes and gradients."""

import math
from functools import wraps
from typing import Any, Optional, Tuple

import torch
from torch import Tensor

from torchcompat.engine.api import Function
from torchcompat.engine.tensors.dtypes import FLOATS, floating
from torchcompat.patches.torch.masks.values import is_bool, truth
from torchcompat.patches.torch.operands import as_tensors, may_be_a_comparison, result_dtype, unless_wrapped
from torchcompat.patches.torch.outputs import as_method, write_out

from .division import quotient


def takes_out(function: Function) -> Function:
    @wraps(function)
    def with_out(*args: Any, out: Optional[Tensor] = None, **kwargs: Any) -> Any:
        return write_out(function(*args, **kwargs), out)

    return with_out


def in_place(function: Function) -> Function:
    def method(input: Tensor, *args: Any, **kwargs: Any) -> Any:
        # Backward may need the values that are about to be overwritten.
        result = function(input.clone() if input.requires_grad else input, *args, **kwargs)
        return write_out(result, input, in_place=True)

    method.__name__ = method.__qualname__ = function.__name__ + "_"
    return method


def _floating(input: Tensor) -> Tensor:
    return input.to(floating([input.dtype]))


def _pair(name: str, input: Any, other: Any) -> Any:
    if not (isinstance(input, Tensor) and isinstance(other, Tensor)):
        raise TypeError("{}() takes two tensors, not {} and {}".format(name, type(input), type(other)))
    return as_tensors(input, other)


def _promoting(name: str) -> Function:
    function = getattr(torch._C._VariableFunctions, name)

    @takes_out
    def alias(input: Tensor, other: Any, **options: Any) -> Any:
        dtype = result_dtype(input, other)
        if name == "sub" and (is_bool(input) or is_bool(other)):
            raise RuntimeError("Subtraction, the `-` operator, with a bool tensor is not supported")
        if dtype not in FLOATS and isinstance(options.get("alpha"), float):
            raise RuntimeError("For integral input tensors, argument alpha must not be a floating point number")
        if name in ("mul", "sub") and may_be_a_comparison(dtype, input, other):
            exact = function(input.long(), other.long() if isinstance(other, Tensor) else other, **options)
            return unless_wrapped(exact)
        return function(input.to(dtype), other.to(dtype) if isinstance(other, Tensor) else other, **options)

    return alias


@takes_out
def _divide(input: Tensor, other: Any, *, rounding_mode: Optional[str] = None) -> Tensor:
    return quotient(input, other, rounding_mode)


@takes_out
def _arctan2(input: Tensor, other: Tensor) -> Tensor:
    return torch.atan2(*map(_floating, _pair("arctan2", input, other)))


def _within_dtype(dtype: torch.dtype, low: Any, high: Any) -> Tuple[Any, Any]:
    """`clamp` would wrap a bound round. One that lies outside the dtype's range limits nothing, or cannot be met."""
    largest = torch.iinfo(dtype).max
    least = 0 if dtype is torch.uint8 else -largest - 1  # 1.0 has no `min`.
    if (low is not None and low > largest) or (high is not None and high < least):
        raise RuntimeError("clip: {} holds no value between {} and {}".format(dtype, low, high))
    return low if low is None else max(low, least), high if high is None else min(high, largest)


@takes_out
def _clip(input: Tensor, min: Any = None, max: Any = None) -> Tensor:
    if min is None and max is None:
        raise RuntimeError("At least one of 'min' or 'max' must not be None")
    input = input.to(result_dtype(input, *(bound for bound in (min, max) if isinstance(bound, float))))
    if input.dtype not in FLOATS:
        min, max = _within_dtype(input.dtype, min, max)
    raised = input if min is None else input.clamp(min=min)
    return raised if max is None else raised.clamp(max=max)


#: By its older name, each alias that was born with a meaning which that name lacked, mostly promotion.
AS_BORN = {name: _promoting(name) for name in ("mul", "sub", "gt", "ge", "lt", "le", "ne")}
AS_BORN.update(div=_divide, atan2=_arctan2, clamp=_clip)
isfinite, isinf, isnan = (as_method(getattr(torch, name)) for name in ("isfinite", "isinf", "isnan"))


def _extreme(a: Tensor, b: Tensor, *, larger: bool) -> Tensor:
    if a.dtype not in FLOATS:
        return torch.max(a, b) if larger else torch.min(a, b)
    chosen = torch.where(((a > b) if larger else (a < b)) | (a != a), a, b)
    # A tie shares the gradient.
    return torch.where(a == b, a * 0.5 + b * 0.5, chosen) if chosen.requires_grad else chosen


@takes_out
def maximum(input: Tensor, other: Tensor) -> Tensor:
    return _extreme(*_pair("maximum", input, other), larger=True)


@takes_out
def minimum(input: Tensor, other: Tensor) -> Tensor:
    return _extreme(*_pair("minimum", input, other), larger=False)


@takes_out
def fmax(input: Tensor, other: Tensor) -> Tensor:
    a, b = _pair("fmax", input, other)
    return torch.where((a >= b) | (b != b), a, b)


@takes_out
def fmin(input: Tensor, other: Tensor) -> Tensor:
    a, b = _pair("fmin", input, other)
    return torch.where((a <= b) | (b != b), a, b)


@takes_out
def square(input: Tensor) -> Tensor:
    return input.long() if is_bool(input) else input * input


@takes_out
def true_divide(input: Tensor, other: Any) -> Tensor:
    return quotient(input, other, None)


@takes_out
def floor_divide(input: Tensor, other: Any) -> Tensor:
    return quotient(input, other, "floor")


@takes_out
def nan_to_num(
    input: Tensor, nan: Optional[float] = 0.0, posinf: Optional[float] = None, neginf: Optional[float] = None
) -> Tensor:
    if input.dtype not in FLOATS:
        return input.clone()
    largest = torch.finfo(input.dtype).max
    return (
        input.masked_fill(input != input, nan or 0.0)
        .masked_fill(input == math.inf, largest if posinf is None else posinf)
        .masked_fill(input == -math.inf, -largest if neginf is None else neginf)
    )


def _nowhere(input: Tensor) -> Tensor:
    return input != input


@takes_out
def isposinf(input: Tensor) -> Tensor:
    return input == math.inf if input.dtype in FLOATS else _nowhere(input)


@takes_out
def isneginf(input: Tensor) -> Tensor:
    return input == -math.inf if input.dtype in FLOATS else _nowhere(input)


@takes_out
def logical_and(input: Tensor, other: Tensor) -> Tensor:
    a, b = torch.broadcast_tensors(truth(input), truth(other))
    return a & b


@takes_out
def logical_or(input: Tensor, other: Tensor) -> Tensor:
    a, b = torch.broadcast_tensors(truth(input), truth(other))
    return a | b


@takes_out
def logical_xor(input: Tensor, other: Tensor) -> Tensor:
    return truth(input) != truth(other)


@takes_out
def logical_not(input: Tensor) -> Tensor:
    return ~truth(input)


@takes_out
def exp2(input: Tensor) -> Tensor:
    input = _floating(input)
    return torch.pow(torch.full_like(input, 2), input)


@takes_out
def sinc(input: Tensor) -> Tensor:
    angle = math.pi * _floating(input)
    at_zero = angle == 0
    angle = angle.masked_fill(at_zero, 1)  # Else 0 / 0 reaches the gradient.
    return (angle.sin() / angle).masked_fill(at_zero, 1)


@takes_out
def deg2rad(input: Tensor) -> Tensor:
    return _floating(input) * (math.pi / 180)


@takes_out
def rad2deg(input: Tensor) -> Tensor:
    return _floating(input) * (180 / math.pi)


@takes_out
def logit(input: Tensor, eps: Optional[float] = None) -> Tensor:
    input = _floating(input) if eps is None else _floating(input).clamp(eps, 1 - eps)
    return (input / (1 - input)).log()


@takes_out
def logaddexp(input: Tensor, other: Tensor) -> Tensor:
    a, b = _pair("logaddexp", input, other)
    larger = _extreme(a, b, larger=True)
    gap = (a - b).masked_fill(larger.abs() == math.inf, math.inf)  # Two equal infinities have no difference.
    return larger + (-gap.abs()).exp().log1p()
