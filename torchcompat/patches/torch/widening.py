"""Calling a function in a wider dtype when torch refuses the dtypes that it was given."""

from numbers import Real
from typing import Any

import torch
from torch import Tensor

from torchcompat.engine.api import DECLINED, Args, Function, Kwargs
from torchcompat.engine.tensors.dtypes import HALVES, REALS, at_least_float, floating

from .dtype_support import Casts, describe, supports
from .outputs import can_hold, cast_floats, write_out

_ALWAYS_TAKEN = (torch.float32, torch.float64)
COMPLEX_HALVES = frozenset(getattr(torch, name) for name in ("complex32", "bcomplex32") if hasattr(torch, name))
#: Each dtype of 16-bit parts, and its twin of 32-bit parts.
TO_FLOAT: Casts = {**dict.fromkeys(HALVES, torch.float32), **dict.fromkeys(COMPLEX_HALVES, torch.complex64)}


def cast_all(value: Any, casts: Casts) -> Any:
    """An argument, or all of a call's, with these dtypes changed: those of tensors, and any that is given as such."""
    if isinstance(value, Tensor):
        return value.to(casts[value.dtype]) if value.dtype in casts else value
    if type(value) in (list, tuple):
        return type(value)([cast_all(item, casts) for item in value])
    if type(value) is dict:
        return {name: cast_all(item, casts) for name, item in value.items()}
    return casts.get(value, value) if isinstance(value, torch.dtype) else value


def widen_if_refused(function: Function, args: Args, kwargs: Kwargs) -> Any:
    """If torch would refuse this call's dtypes, now or in backward, call with every tensor in one, float32 at least.

    Half comes back for half, except under autocast.
    """
    values = args + tuple(kwargs.values())
    dtypes = {value.dtype for value in values if isinstance(value, Tensor)}
    if not dtypes or (len(dtypes) == 1 and dtypes.issubset(_ALWAYS_TAKEN)) or not dtypes <= REALS:
        return DECLINED
    if not all(value is None or isinstance(value, (Tensor, str, Real)) for value in values):
        return DECLINED  # An fx proxy, or a mistake for torch to name.
    call = describe(function, args, kwargs, gradients=True)
    if supports(call, None, True) or not supports(call, at_least_float(floating(dtypes)), supports(call)):
        return DECLINED
    dtype = floating(dtypes)

    def cast(value: Any) -> Any:
        return value.to(at_least_float(dtype)) if isinstance(value, Tensor) else value

    result = function(*map(cast, args), **{name: cast(value) for name, value in kwargs.items()})
    return result if call.autocast else cast_floats(result, dtype)


def widen_half_if_refused(function: Function, args: Args, kwargs: Kwargs) -> Any:
    """The same for functions of one matrix, where an integer dtype is a mistake and `out` is allowed."""
    matrix = args[0] if args else kwargs.get("input", kwargs.get("A"))
    if not isinstance(matrix, Tensor) or matrix.dtype not in HALVES:
        return DECLINED
    out = kwargs.get("out")
    takes_pair = function.__name__.endswith("slogdet")
    if not can_hold(out, matrix.dtype) or (out is not None and isinstance(out, Tensor) == takes_pair):
        return DECLINED
    result = widen_if_refused(function, args, {name: value for name, value in kwargs.items() if name != "out"})
    return result if result is DECLINED else write_out(result, out)
