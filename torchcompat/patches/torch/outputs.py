"""Handing a result back as torch would: in its dtype, its container and the caller's `out`."""

import collections
import functools
from typing import Any, Callable, List

import torch
from torch import Tensor

from torchcompat.engine.api import Function
from torchcompat.engine.tensors.dtypes import FLOATS


def cast_floats(result: Any, dtype: torch.dtype) -> Any:
    if isinstance(result, Tensor):
        return result.to(dtype) if result.dtype in FLOATS else result
    if isinstance(result, (tuple, list)):
        return like(result, [cast_floats(item, dtype) for item in result])
    return result


def like(container: Any, items: Any) -> Any:
    """`items` in the same kind of list, tuple, named tuple or `torch.return_types`."""
    return getattr(container, "_make", type(container))(items)


def can_hold(out: Any, dtype: torch.dtype) -> bool:
    """torch's rule for `out=`: it may be narrower, but a float never goes into an integer."""
    if isinstance(out, (tuple, list)):
        return all(can_hold(item, dtype) for item in out)
    return out is None or (isinstance(out, Tensor) and (out.dtype in FLOATS or dtype not in FLOATS))


def write_out(result: Any, out: Any, in_place: bool = False) -> Any:
    """`result`, copied into `out` if there is one. That may be the tensor of an in-place call."""
    if out is None:
        return result
    if not isinstance(result, Tensor):
        if isinstance(out, Tensor) or len(out) != len(result):
            raise TypeError("out must be a tuple of {} tensors".format(len(result)))
        return like(result, [write_out(item, target) for item, target in zip(result, out)])
    if not can_hold(out, result.dtype):
        raise RuntimeError("result type {} can't be cast to the desired output type".format(result.dtype))
    if in_place:
        return out.copy_(result)
    if result.requires_grad:
        raise RuntimeError("functions with out=... arguments don't support automatic differentiation")
    return out.resize_(result.shape).copy_(result)


def returning(fields: str = "") -> Callable[[Function], Function]:
    """Give a plain function an `out=` of its result's dtype and, with `fields`, a named tuple.

    TorchScript gets the plain one.
    """

    def decorate(function: Function) -> Function:
        kinds: List[Any] = []  # Made on first use: a named tuple class is slow to create.

        @functools.wraps(function)
        def call(*args: Any, out: Any = None, **kwargs: Any) -> Any:
            result = function(*args, **kwargs)
            if fields and not kinds:
                kinds.append(collections.namedtuple(function.__name__, fields))
            for item, target in zip(*((result, out) if isinstance(out, (tuple, list)) else ([result], [out]))):
                if isinstance(item, Tensor) and isinstance(target, Tensor) and item.dtype != target.dtype:
                    raise RuntimeError("Expected out to have dtype {}, but got {}".format(item.dtype, target.dtype))
            return write_out(kinds[0](*result) if fields else result, out)

        setattr(call, "__script_if_tracing_wrapper", True)
        setattr(call, "__original_fn", function)
        return call

    return decorate


def as_method(function: Function) -> Function:
    """A second object: torch._dynamo refuses one that has two torch names."""

    def method(self: Tensor, *args: Any, **kwargs: Any) -> Any:
        return function(self, *args, **kwargs)

    method.__name__, method.__doc__ = function.__name__, function.__doc__
    return method
