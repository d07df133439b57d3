"""Mask fills in half precision."""

import math
from typing import Any

import torch
from torch import Tensor

from torchcompat.engine.api import DECLINED, Args, Function, Kwargs, argument, with_argument
from torchcompat.engine.tensors.dtypes import HALVES

from .values import is_readable

# Spelt out because old releases have no finfo for bfloat16.
_LARGEST = {dtype: 65504.0 if dtype == torch.float16 else (2 - 2**-7) * 2.0**127 for dtype in HALVES}


def within_range(value: Any, dtype: torch.dtype) -> Any:
    """The nearest finite value if `value` would overflow `dtype`, else `value` itself.

    Infinity is no substitute: a row that is all padding would give NaN in softmax.
    """
    largest = _LARGEST[dtype]
    if isinstance(value, (int, float)):
        return math.copysign(largest, value) if largest < abs(value) < math.inf else value
    if isinstance(value, Tensor) and value.dtype != dtype and value.dim() == 0 and is_readable(value):
        number = value.item()
        nearest = within_range(number, dtype)
        return value if nearest is number else nearest
    return value


def fill_half(in_place: bool, cpu_kernel: bool, fill: Function, args: Args, kwargs: Kwargs) -> Any:
    """Answer a `masked_fill` whose value overflows, or that needs a CPU kernel this torch lacks."""
    tensor = args[0] if args else kwargs.get("input")
    if not isinstance(tensor, Tensor) or tensor.dtype not in HALVES:
        return DECLINED
    value = argument(args, kwargs, 2, "value")
    nearest = within_range(value, tensor.dtype)
    if nearest is not value:
        args, kwargs = with_argument(args, kwargs, 2, "value", nearest)
    if cpu_kernel or tensor.dtype != torch.float16 or tensor.device.type != "cpu":
        return DECLINED if nearest is value else fill(*args, **kwargs)
    args, kwargs = with_argument(args, kwargs, 0, "input", tensor.float())
    filled = fill(*args, **kwargs)
    return tensor.copy_(filled) if in_place else filled.half()
