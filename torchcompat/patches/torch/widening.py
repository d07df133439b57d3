"""Calling a function in a wider dtype when torch refuses the dtypes that it was given."""

import contextlib
from functools import lru_cache
from numbers import Real
from typing import Any, NamedTuple, Optional, Tuple

import torch
from torch import Tensor

from torchcompat.engine import DECLINED, Args, Function, Kwargs
from torchcompat.engine.dtypes import FLOATS, HALVES, REALS, at_least_float, autocasts, floating

from .dtype_support import in_isolation, run_backward_kernels, succeeds
from .outputs import can_hold, cast_floats, write_out

_ALWAYS_TAKEN = (torch.float32, torch.float64)


class _Spec(NamedTuple):
    """All that decides whether an op takes a tensor, once its shape is right."""

    dtype: torch.dtype
    device: torch.device
    rank: int
    records_grad: bool

    def example(self, dtype: Optional[torch.dtype]) -> Tensor:
        # Zeros and ones are valid for every loss, and the identity can be inverted.
        values = torch.eye(2).expand((2,) * self.rank) if self.rank > 1 else torch.ones((2,) * self.rank)
        return values.contiguous().to(self.device, dtype or self.dtype).requires_grad_(self.records_grad)


def widen_if_refused(function: Function, args: Args, kwargs: Kwargs) -> Any:
    """`call_widened` if torch would refuse this call's dtypes, now or in backward; else `DECLINED`."""
    values = args + tuple(kwargs.values())
    dtypes = {value.dtype for value in values if isinstance(value, Tensor)}
    if not dtypes or (len(dtypes) == 1 and dtypes.issubset(_ALWAYS_TAKEN)) or not dtypes <= REALS:
        return DECLINED
    if not all(value is None or isinstance(value, (Tensor, str, Real)) for value in values):
        return DECLINED  # An fx proxy, or a mistake for torch to name.
    device = next(value.device for value in values if isinstance(value, Tensor))
    autocast = device.type if autocasts(device.type) else None
    if not _only_widened_works(function, tuple(map(_describe, values)), tuple(kwargs), autocast):
        return DECLINED
    return call_widened(function, args, kwargs, narrow=autocast is None)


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


def call_widened(function: Function, args: Args, kwargs: Kwargs, narrow: bool = True) -> Any:
    """Call with every tensor in one dtype, float32 at least. `narrow` returns half for half."""
    dtype = floating(value.dtype for value in args + tuple(kwargs.values()) if isinstance(value, Tensor))
    compute = at_least_float(dtype)

    def cast(value: Any) -> Any:
        return value.to(compute) if isinstance(value, Tensor) else value

    result = function(*map(cast, args), **{name: cast(value) for name, value in kwargs.items()})
    return cast_floats(result, dtype) if narrow else result


def _describe(value: Any) -> Any:
    if isinstance(value, Tensor):
        return _Spec(value.dtype, value.device, value.dim(), value.requires_grad and torch.is_grad_enabled())
    return value


@lru_cache(maxsize=1024)
def _only_widened_works(
    function: Function, specs: Tuple[Any, ...], names: Tuple[str, ...], autocast: Optional[str]
) -> bool:
    """`specs` describes the positional arguments, then the values of the keywords `names`."""
    positional = len(specs) - len(names)
    wide = at_least_float(floating(spec.dtype for spec in specs if isinstance(spec, _Spec)))

    def rehearse(dtype: Optional[torch.dtype], backward: bool) -> bool:
        def job() -> None:
            values = [spec.example(dtype) if isinstance(spec, _Spec) else spec for spec in specs]
            with _autocast(autocast):
                result = function(*values[:positional], **dict(zip(names, values[positional:])))
            if backward and isinstance(result, Tensor) and result.dtype in FLOATS:
                run_backward_kernels(result)

        return succeeds(job)

    def decide() -> bool:
        if rehearse(None, backward=True):
            return False
        return rehearse(wide, backward=rehearse(None, backward=False))

    return in_isolation(decide)


def _autocast(device_type: Optional[str]) -> Any:
    if device_type is None:
        return contextlib.ExitStack()
    return torch.autocast(device_type) if hasattr(torch, "autocast") else torch.cuda.amp.autocast()
