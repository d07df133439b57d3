"""Arithmetic on the results of comparisons, which were uint8 before 1.2 and are bool since."""

from typing import Any

import torch
from torch import Tensor

from torchcompat.engine.api import DECLINED, Args, Function, Kwargs, with_argument

from .byte_masks import as_bool
from .old_masks import as_mask

_BOOL = getattr(torch, "bool", None)


def truth(self: Tensor) -> Tensor:
    """Where the tensor is not zero, as the kind of mask that this torch's comparisons give."""
    return (self.float() if self.dtype == torch.float16 else self) != 0


def is_bool(value: Any) -> bool:
    return isinstance(value, Tensor) and value.dtype is _BOOL


def _operand(value: Any, partner: Any) -> Any:
    """`value` as a release without bool saw it."""
    if is_bool(value):
        return value.to(partner.dtype if isinstance(partner, Tensor) and not is_bool(partner) else torch.uint8)
    # `1.0 - mask` was a mask too, and code goes on to index with it.
    return int(value) if isinstance(value, float) and is_bool(partner) else value


def _holds_bool(args: Args, kwargs: Kwargs) -> bool:
    return any(map(is_bool, (*args, kwargs.get("input"), kwargs.get("other"))))


def subtract(function: Function, args: Args, kwargs: Kwargs) -> Any:
    if not _holds_bool(args, kwargs):
        return DECLINED
    first = args[0] if args else kwargs.get("input")
    last = max(len(args) - 1, 1)  # The old form is sub(input, alpha, other).
    other = args[last] if len(args) > 1 else kwargs.get("other")
    # A fraction was cut to a whole number, which nobody meant.
    if any(each is None or (isinstance(each, float) and not each.is_integer()) for each in (first, other)):
        return DECLINED
    args, kwargs = with_argument(args, kwargs, 0, "input", _operand(first, other))
    args, kwargs = with_argument(args, kwargs, last, "other", _operand(other, first))
    return as_mask(function(*args, **kwargs), first, kwargs.get("out"))


def subtract_in_place(function: Function, args: Args, kwargs: Kwargs) -> Any:
    if not _holds_bool(args, kwargs):
        return DECLINED
    result = subtract(function, args, kwargs)
    written_to_copy = is_bool(args[0]) and isinstance(result, Tensor)
    return args[0].copy_(result != 0) if written_to_copy else result


def as_bytes(cpu_only: bool, function: Function, args: Args, kwargs: Kwargs) -> Any:
    """Answer a function of one tensor that has no kernel for bool."""
    mask = args[0] if args else kwargs.get("input")
    if not isinstance(mask, Tensor) or mask.dtype is not _BOOL or (cpu_only and mask.device.type != "cpu"):
        return DECLINED
    if cpu_only and mask.dim() == 0:
        return DECLINED  # One value needs no kernel, so some releases take it, and give bool back.
    args, kwargs = with_argument(args, kwargs, 0, "input", mask.to(torch.uint8))
    return as_mask(function(*args, **kwargs), kwargs.get("out"))


def rank(topk: Function, args: Args, kwargs: Kwargs) -> Any:
    """No device has a `topk` for bool."""
    mask: Any = args[0] if args else kwargs.get("input")
    return as_bytes(is_bool(mask) and mask.dim() == 0, topk, args, kwargs)


def rearrange(in_place: bool, function: Function, args: Args, kwargs: Kwargs) -> Any:
    """The same for one that only moves values, so that its result is bool again."""
    result = DECLINED if "out" in kwargs else as_bytes(True, function, args, kwargs)
    if result is DECLINED:
        return DECLINED
    return args[0].copy_(result) if in_place else result != 0


def combine_in_place(function: Function, args: Args, kwargs: Kwargs) -> Any:
    """Answer `&=`, `|=` and `^=` from a uint8 mask into a comparison."""
    if len(args) != 2 or not is_bool(args[0]) or not isinstance(args[1], Tensor) or args[1].dtype is not torch.uint8:
        return DECLINED
    return function(args[0], as_bool(args[1]))
