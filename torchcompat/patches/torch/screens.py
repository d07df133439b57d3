"""Quick looks at a call, for the functions that a model's inner loop calls. Each says: no handler wants this one.

A decoder at batch 1 is thousands of tiny ops, and the way to a handler would add a tenth to it. Every line here runs on
each call, so none calls a helper. Whatever looks unusual, or raises, goes on to the handler.
"""

from typing import Any, Callable

import torch

from torchcompat.engine.api import Function

Screen = Callable[[Function, Function], Function]
BYTE, BOOL = torch.uint8, getattr(torch, "bool", None)


def dtype_at(position: int, *dtypes: Any) -> Screen:
    """For a handler that wants a tensor of one of these dtypes there."""
    wanted = frozenset(dtypes)

    def screen(original: Function, handle: Function) -> Function:
        def screened(*args: Any, **kwargs: Any) -> Any:
            try:
                function = handle if args[position].dtype in wanted else original
            except Exception:
                function = handle
            return function(*args, **kwargs)

        return screened

    return screen


def either_bool(original: Function, handle: Function) -> Function:
    def screened(*args: Any, **kwargs: Any) -> Any:
        try:
            first, second = args
            function = handle if kwargs or first.dtype is BOOL or getattr(second, "dtype", None) is BOOL else original
        except Exception:
            function = handle
        return function(*args, **kwargs)

    return screened


def two_dtypes(original: Function, handle: Function) -> Function:
    def screened(*args: Any, **kwargs: Any) -> Any:
        try:
            first, second = args
            dtype = first.dtype
            function = original if getattr(second, "dtype", dtype) is dtype else handle
        except Exception:
            function = handle
        return function(*args, **kwargs)

    return screened


def byte_index(original: Function, handle: Function) -> Function:
    def screened(self: Any, index: Any, value: Any) -> Any:
        function = original
        try:
            for each in index if type(index) is tuple else (index,):
                if getattr(each, "dtype", None) is BYTE:
                    function = handle
        except Exception:
            function = handle
        return function(self, index, value)

    return screened


def not_all_float(original: Function, handle: Function, float32: Any = torch.float32) -> Function:
    """For `cat` and `stack`."""

    def screened(*args: Any, **kwargs: Any) -> Any:
        function = original
        try:
            for each in args[0] if type(args[0]) in (list, tuple) else [None]:
                if each.dtype is not float32:
                    function = handle
        except Exception:
            function = handle
        return function(*args, **kwargs)

    return screened
