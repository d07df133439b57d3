"""Runs `Function(options)(tensors)`, whose forward and backward are instance methods, through a static Function."""

import inspect
from functools import lru_cache
from operator import attrgetter
from typing import Any

import torch
from torch.autograd.function import once_differentiable

from torchcompat.engine.api import DECLINED, Args, Function, Kwargs

# What an instance used to have for itself, and now belongs to the context of one call.
CONTEXT = "save_for_backward", "saved_tensors", "needs_input_grad", "mark_dirty", "mark_non_differentiable"


def call_instance(original: Function, args: Args, kwargs: Kwargs) -> Any:
    if kwargs or isinstance(inspect.getattr_static(args[0], "forward"), (staticmethod, classmethod)):
        return DECLINED
    return LegacyFunction.apply(*args)


class LegacyFunction(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, instance: Any, *inputs: Any) -> Any:
        ctx.instance = instance
        return _in_context(ctx).forward(*inputs)

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, *gradients: Any) -> Any:
        results = _in_context(ctx).backward(*gradients)
        return (None, *results) if isinstance(results, tuple) else (None, results)


def _in_context(ctx: Any) -> Any:
    """A view of the instance, with the same attributes. The context must not keep it, or the graph would leak."""
    kind = _view_class(type(ctx.instance))  # type: ignore[arg-type]
    view = torch.autograd.Function.__new__(kind)
    view.__dict__ = vars(ctx.instance)
    view._context = ctx
    return view


@lru_cache(maxsize=256)
def _view_class(legacy: Any) -> Any:
    members = {name: property(attrgetter("_context." + name)) for name in CONTEXT}
    members["saved_variables"] = members["saved_tensors"]
    members["needs_input_grad"] = property(lambda view: view._context.needs_input_grad[1:])
    return type(legacy)(legacy.__name__, (legacy,), {"__slots__": ("_context",), **members})
