"""Quick looks at a call, for the functions that a model's inner loop calls. Each says: no handler wants this one.

A decoder at batch 1 is thousands of tiny ops, and the way to a handler would add a tenth to it. Every line here runs on
each call, so none calls a helper. Whatever looks unusual, or raises, goes on to the handler. Passing on
empty keywords would copy them, so each fast path ends by asking if there are any.
"""

from types import FunctionType
from typing import Any, Callable

import torch

from torchcompat.engine.api import Function
from torchcompat.engine.tensors.dtypes import FLOATS, HALVES

FastPath = Callable[[Function, Function], Function]
BYTE, BOOL = torch.uint8, getattr(torch, "bool", None)
_NUMBERS = frozenset((int, float))


def dtype_at(position: int, *dtypes: Any) -> FastPath:
    """For a handler that wants a tensor of one of these dtypes there."""
    wanted = frozenset(dtypes)

    def fast_path(original: Function, handle: Function) -> Function:
        def fast_call(*args: Any, **kwargs: Any) -> Any:
            try:
                function = handle if args[position].dtype in wanted else original
            except Exception:
                function = handle
            return function(*args, **kwargs) if kwargs else function(*args)

        return fast_call

    return fast_path


def first_bool(original: Function, handle: Function) -> Function:
    def fast_call(*args: Any, **kwargs: Any) -> Any:
        try:
            function = handle if args[0].dtype is BOOL else original
        except Exception:
            function = handle
        return function(*args, **kwargs) if kwargs else function(*args)

    return fast_call


def same_floats(original: Function, handle: Function) -> Function:
    """For an operation on two values, whose handler wants no floating tensor beside its own dtype or a number."""

    def fast_call(*args: Any, **kwargs: Any) -> Any:
        try:
            first, second = args
            dtype = first.dtype
            function = original if dtype in FLOATS and (type(second) in _NUMBERS or second.dtype is dtype) else handle
        except Exception:
            function = handle
        return function(*args, **kwargs) if kwargs else function(*args)

    return fast_call


def one_dtype(original: Function, handle: Function) -> Function:
    """Like `same_floats`, for a handler that has no use for integers of one dtype either."""

    def fast_call(*args: Any, **kwargs: Any) -> Any:
        try:
            first, second = args
            dtype = first.dtype
            function = original if dtype is not BOOL and (type(second) in _NUMBERS or second.dtype is dtype) else handle
        except Exception:
            function = handle
        return function(*args, **kwargs) if kwargs else function(*args)

    return fast_call


def floats_from_a_number(original: Function, handle: Function) -> Function:
    """For `__rsub__`, which is Python code around `rsub`. Going straight there pays for the fast path."""
    subtract, is_overridden = torch._C._VariableFunctions.rsub, getattr(torch._C, "_has_torch_function_unary", None)
    otherwise = same_floats(original, handle)
    is_torchs_own = type(original) is FunctionType and original.__globals__["__name__"].startswith("torch.")
    if is_overridden is None or not is_torchs_own:
        return otherwise

    def fast_call(*args: Any, **kwargs: Any) -> Any:
        try:
            first, second = args
            is_plain = type(second) in _NUMBERS and not is_overridden(first) and first.dtype in FLOATS and not kwargs
        except Exception:
            is_plain = False
        return subtract(first, second) if is_plain else otherwise(*args, **kwargs)

    return fast_call


def half_or_byte_fill(original: Function, handle: Function) -> Function:
    """For both patches of `masked_fill`."""

    def fast_call(*args: Any, **kwargs: Any) -> Any:
        try:
            function = handle if args[0].dtype in HALVES or args[1].dtype is BYTE else original
        except Exception:
            function = handle
        return function(*args, **kwargs) if kwargs else function(*args)

    return fast_call


# Several patches wrap the same functions. A call that passes one fast path skips those that it would pass too.
setattr(same_floats, "implies", (same_floats, one_dtype, first_bool))
setattr(one_dtype, "implies", (one_dtype, first_bool))
setattr(floats_from_a_number, "implies", (floats_from_a_number, same_floats, one_dtype))
setattr(half_or_byte_fill, "implies", (half_or_byte_fill,))


def byte_index(original: Function, handle: Function) -> Function:
    def fast_call(self: Any, index: Any, value: Any) -> Any:
        function = original
        try:
            for each in index if type(index) is tuple else (index,):
                if getattr(each, "dtype", None) is BYTE:
                    function = handle
        except Exception:
            function = handle
        return function(self, index, value)

    return fast_call


def not_all_float(original: Function, handle: Function, float32: Any = torch.float32) -> Function:
    """For `cat` and `stack`."""

    def fast_call(*args: Any, **kwargs: Any) -> Any:
        function = original
        try:
            for each in args[0] if type(args[0]) in (list, tuple) else [None]:
                if each.dtype is not float32:
                    function = handle
        except Exception:
            function = handle
        return function(*args, **kwargs) if kwargs else function(*args)

    return fast_call


def for_arithmetic(path: str, usual: FastPath = same_floats) -> FastPath:
    """The fast path of this spelling, for a handler that wants no floats of one dtype."""
    return floats_from_a_number if path.endswith("__rsub__") else usual
