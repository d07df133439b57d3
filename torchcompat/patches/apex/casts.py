"""Casting values and functions, and the regions in which O1 casts."""

import contextlib
import copy
import functools
import sys
import threading
from typing import Any, Callable, Dict, Iterator, List, Optional, Tuple

import torch

from torchcompat.engine import ledger
from torchcompat.engine.api import DECLINED, Args, Change, Function, Kwargs, Releases, Wrap, find, running
from torchcompat.engine.tensors.dtypes import autocasts as is_autocasting
from torchcompat.source.paths import expand

Cast = Callable[[torch.Tensor], torch.Tensor]
#: apex computed these in float32, and torch's autocast does not, or not on every release (apex/amp/lists).
_IN_FLOAT = "torch.{,Tensor.}{std var} torch.nn.functional.{ctc_loss gelu grid_sample interpolate local_response_norm}"
#: Loaded once a program has asked for `apex.amp.lists`.
_EDITS = "torchcompat.patches.apex.lists.edits"


class _Thread(threading.local):
    disabled = False
    inside_a_model = False


thread = _Thread()
#: The type of device on which O1 casts. None at any other level.
_device: Optional[str] = None
_registered: List[Tuple[Any, str, Callable[[Function], Function]]] = []


def cast_on(device: Optional[str]) -> None:
    global _device
    _device = device
    if device is not None and _EDITS in sys.modules:
        conversions = {"FP16_FUNCS": narrowed, "FP32_FUNCS": widened, "": lambda value: value}
        for owner, name, title in sys.modules[_EDITS].new_edits():
            convert = conversions.get(title, _promoted)
            _registered.append((owner, name, functools.partial(_casting, convert=convert, autocasts=False)))
    while device is not None and _registered:
        owner, name, decorate = _registered.pop(0)
        ledger.write(owner, name, decorate(getattr(owner, name)))


def autocast(device: str, enabled: bool) -> Any:
    if running(Releases(before="1.10")):
        return torch.cuda.amp.autocast(enabled)
    return torch.autocast(device, dtype=torch.float16, enabled=enabled)


def autocasting_on_cpu() -> bool:
    """Whether this thread is autocasting to half on the CPU."""
    if running(Releases(before="2.4")):
        return torch.is_autocast_cpu_enabled() and torch.get_autocast_cpu_dtype() == torch.float16
    return torch.is_autocast_enabled("cpu") and torch.get_autocast_dtype("cpu") == torch.float16


@contextlib.contextmanager
def disable_casts() -> Iterator[None]:
    """Run a block without O1's casts."""
    before, thread.disabled = thread.disabled, True
    try:
        with contextlib.ExitStack() if _device is None else autocast(_device, False):
            yield
    finally:
        thread.disabled = before


def mapped(value: Any, cast: Cast, batch_dtype: Any = None) -> Any:
    """`value` with its floating-point tensors cast. A batch class is asked for `batch_dtype` through its `to`."""
    if isinstance(value, torch.Tensor):
        return cast(value) if value.is_floating_point() else value
    if isinstance(value, (list, tuple)):
        items = [mapped(item, cast, batch_dtype) for item in value]
        if all(new is old for new, old in zip(items, value)):
            return value  # The callee may append to it.
        return type(value)(*items) if hasattr(value, "_fields") else type(value)(items)
    if isinstance(value, dict):
        entries: Dict[Any, Any] = {key: mapped(item, cast, batch_dtype) for key, item in value.items()}
        changed = [key for key, item in value.items() if entries[key] is not item]
        result = copy.copy(value) if changed else value
        for key in changed:
            result[key] = entries[key]
        return result
    is_batch = batch_dtype and callable(getattr(value, "to", None)) and not isinstance(value, (torch.nn.Module, type))
    return value.to(batch_dtype) if is_batch else value


def to_dtype(value: Any, dtype: Any) -> Any:
    return mapped(value, lambda tensor: tensor.to(dtype), dtype)


def widened(value: Any) -> Any:
    return mapped(value, lambda tensor: tensor.float() if tensor.dtype == torch.float16 else tensor)


def narrowed(value: Any) -> Any:
    return mapped(value, lambda tensor: tensor.half() if tensor.device.type == _device else tensor)


def _promoted(value: Any) -> Any:
    dtypes = set()

    def note(tensor: torch.Tensor) -> torch.Tensor:
        dtypes.add(tensor.dtype)
        return tensor

    mapped(value, note)
    return widened(value) if len(dtypes) > 1 else value


def _casting(function: Function, convert: Function, autocasts: bool) -> Function:
    @functools.wraps(function)
    def call(*args: Any, **kwargs: Any) -> Any:
        if _device is None or thread.disabled:
            return function(*args, **kwargs)
        with autocast(_device, autocasts):
            args, kwargs = convert((args, kwargs))
            return function(*args, **kwargs)

    return call


def beyond_autocast() -> Iterator[Change]:
    for path in [*filter(find, expand(_IN_FLOAT)), "torch.Tensor.cpu"]:
        yield Wrap(path, handler=_in_float, counted=False)
    yield Wrap("torch.nn.functional.binary_cross_entropy", handler=_only_in_float, counted=False)


def _is_casting() -> bool:
    return _device is not None and thread.inside_a_model and not thread.disabled and is_autocasting(_device)


def _in_float(function: Function, args: Args, kwargs: Kwargs) -> Any:
    return float_function(function)(*args, **kwargs) if _is_casting() else DECLINED


def _only_in_float(loss: Function, args: Args, kwargs: Kwargs) -> Any:
    """CUDA's autocast refuses this loss whatever it is given, and apex refused only half."""
    values = (*args, *kwargs.values())
    if _is_casting() and _device == "cuda" and any(getattr(each, "dtype", None) is torch.float16 for each in values):
        raise NotImplementedError(
            "amp does not work out-of-the-box with `F.binary_cross_entropy` or `torch.nn.BCELoss` on half tensors. "
            "Call .float() before the sigmoid, or use BCEWithLogitsLoss."
        )
    return _in_float(loss, args, kwargs)


def half_function(fn: Function) -> Function:
    """Under O1, `fn` gets its tensors in half."""
    return _casting(fn, narrowed, autocasts=True)


def float_function(fn: Function) -> Function:
    """Under O1, `fn` gets its tensors in float32, and computes in that."""
    return _casting(fn, widened, autocasts=False)


def promote_function(fn: Function) -> Function:
    """Under O1, `fn` gets its tensors in float32 if their types differ."""
    return _casting(fn, _promoted, autocasts=False)


def _registering(decorate: Callable[[Function], Function]) -> Callable[[Any, str], None]:
    def register(module: Any, name: str) -> None:
        """Decorate a function where it stands, once O1 is on."""
        if not hasattr(module, name):
            raise ValueError("No function named {} in module {}.".format(name, module))
        _registered.append((module, name, decorate))
        cast_on(_device)

    return register


register_half_function = _registering(half_function)
register_float_function = _registering(float_function)
register_promote_function = _registering(promote_function)
