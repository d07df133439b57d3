"""The `torch.jit` API in plain Python, for releases from before each part came or after the compiler went."""

import builtins
import contextlib
import functools
import typing
from typing import Any, Dict, Iterator, List, Tuple, TypeVar

import torch

from torchcompat.engine.api import Function, Releases, by_name, find, running
from torchcompat.engine.tensors.modes import script_as

from .switches import FUSION_STRATEGY, ONEDNN

T = TypeVar("T")

# 1.0 has these for the compiler alone: called from Python they are placeholders.
_EAGER_FUTURES = not running(Releases(before="1.1"))
_native_fork = find("torch._C.fork") if _EAGER_FUTURES else None
_native_wait = find("torch._C.wait")


def unchanged(obj: T, *args: Any, **kwargs: Any) -> T:
    """Return the function, class or module as it is, to run eagerly."""
    return obj


def script(obj: T, optimize: Any = None, _frames_up: int = 0, _rcb: Any = None, example_inputs: Any = None) -> T:
    """Return `obj` to run eagerly."""
    return obj


def trace(func: T, example_inputs: Any = None, *args: Any, **kwargs: Any) -> T:
    """Return `func` to run eagerly."""
    return func


def trace_module(mod: Any, inputs: Dict[str, Any], *args: Any, **kwargs: Any) -> Any:
    """Trace `forward`. If other methods are asked for, which this torch cannot trace, `mod` runs eagerly."""
    for name in inputs:
        getattr(mod, name)
    if set(inputs) != {"forward"}:
        return mod
    options = {name: kwargs[name] for name in ("check_trace", "check_tolerance") if name in kwargs}
    return find("torch.jit.trace")(mod, inputs["forward"], **options)


def ignore(drop: Any = False, **kwargs: Any) -> Any:
    """Leave a function to Python, as this torch does with all that is not scripted."""
    return drop if callable(drop) else unchanged


def unused(fn: T) -> T:
    """Keep a function out of compiled and saved code."""
    modifiers = find("torch._jit_internal.FunctionModifiers")
    if callable(fn) and hasattr(modifiers, "IGNORE_AND_DROP"):
        fn._torchscript_modifier = modifiers.IGNORE_AND_DROP  # type: ignore[attr-defined]
    return fn


def _scriptable_versions() -> Tuple[Function, Function]:
    """A twin must have the name of the function that it stands for."""

    def is_scripting() -> bool:
        return True

    def is_tracing() -> bool:
        return False

    return is_scripting, is_tracing


def is_scripting() -> bool:
    """True in compiled code, False in Python."""
    return False


def is_tracing() -> bool:
    """True while `torch.jit.trace` records."""
    return bool(getattr(torch._C, "_get_tracing_state", bool)())


script_as(is_scripting, _scriptable_versions()[0])
script_as(is_tracing, _scriptable_versions()[1])


def script_if_tracing(fn: Function) -> Function:
    """Compile `fn` when it is first called under a trace, so that its control flow survives."""

    @functools.lru_cache(maxsize=None)
    def compiled() -> Any:
        cells = dict(zip(fn.__code__.co_freevars, (cell.cell_contents for cell in fn.__closure__ or ())))
        names = {**vars(builtins), **fn.__globals__, **cells}
        return find("torch.jit.script")(fn, _rcb=lambda name: names.get(name))

    @functools.wraps(fn)
    def call(*args: Any, **kwargs: Any) -> Any:
        return (compiled() if is_tracing() else fn)(*args, **kwargs)

    return call


class _Finished:
    def __init__(self, value: Any):
        self._value = value

    def wait(self) -> Any:
        return self._value


def fork(func: Function, *args: Any, **kwargs: Any) -> Any:
    """A future of `func(*args, **kwargs)`. Only compiled code runs it in parallel."""
    if _native_fork is None:
        return _Finished(func(*args, **kwargs))
    return _native_fork(functools.partial(func, **kwargs) if kwargs else func, *args)


