"""Asking this torch whether it takes a call's dtypes, without touching the caller's state.

That differs by release, device, reduction and direction, and no table can know a future release. So the first call of
each kind is tried on small tensors, and the verdict is kept. Nothing is tried at import.
"""

import contextlib
import threading
from functools import lru_cache
from numbers import Real
from typing import Any, Callable, List, NamedTuple, Optional, Tuple

import torch
from torch import Tensor

from torchcompat.engine.api import Args, Function, Kwargs
from torchcompat.engine.dtypes import FLOATS, autocasts

_THREAD_NAME = "torchcompat-dtypes"


class _Spec(NamedTuple):
    """All that decides whether an op takes a tensor, once its shape is right."""

    dtype: torch.dtype
    device: torch.device
    rank: int
    records_grad: bool

    def example(self, dtype: Optional[torch.dtype]) -> Tensor:
        """Valid for every loss, never a divisor of zero, and in a floating dtype an invertible matrix."""
        values = (torch.eye(2) + 1) / 2 if self.rank > 1 and self.dtype in FLOATS else torch.ones(())
        values = values.expand((2,) * self.rank).contiguous().to(self.device, dtype or self.dtype)
        return values.requires_grad_(self.records_grad)


class Call(NamedTuple):
    """A call without its values: the positional arguments, then those of the `keywords`."""

    function: Function
    arguments: Tuple[Any, ...]
    keywords: Tuple[str, ...]
    #: The type of the device, if autocast is on for it.
    autocast: Optional[str]


def describe(function: Function, args: Args, kwargs: Kwargs, gradients: bool = False) -> Call:
    """Of a number only the type counts, and whether it is zero, which makes some losses take another path."""
    arguments: List[Any] = []
    gradients, device = gradients and torch.is_grad_enabled(), ""
    for value in (*args, *kwargs.values()):
        if isinstance(value, Tensor):
            device = device or value.device.type
            # A prediction and a target of two ranks would make a loss warn, from our line.
            rank = value.dim() and len(arguments) == 1 and getattr(arguments[0], "rank", 0) or value.dim()
            arguments.append(_Spec(value.dtype, value.device, rank, gradients and value.requires_grad))
        else:
            arguments.append((type(value), value != 0) if isinstance(value, Real) else value)
    return Call(function, tuple(arguments), tuple(kwargs), device if autocasts(device) else None)


@lru_cache(maxsize=4096)
def supports(call: Call, dtype: Optional[torch.dtype] = None, backward: bool = False) -> bool:
    """Whether the call works as it is, or with every tensor in `dtype`."""

    def job() -> None:
        if call.autocast and is_trying():  # Never left: that would empty the cache of casts, which all threads share.
            (torch.autocast(call.autocast) if hasattr(torch, "autocast") else torch.cuda.amp.autocast()).__enter__()
        values = [_example(each, dtype) for each in call.arguments]
        positional = len(values) - len(call.keywords)
        result = call.function(*values[:positional], **dict(zip(call.keywords, values[positional:])))
        if backward and isinstance(result, Tensor) and result.dtype in FLOATS:
            _run_backward_kernels(result)

    return succeeds(job)


def _example(argument: Any, dtype: Optional[torch.dtype]) -> Any:
    if isinstance(argument, _Spec):
        return argument.example(dtype)
    return argument[0](argument[1]) if isinstance(argument, tuple) else argument


def succeeds(job: Callable[[], Any]) -> bool:
    """Run `job` on a short-lived thread.

    Tracers, dispatch modes, saved-tensor hooks, vmap and inference mode are all thread-local, so none of them sees the
    job or changes its outcome.
    """
    verdicts = []

    def work() -> None:
        with contextlib.suppress(Exception):
            verdicts.append(job())

    thread = threading.Thread(target=work, name=_THREAD_NAME)
    try:
        thread.start()
        thread.join()
    except RuntimeError:  # Python starts no thread once it is shutting down.
        work()
    return bool(verdicts)


def is_trying() -> bool:
    return threading.current_thread().name == _THREAD_NAME


def _run_backward_kernels(output: torch.Tensor) -> None:
    """Call each backward node below `output`, without the autograd engine.

    The engine starts threads that break forked children, and it would deadlock
    if our caller is itself running inside a backward pass.
    """
    pending = [(output.grad_fn, [torch.ones(output.shape).to(output)])]
    with torch.no_grad():
        while pending:
            node, candidates = pending.pop()
            if node is None or not node.next_functions:
                continue
            grads = _call_with_any(node, candidates)
            for (child, _), grad in zip(node.next_functions, grads if isinstance(grads, tuple) else [grads]):
                if grad is not None:
                    # The engine casts a gradient to the dtype that the next node expects, which Python cannot ask.
                    pending.append((child, [grad] + [grad.to(dtype) for dtype in FLOATS]))


def _call_with_any(node: Any, grads: List[torch.Tensor]) -> Any:
    for grad in grads[:-1]:
        with contextlib.suppress(RuntimeError):
            return node(grad)
    return node(grads[-1])
