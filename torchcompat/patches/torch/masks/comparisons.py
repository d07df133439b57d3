"""Arithmetic on the results of comparisons, which were uint8 before 1.2 and are bool since.

Where uint8 wrapped round, as in `mask - 1`, nobody meant the result, and torch's error stays.
"""

from numbers import Real
from typing import Any, Optional

import torch
from torch import Tensor

from torchcompat.engine.api import DECLINED, Args, Function, Kwargs, Releases, with_argument
from torchcompat.engine.retries import call_as_without_us, errors_that_the_caller_retries
from torchcompat.patches.torch.operands import is_integral
from torchcompat.patches.torch.outputs import like, write_out

from .byte_masks import as_old_mask
from .old_meanings import before_rescue
from .values import BOOL, BYTE, can_read, is_bool


def subtract(in_place: bool, reflected: bool, function: Function, args: Args, kwargs: Kwargs) -> Any:
    """Answer each spelling of `-` that has a comparison on either side."""
    last = max(len(args) - 1, 1)  # The old form is sub(input, alpha, other).
    first: Any = args[0] if args else kwargs.get("input")
    second: Any = args[last] if len(args) > 1 else kwargs.get("other")
    if not (is_bool(first) or is_bool(second)) or not all(isinstance(each, (Tensor, Real)) for each in (first, second)):
        return DECLINED
    retried = errors_that_the_caller_retries("-")  # The wrapper asks this for calls, but not for operators.
    bare = call_as_without_us(function, args, kwargs, retried) if retried else DECLINED
    if bare is not DECLINED:
        return bare

    def call(new_first: Any, new_second: Any, **changed: Any) -> Any:
        new_args, new_kwargs = with_argument(args, kwargs, 0, "input", new_first)
        new_args, new_kwargs = with_argument(new_args, new_kwargs, last, "other", new_second)
        return function(*new_args, **{**new_kwargs, **changed})

    mask, partner = (first, second) if is_bool(first) else (second, first)
    if _is_wider(partner, mask):
        if in_place and mask is first:
            return DECLINED
        return call(*(each.to(partner.dtype) if each is mask else each for each in (first, second)))
    minuend, subtrahend = (second, first) if reflected else (first, second)
    is_scaled = len(args) > 2 or kwargs.get("alpha", 1) != 1
    if not all(isinstance(each, Tensor) or float(each).is_integer() for each in (first, second)):
        return DECLINED  # A fraction was cut to a whole number, which nobody meant.
    if not isinstance(minuend, Tensor) and 1 <= minuend <= 255 and not is_scaled:  # The usual case needs no values.
        result = ~subtrahend if minuend == 1 else int(minuend) - subtrahend.to(BYTE)
    else:
        exact = call(_as_long(first), _as_long(second), **({"out": None} if "out" in kwargs else {}))
        result = _narrowed(exact, BOOL if _is_at_most_one(minuend) else BYTE)
    if result is None:
        return DECLINED
    before_rescue()
    return write_out(result, first if in_place else kwargs.get("out"), in_place)


def _is_wider(partner: Any, mask: Tensor) -> bool:
    """No release took a mask beside such a tensor. An integer one without dimensions counts as a number."""
    if not isinstance(partner, Tensor) or partner.dtype in (BOOL, BYTE):
        return False
    return not (is_integral(partner) and partner.dim() == 0 and mask.dim() > 0)


def _as_long(operand: Any) -> Any:
    return operand.to(torch.int64, copy=True) if isinstance(operand, Tensor) else int(operand)


def _is_at_most_one(minuend: Any) -> bool:
    if isinstance(minuend, Tensor) and minuend.dtype in (BOOL, BYTE):
        return minuend.dtype is BOOL
    return (not isinstance(minuend, Tensor) or can_read(minuend)) and bool(minuend <= 1)


def _narrowed(exact: Tensor, dtype: Any) -> Optional[Tensor]:
    """None unless the dtype is known to hold every value."""
    if not can_read(exact) or ((exact < 0) | (exact > (1 if dtype is BOOL else 255))).any():
        return None
    return exact.to(dtype)


def _on_bytes(cpu_only: bool, function: Function, args: Args, kwargs: Kwargs) -> Any:
    """Answer a function of one tensor that has no kernel for bool."""
    mask = args[0] if args else kwargs.get("input")
    if not isinstance(mask, Tensor) or mask.dtype is not BOOL or (cpu_only and mask.device.type != "cpu"):
        return DECLINED
    if cpu_only and mask.dim() == 0:
        return DECLINED  # One value needs no kernel, so some releases take it, and give bool back.
    args, kwargs = with_argument(args, kwargs, 0, "input", mask.to(BYTE))
    return function(*args, **kwargs)


def _with_bool_values(result: Any, kwargs: Kwargs) -> Any:
    """The values of `sort` and `topk` are a mask again, so that `~` keeps its meaning."""
    if isinstance(result, tuple) and kwargs.get("out") is None:
        return like(result, [result[0] != 0, result[1]])
    return result


def sort(function: Function, args: Args, kwargs: Kwargs) -> Any:
    """Answer `sort` and `argsort`, whose CPU kernels for bool came with 1.7."""
    return _with_bool_values(_on_bytes(True, function, args, kwargs), kwargs)


def rank(topk: Function, args: Args, kwargs: Kwargs) -> Any:
    """No device has a `topk` for bool."""
    mask: Any = args[0] if args else kwargs.get("input")
    result = _on_bytes(is_bool(mask) and mask.dim() == 0, topk, args, kwargs)
    if result is not DECLINED:
        before_rescue()
    return _with_bool_values(result, kwargs)


def find_extreme(function: Function, args: Args, kwargs: Kwargs) -> Any:
    """Answer `argmax` and `argmin`."""
    result = _on_bytes(False, function, args, kwargs)
    if result is not DECLINED:
        before_rescue(native=Releases("1.2", "1.3"))
    return result


def rearrange(in_place: bool, function: Function, args: Args, kwargs: Kwargs) -> Any:
    """Answer a function that only moves values, so that its result is bool again."""
    result = DECLINED if "out" in kwargs else _on_bytes(True, function, args, kwargs)
    if result is DECLINED:
        return DECLINED
    return args[0].copy_(result) if in_place else result != 0


def combine_in_place(function: Function, args: Args, kwargs: Kwargs) -> Any:
    """Answer `&=`, `|=` and `^=` from a uint8 mask into a comparison."""
    if len(args) != 2 or not is_bool(args[0]) or not isinstance(args[1], Tensor) or args[1].dtype is not BYTE:
        return DECLINED
    mask = as_old_mask(args[1], native=None)
    return DECLINED if mask is None else function(args[0], mask)
