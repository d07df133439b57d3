"""Another release's meaning for a call in the user's code. `old` says which side of the change it is on."""

import math
import operator
from numbers import Integral, Real
from typing import Any

import torch
from torch import Tensor

from torchcompat.engine.api import DECLINED, Args, Function, Kwargs, Patch, argument, find, with_argument
from torchcompat.engine.callers import called_by_user
from torchcompat.engine.tensors.dtypes import FLOATS, at_least_float
from torchcompat.patches.torch.masks.old_meanings import are_masks, count, logical_not
from torchcompat.patches.torch.masks.values import can_read
from torchcompat.patches.torch.operands import as_tensors, is_integral, is_operand, result_dtype
from torchcompat.patches.torch.optim.zero_grad import honour_set_to_none
from torchcompat.patches.torch.tensors.division import divide

from . import grids

_BOOL = getattr(torch, "bool", torch.uint8)
COMPARISONS = "eq", "ne", "lt", "le", "gt", "ge"


def _operands(args: Args, kwargs: Kwargs) -> Args:
    return argument(args, kwargs, 0, "input"), argument(args, kwargs, 1, "other")


def integer_division(old: bool, in_place: bool, reflected: bool, div: Function, args: Args, kwargs: Kwargs) -> Any:
    if not all(map(is_integral, _operands(args, kwargs))) or "rounding_mode" in kwargs or not called_by_user():
        return DECLINED
    return divide("trunc" if old else None, in_place, args[::-1] if reflected else args, kwargs)


def floor_division(
    patch: Patch, old: bool, in_place: bool, reflected: bool, div: Function, args: Args, kwargs: Kwargs
) -> Any:
    args = args[::-1] if reflected else args
    operands = _operands(args, kwargs)
    if "rounding_mode" in kwargs or not all(map(is_operand, operands)) or not called_by_user():
        return DECLINED
    changes = _may_look(patch, operands) and _rounding_matters(*operands)
    result = divide("trunc" if old else "floor", in_place, args, kwargs)
    if changes and result is not DECLINED:
        patch.fire()
    return result


def _may_look(patch: Patch, operands: Args) -> bool:
    """Whether to ask the values if a call changes. On a GPU that means waiting, so there we stop at the first yes."""
    tensors = [each for each in operands if isinstance(each, Tensor)]
    if not all(map(can_read, tensors)):
        return False
    return all(each.device.type == "cpu" for each in tensors) or not (patch.fired or _is_capturing())


def _is_capturing() -> bool:
    ask = find("torch.cuda.is_current_stream_capturing")
    return bool(ask and torch.cuda.is_initialized() and ask())


def _rounding_matters(a: Any, b: Any) -> bool:
    """Whether rounding down and rounding towards zero disagree on some quotient."""
    dtype = result_dtype(a, b)
    a, b = (each.detach() for each in as_tensors(a, b, dtype=at_least_float(dtype) if dtype in FLOATS else torch.int64))
    signs_differ = (a < 0) != (b < 0)
    if dtype not in FLOATS:
        # A zero divisor is the division's own error.
        return bool(signs_differ.any() and (b != 0).all() and (signs_differ & (torch.fmod(a, b) != 0)).any())
    rest = torch.fmod(a, b)
    rounds_up_to_whole = ((a / b).trunc() - (a - rest) / b).abs() > 0.5  # As 1.0 / 0.1, which floors to 9.
    return bool(((signs_differ & (rest.abs() > 0)) != rounds_up_to_whole).any())


def _is_fraction(value: Any, partner: Tensor) -> bool:
    """Whether `value` is a floating scalar that the dtype of `partner` overruled before 1.3."""
    if isinstance(value, Tensor):
        return value.dim() == 0 and partner.dim() > 0 and value.is_floating_point()
    return isinstance(value, Real) and not isinstance(value, Integral)


def _truncation_matters(name: str, tensor: Tensor, scalar: Any, is_first: bool) -> bool:
    """Only an element that equals the truncated scalar can compare otherwise with it."""
    number = float(scalar)
    if not math.isfinite(number):
        return True
    whole, compare = int(number), getattr(operator, name)
    pair = (whole, number) if is_first else (number, whole)
    return compare(*pair) != compare(whole, whole) and bool((tensor.long() == whole).any())


def float_scalar(
    patch: Patch, name: str, old: bool, in_place: bool, function: Function, args: Args, kwargs: Kwargs
) -> Any:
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
    # Arithmetic changes its dtype, whatever the values.
    changes = name not in COMPARISONS or (
        _may_look(patch, operands) and _truncation_matters(name, tensor, scalar, position == 0)
    )
    result = function(*args, **kwargs)
    if changes:
        patch.fire()
    return result


def logical_invert(invert: Function, args: Args, kwargs: Kwargs) -> Any:
    return logical_not(args[0]) if args[0].dtype is torch.uint8 and called_by_user() else DECLINED


def counting_sum(in_place: bool, add: Function, args: Args, kwargs: Kwargs) -> Any:
    return count(in_place, add, args, kwargs) if are_masks(args, kwargs) and called_by_user() else DECLINED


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


def _has_gradients(owner: Any) -> bool:
    if isinstance(owner, torch.nn.Module):
        parameters = owner.parameters()
    else:
        parameters = (each for group in owner.param_groups for each in group["params"])
    return any(each.grad is not None for each in parameters)


def zero_grad(old: bool, function: Function, args: Args, kwargs: Kwargs) -> Any:
    if len(args) != 1 or kwargs or not called_by_user() or not _has_gradients(args[0]):
        return DECLINED
    return function(args[0], set_to_none=False) if old else honour_set_to_none(function, (args[0], True), {})


def gradient_norm(old: bool, clip: Function, args: Args, kwargs: Kwargs) -> Any:
    # The infinity norm was always a tensor.
    if argument(args, kwargs, 2, "norm_type") in (math.inf, "inf") or not called_by_user():
        return DECLINED
    norm = clip(*args, **kwargs)
    return float(norm) if old else torch.as_tensor(norm)


def plateau_verbose(construct: Function, args: Args, kwargs: Kwargs) -> Any:
    """With a threshold as well the call raises, and a default patch has it."""
    is_flag = len(args) == 6 and type(args[5]) is bool and not {"verbose", "threshold"}.intersection(kwargs)
    return construct(*args[:5], verbose=args[5], **kwargs) if is_flag and called_by_user() else DECLINED
