"""Asking this torch whether it takes a call's dtypes, without touching the caller's state.

That differs by release, device, reduction and direction, and no table can know a future release. So the first call of
each kind is tried, and the verdict is kept. Nothing is tried at import. `supports` tries small tensors, which suit a
loss. `refuses` keeps the call's shapes, since a layer's options must fit them.
"""

import contextlib
import re
import threading
from functools import lru_cache
from numbers import Real
from typing import AbstractSet, Any, Callable, Dict, List, Mapping, NamedTuple, Optional, Sequence, Tuple

import torch
from torch import Tensor

from torchcompat.engine.api import Args, Function, Kwargs
from torchcompat.engine.tensors.dtypes import FLOATS, autocasts
from torchcompat.engine.tensors.modes import is_tracing, runs_eagerly

#: For each dtype that is to change, the one that it becomes.
Casts = Mapping[torch.dtype, torch.dtype]

_THREAD_NAME = "torchcompat-dtypes"
#: The exponents, strides and probabilities that select another kernel. Of any other number only the type counts.
_SPECIAL_NUMBERS = frozenset([-2, -1, -0.5, 0, 0.5, 1, 2, 3])
_ABOUT_DTYPES = re.compile(r"not implemented for|not supported on|[sS]calar ?[tT]ype|dtype")
_refused: Dict[Any, bool] = {}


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
            _run_backward_kernels(result, FLOATS)

    return succeeds(job)


def _example(argument: Any, dtype: Optional[torch.dtype]) -> Any:
    if isinstance(argument, _Spec):
        return argument.example(dtype)
    return argument[0](argument[1]) if isinstance(argument, tuple) else argument


class Effects(NamedTuple):
    """What a function does besides returning a result, and a trial of it must not."""

    #: The positions and keywords of the tensors that it writes to.
    writes: Sequence[Any] = ()
    draws_random_numbers: bool = False


def refuses(
    function: Function, args: Args, kwargs: Kwargs, casts: Casts, effects: Optional[Effects] = None, detail: Any = None,
    backward: bool = True,
) -> bool:  # fmt: skip
    """Whether the call fails as it is, now or in backward, and works after the casts.

    `detail` is whatever else the verdict depends on, besides dtypes, devices, ranks and options.
    """
    values = (*args, *kwargs.values())
    tensors = tensors_in(values)
    device = tensors[0].device if tensors else torch.device("cpu")
    autocast = _autocast_dtype(device.type) if autocasts(device.type) else None
    gradients = backward and torch.is_grad_enabled()
    # By id, since a wrapper equals the function under it, and may take more.
    kind = id(function), _kind_of(values), tuple(kwargs), autocast, gradients, detail
    if kind in _refused:
        return _refused[kind]
    # Where a compiler or a transform is at work, only the shapes are real.
    has_values = all(runs_eagerly(each, each) for each in tensors)
    trial = _Trial(function, args, kwargs, effects or Effects(), device, autocast, gradients, has_values)
    if succeeds(lambda: trial.run({})):
        _refused[kind] = False
    elif succeeds(lambda: trial.run(casts)):
        _refused[kind] = True
    return _refused.get(kind, False)  # A wrong shape fails both ways, and says nothing about the next call.


def tensors_in(values: Sequence[Any]) -> List[Tensor]:
    """Those among the arguments, and in their lists."""
    tensors = []
    for value in values:
        if isinstance(value, Tensor):
            tensors.append(value)
        elif type(value) in (list, tuple):
            tensors += tensors_in(value)
    return tensors


def _kind_of(value: Any) -> Any:
    kind = type(value)
    if kind is tuple or kind is list:
        return tuple(map(_kind_of, value))
    if kind is int or kind is float or kind is bool:
        return value if value in _SPECIAL_NUMBERS else kind
    if not isinstance(value, Tensor):
        return value if kind in (str, torch.dtype, torch.device) else kind
    if value.layout is not torch.strided:
        return value.dtype, value.device, value.layout, value.requires_grad
    # Old kernels check no dtype of an empty tensor, and `linear` adds any bias to an input that is not contiguous.
    is_concrete = kind in (Tensor, torch.nn.Parameter) and not is_tracing()
    arrangement = is_concrete and (value.numel() == 0, value.is_contiguous())
    return value.dtype, value.device, value.dim(), value.requires_grad, arrangement