def wait(future: Any) -> Any:
    """The result of a future from `fork`."""
    return future.wait() if builtins.isinstance(future, _Finished) else _native_wait(future)


def isinstance(obj: Any, target_type: Any) -> bool:
    """The builtin, extended to `List`, `Dict`, `Tuple`, `Optional` and `Union` with their contents."""
    if builtins.isinstance(target_type, tuple):
        return any(isinstance(obj, each) for each in target_type)
    origin = getattr(target_type, "__origin__", None)
    parts: Tuple[Any, ...] = getattr(target_type, "__args__", ())
    if origin is None:
        return builtins.isinstance(obj, target_type)
    if origin is typing.Union:
        return isinstance(obj, tuple(parts))
    if not builtins.isinstance(obj, origin):
        return False
    if builtins.isinstance(obj, dict):
        return all(isinstance(key, parts[0]) and isinstance(value, parts[1]) for key, value in obj.items())
    if builtins.isinstance(obj, tuple):
        return len(obj) == len(parts) and all(map(isinstance, obj, parts))
    return all(isinstance(item, parts[0]) for item in obj)


class _Final:
    def __getitem__(self, annotation: T) -> T:
        return annotation


def Attribute(value: T, type: Any) -> T:
    """The value itself: a module that runs eagerly needs no declared type."""
    return value


def freeze(mod: Any, preserved_attrs: Any = None, optimize_numerics: bool = True) -> Any:
    """Return `mod`. Freezing only gains speed, and this torch cannot do it."""
    if mod.training:
        raise RuntimeError(
            "Freezing is currently only implemented for modules in eval mode. "
            "Please call .eval() on your module before freezing."
        )
    return mod


def optimize_for_inference(mod: Any, other_methods: Any = None) -> Any:
    """Return `mod` in eval mode."""
    return mod.eval() if hasattr(mod, "training") else mod


def run_frozen_optimizations(mod: Any, optimize_numerics: bool = True, preserved_methods: Any = None) -> None:
    """Does nothing: this torch has no such passes."""


def set_fusion_strategy(strategy: List[Tuple[str, int]]) -> Any:
    """Keep the setting, and return the one before."""
    return FUSION_STRATEGY.set(strategy)


def enable_onednn_fusion(enabled: bool) -> None:
    """Keep the setting for `onednn_fusion_enabled`."""
    ONEDNN.set(enabled)


@contextlib.contextmanager
def fuser(name: str) -> Iterator[None]:
    """Does nothing: this torch has one fuser."""
    if name not in ("fuser0", "fuser1", "fuser2", "fuser3", "none"):
        raise ValueError("unrecognized fuser option (name: {})".format(name))
    yield


@contextlib.contextmanager
def optimized_execution(should_optimize: bool) -> Iterator[None]:
    """Does nothing: this torch decides when it compiles."""
    yield


@contextlib.contextmanager
def strict_fusion() -> Iterator[None]:
    """Does nothing, as in eager code on every release."""
    yield


def stand_ins() -> Dict[str, Any]:
    """Each public name of `torch.jit` that can be had without the compiler."""
    script_module = find("torch.jit.ScriptModule") or torch.nn.Module
    return {
        **by_name(script, trace, trace_module, ignore, unused, is_scripting, is_tracing, fork, wait, isinstance),
        **by_name(Attribute, freeze, optimize_for_inference, run_frozen_optimizations, set_fusion_strategy),
        **by_name(enable_onednn_fusion, fuser, optimized_execution, strict_fusion),
        **dict.fromkeys(("script_method", "interface", "export"), unchanged),
        "annotate": lambda the_type, the_value: the_value,
        "script_if_tracing": find("torch.jit._script_if_tracing") or script_if_tracing,
        "onednn_fusion_enabled": ONEDNN.get,
        "Final": _Final(),
        "ScriptModule": script_module,
        "RecursiveScriptModule": script_module,
        "ScriptFunction": find("torch._C.Function") or script_module,  # On 1.0 a scripted function is a module.
    }
