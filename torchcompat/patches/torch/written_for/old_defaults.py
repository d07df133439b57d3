"""Another release's meaning for a call in the user's code. `old` says which side of the change it is on."""

import math
from numbers import Integral, Real
from typing import Any

import torch
from torch import Tensor

from torchcompat.engine.api import DECLINED, Args, Function, Kwargs, argument, with_argument
from torchcompat.engine.callers import called_by_user
from torchcompat.patches.torch.operands import is_integral, result_dtype
from torchcompat.patches.torch.optim.zero_grad import honour_set_to_none
from torchcompat.patches.torch.tensors.division import divide

from . import grids

_BOOL = getattr(torch, "bool", torch.uint8)


def _operands(args: Args, kwargs: Kwargs) -> Args:
    return argument(args, kwargs, 0, "input"), argument(args, kwargs, 1, "other")


def integer_division(old: bool, in_place: bool, reflected: bool, div: Function, args: Args, kwargs: Kwargs) -> Any:
    if not all(map(is_integral, _operands(args, kwargs))) or "rounding_mode" in kwargs or not called_by_user():
        return DECLINED
    return divide("trunc" if old else None, in_place, args[::-1] if reflected else args, kwargs)


def floor_division(old: bool, in_place: bool, reflected: bool, div: Function, args: Args, kwargs: Kwargs) -> Any:
    if "rounding_mode" in kwargs or not called_by_user():
        return DECLINED
    return divide("trunc" if old else "floor", in_place, args[::-1] if reflected else args, kwargs)


def _is_fraction(value: Any, partner: Tensor) -> bool:
    """Whether `value` is a floating scalar that the dtype of `partner` overruled before 1.3."""
    if isinstance(value, Tensor):
        return value.dim() == 0 and partner.dim() > 0 and value.is_floating_point()
    return isinstance(value, Real) and not isinstance(value, Integral)


def float_scalar(old: bool, in_place: bool, function: Function, args: Args, kwargs: Kwargs) -> Any:
    """An integer tensor with a floating scalar."""
    operands = _operands(args, kwargs)
    names = "input", "other"
    for position in (0, 1):
        tensor, scalar = operands[position], operands[1 - position]
        if isinstance(tensor, Tensor) and is_integral(tensor) and _is_fraction(scalar, tensor):
            break
    else:
        return DECLINED
    if len(args) > 2 or "rounding_mode" in kwargs or not called_by_user():
        return DECLINED
    if not old:
        if in_place:
            return DECLINED  # The declared release refuses it, so its code has no such call.
        widened = tensor.to(result_dtype(tensor, scalar))
        args, kwargs = with_argument(args, kwargs, position, names[position], widened)
    elif tensor.dtype is _BOOL or not (isinstance(scalar, Tensor) or math.isfinite(scalar)):
        return DECLINED
    else:
        whole = scalar.to(tensor.dtype) if isinstance(scalar, Tensor) else int(scalar)
        args, kwargs = with_argument(args, kwargs, 1 - position, names[1 - position], whole)
    return function(*args, **kwargs)


def logical_invert(invert: Function, args: Args, kwargs: Kwargs) -> Any:
    return 1 - args[0] if args[0].dtype is torch.uint8 and called_by_user() else DECLINED


def counting_sum(add: Function, args: Args, kwargs: Kwargs) -> Any:
    """The sum of two comparisons, which is their `or` since they are bool."""
    operands = _operands(args, kwargs)
    if not all(isinstance(each, Tensor) and each.dtype is _BOOL for each in operands) or not called_by_user():
        return DECLINED
    args, kwargs = with_argument(args, kwargs, 0, "input", operands[0].byte())
    args, kwargs = with_argument(args, kwargs, 1, "other", operands[1].byte())
    return add(*args, **kwargs)


def full(old: bool, function: Function, args: Args, kwargs: Kwargs) -> Any:
    value = argument(args, kwargs, 1, "fill_value")
    if not is_integral(value) or kwargs.get("dtype") or kwargs.get("out") is not None or not called_by_user():
        return DECLINED
    if old:
        dtype = torch.get_default_dtype()
    else:
        is_bool = isinstance(value, bool) or str(getattr(value, "dtype", "")) == "torch.bool"
        dtype = (torch.ones(0) > 0).dtype if is_bool else torch.int64
    return function(*args, **{**kwargs, "dtype": dtype})


def align_corners(old: bool, position: int, function: Function, args: Args, kwargs: Kwargs) -> Any:
    if argument(args, kwargs, position, "align_corners") is not None or not called_by_user():
        return DECLINED
    args, kwargs = with_argument(args, kwargs, position, "align_corners", old)
    return function(*args, **kwargs)


def unaligned_corners(name: str, function: Function, args: Args, kwargs: Kwargs) -> Any:
    """Today's default, on releases that have no `align_corners`."""
    if kwargs.get("align_corners") is not None or not called_by_user():
        return DECLINED
    return getattr(grids, name)(function, *args, **{key: kwargs[key] for key in kwargs if key != "align_corners"})


def zero_grad(old: bool, function: Function, args: Args, kwargs: Kwargs) -> Any:
    if len(args) != 1 or kwargs or not called_by_user():
        return DECLINED
    return function(args[0], set_to_none=False) if old else honour_set_to_none(function, (args[0], True), {})


def gradient_norm(old: bool, clip: Function, args: Args, kwargs: Kwargs) -> Any:
    # The infinity norm was always a tensor.
    if argument(args, kwargs, 2, "norm_type") in (math.inf, "inf") or not called_by_user():
        return DECLINED
    norm = clip(*args, **kwargs)
    return float(norm) if old else torch.as_tensor(norm)