def _autocast_dtype(device_type: str) -> torch.dtype:
    if hasattr(torch, "get_autocast_dtype"):
        return torch.get_autocast_dtype(device_type)
    if not hasattr(torch, "autocast"):
        return torch.float16
    return torch.get_autocast_cpu_dtype() if device_type == "cpu" else torch.get_autocast_gpu_dtype()


class _Trial(NamedTuple):
    """A call, and the state of the thread that made it."""

    function: Function
    args: Args
    kwargs: Kwargs
    effects: Effects
    device: torch.device
    autocast: Optional[torch.dtype]
    gradients: bool
    has_values: bool

    def run(self, casts: Casts) -> None:
        device = _real_device(self.device)
        if self.autocast is not None and is_trying():  # Never left, as in `supports`.
            if hasattr(torch, "autocast"):
                torch.autocast(device.type, dtype=self.autocast, cache_enabled=False).__enter__()
            else:
                torch.cuda.amp.autocast().__enter__()
        gpus = [device.index] if device.type == "cuda" else []
        random_state_kept = torch.random.fork_rng(gpus, enabled=self.effects.draws_random_numbers)
        with torch.set_grad_enabled(self.gradients), random_state_kept:
            args = [self._stand_in(value, casts, place) for place, value in enumerate(self.args)]
            kwargs = {name: self._stand_in(value, casts, name) for name, value in self.kwargs.items()}
            try:
                result = self.function(*args, **kwargs)
            except Warning:  # Under `-W error`. The call has worked.
                return
        dtypes = FLOATS & {self.autocast, *(each.dtype for each in tensors_in([*args, *kwargs.values()]))}
        for output in tensors_in([result])[:1]:
            try:
                if output.dtype in FLOATS and output.requires_grad:
                    _run_backward_kernels(output, dtypes)
            except RuntimeError as error:
                # Any other error is ours: the engine would have summed a broadcast gradient, or joined two.
                if _ABOUT_DTYPES.search(str(error)):
                    raise

    def _stand_in(self, value: Any, casts: Casts, place: Any) -> Any:
        if type(value) in (list, tuple, torch.Size):
            return [self._stand_in(item, casts, place) for item in value]
        if not isinstance(value, Tensor):
            return casts.get(value, value) if isinstance(value, torch.dtype) else _concrete(value)
        tensor = value.detach() if self.has_values else torch.ones(sizes_of(value), device=_real_device(value.device))
        tensor = tensor.to(casts.get(value.dtype, value.dtype))
        if self.gradients and value.requires_grad:
            tensor.requires_grad_()
        return tensor.clone() if place in self.effects.writes else tensor


def _real_device(device: torch.device) -> torch.device:
    """A fake tensor can be on a GPU that the machine lacks. The checks that both devices share then decide."""
    return torch.device("cpu") if device.type == "cuda" and not torch.cuda.is_available() else device


def sizes_of(tensor: Tensor) -> Tuple[int, ...]:
    return tuple(_concrete(size) for size in tensor.shape)


def _concrete(number: Any) -> Any:
    """The present value of a symbolic size. `int` would tie the compiled graph to it."""
    return number.node.hint if type(number).__name__ in ("SymInt", "SymFloat") else number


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


def _run_backward_kernels(output: torch.Tensor, dtypes: AbstractSet[torch.dtype]) -> None:
    """Call each backward node below `output`, without the autograd engine. Each expects one of the `dtypes`.

    The engine starts threads that break forked children, and it would deadlock
    if our caller is itself running inside a backward pass.
    """
    pending: List[Tuple[Any, Tensor]] = [(output.grad_fn, torch.ones(output.shape).to(output))]
    seen = set()
    with torch.no_grad():
        while pending:
            node, grad = pending.pop()
            if node is None or not node.next_functions or node in seen:
                continue
            seen.add(node)
            try:  # The first node's dtype is known: it is the output's.
                grads = node(grad) if len(seen) == 1 else _call_in_any_dtype(node, grad, dtypes)
            except TypeError:  # It wants a gradient for each of several outputs, as `chunk` does.
                continue
            for (child, _), grad in zip(node.next_functions, grads if isinstance(grads, tuple) else [grads]):
                if grad is not None:
                    pending.append((child, grad))


def _call_in_any_dtype(node: Any, grad: Tensor, dtypes: AbstractSet[torch.dtype]) -> Any:
    """The engine casts a gradient to the dtype that the node expects, which Python cannot ask."""
    try:
        return node(grad)
    except RuntimeError:
        for dtype in dtypes - {grad.dtype}:
            with contextlib.suppress(RuntimeError):
                return node(grad.to(dtype))
        raise
