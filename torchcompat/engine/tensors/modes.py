"""Whether something is watching torch's ops. A kernel of our own would be invisible to it."""

from typing import Any, Callable

import torch

from torchcompat.engine.calls import Function
from torchcompat.engine.lookup import find

_PLAIN = (torch.Tensor, torch.nn.Parameter)


def _question(*paths: str) -> Callable[..., Any]:
    """The first of these that exists. A release without any lacks the feature, so the answer is no."""
    return next(filter(None, map(find, paths)), lambda *_: False)


is_scripting = _question("torch._jit_internal.is_scripting", "torch.jit.is_scripting")
is_tracing = _question("torch._C._get_tracing_state")
is_compiling = _question("torch.compiler.is_compiling", "torch._utils.is_compiling")
_has_dispatch_mode = _question("torch._C._len_torch_dispatch_stack")
_has_transform = _question("torch._C._are_functorch_transforms_active")
_has_storage = find("torch._C._has_storage") or (lambda _: True)  # A gradient batched by autograd has none.
_is_negated = _question("torch.Tensor.is_neg")  # A lazy view, with the other sign in memory.
_is_zero = _question("torch.Tensor._is_zerotensor")  # Such as the gradient of `sgn`. Its address is null.
_forward_ad = find("torch.autograd.forward_ad")


def runs_eagerly(first: Any, second: Any) -> bool:
    """No compiler, tracer, transform, dispatch mode or tensor subclass has a say in this call."""
    return (
        not is_compiling()
        and type(first) in _PLAIN
        and type(second) in _PLAIN
        and not (is_tracing() or _has_dispatch_mode() or _has_transform())
        and _has_storage(first)
        and not (_is_negated(first) or _is_negated(second) or _is_zero(first))
        and getattr(_forward_ad, "_current_level", -1) < 0
    )


def is_symbolic(value: Any) -> bool:
    """An fx proxy has no dtype to ask for, so the call must become one node of its graph."""
    return not isinstance(value, torch.Tensor) and hasattr(type(value), "__torch_function__")


def script_as(function: Function, scripted: Function) -> None:
    """Have the compiler of torch before 1.6 read `scripted`, which has the same name, in place of `function`."""
    setattr(function, "__wrapped__", scripted)
    # Before 1.2 only functions in this table are compiled. torch's own way in reads the whole stack, which is slow.
    table = find("torch._jit_internal._compiled_weak_fns")
    table = find("torch._jit_internal.compiled_weak_fns") if table is None else table
    if table is not None:
        pending = find("torch._jit_internal.COMPILATION_PENDING")
        table[function] = {"status": pending, "compiled_fn": None, "rcb": lambda name: scripted.__globals__.get(name)}
