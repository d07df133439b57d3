"""TorchScript: its switches, its API before and after its prime, and mixed dtypes in scripted code."""

import importlib
from functools import partial
from typing import Any, Dict, Iterator

from torchcompat.engine.api import Args, Change, CustomRule, Function, Kwargs, Name, Supply, Wrap, argument, find, patch

from .switches import SWITCHES

# Where the public functions live on after their removal from torch.jit.
INTERNAL_HOMES = {
    "_script": ("script", "script_method", "interface"),
    "_trace": ("trace", "trace_module"),
    "_serialization": ("save", "load"),
    "_freeze": ("freeze", "optimize_for_inference"),
    "_async": ("fork", "wait"),
    "_fuser": ("set_fusion_strategy",),
}
# By the first release that has them.
_API_SINCE = {
    "1.1": "Attribute ignore",
    "1.2": "trace_module export Final optimized_execution",
    "1.3": "unused is_scripting interface",
    "1.4": "ScriptFunction RecursiveScriptModule",
    "1.6": "is_tracing fork wait freeze fuser",
    "1.8": "script_if_tracing isinstance",
    "1.9": "optimize_for_inference run_frozen_optimizations",
    "1.11": "set_fusion_strategy",
    "1.12": "enable_onednn_fusion onednn_fusion_enabled strict_fusion",
}


@patch(
    "jit-switches",
    errors=["module 'torch._C' has no attribute '_jit_set_%s'" % name for name in ("autocast_mode", "llga_enabled")],
    fix="the JIT switches of later releases are supplied: each keeps its setting, and changes nothing",
    edit="call the switch only if hasattr(torch._C, its name)",
    before="1.12",
    probed=True,
    patterns=[Name("torch._C." + switch.setter, before=switch.since) for switch in SWITCHES if switch.since],
)
def jit_switches() -> Iterator[Change]:
    for switch in SWITCHES:
        setter, getter = "torch._C." + switch.setter, switch.getter and "torch._C." + switch.getter
        if find(setter) is None:
            yield Supply(setter, value=switch.set)
        if getter and find(getter) is None:
            yield Supply(getter, value=switch.get)
            if find(setter) is not None:
                yield Wrap(setter, handler=switch.follow, counted=False)


@patch(
    "jit-restored",
    errors=["module 'torch.jit' has no attribute 'script'"],
    fix="the removed torch.jit API is real TorchScript again, or eager code where the compiler is gone",
    edit="drop TorchScript: run the code eagerly, or use torch.compile or torch.export",
    since="2.16",
    probed=True,
    patterns=[Name("torch.jit.{%s}" % " ".join(names)) for names in INTERNAL_HOMES.values()],
)
def jit_restored() -> Iterator[Change]:
    if find("torch.jit.script") is None:
        native = {name: _internal(home, name) for home, names in INTERNAL_HOMES.items() for name in names}
        yield from _supply_missing({name: value for name, value in native.items() if value is not None})


@patch(
    "jit-api",
    errors=["module 'torch.jit' has no attribute"],
    fix="the torch.jit API of later releases is supplied: markers, fork and wait, and speed hints",
    edit="use the name only if hasattr(torch.jit, its name)",
    before="1.12",
    patterns=[Name("torch.jit.{%s}" % names, before=since) for since, names in _API_SINCE.items()],
)
def jit_api() -> Iterator[Change]:
    return _supply_missing({})


@patch(
    "jit-script-modules",
    errors=["module, class, method, function, traceback, frame, or code object"],
    fix="jit.script of a module or a class, which this torch cannot compile, returns it to run eagerly",
    edit="derive from torch.jit.ScriptModule and mark methods with script_method, or run eagerly",
    before="1.2",
    patterns=[CustomRule("scripted-module")],
)
def jit_script_modules() -> Iterator[Change]:
    from .script import is_uncompilable, script_for_caller

    def handler(script: Function, args: Args, kwargs: Kwargs) -> Any:
        obj = argument(args, kwargs, 0, "obj")
        if not is_uncompilable(obj):
            return script_for_caller(script, args, kwargs)
        jit_script_modules.fire()
        return obj

    yield Wrap("torch.jit.script", handler=handler, counted=False)


@patch(
    "jit-dtypes",
    errors=[
        "expected type CPUFloatType but got CPUHalfType",
        "expected device cpu and dtype Float but got device cpu and dtype Half",
        "not implemented for 'Half'",
    ],
    fix="a scripted pointwise function computes in float the half and mixed inputs that this torch refuses",
    edit="cast the arguments of the scripted function with .float()",
    before="2.1",
)
def jit_dtypes() -> Iterator[Change]:
    from .script import script_and_intercept

    def promoter_for(graph: Any, signature: Any) -> Any:
        from . import promotion as jit_promotion  # Most programs script nothing.

        return jit_promotion.promoter_for(graph, signature)

    yield Wrap("torch.jit.script", handler=partial(script_and_intercept, jit_dtypes, promoter_for), counted=False)


def _internal(home: str, name: str) -> Any:
    try:
        return getattr(importlib.import_module("torch.jit." + home), name, None)
    except ImportError:
        return None


def _supply_missing(native: Dict[str, Any]) -> Iterator[Change]:
    """Each name that `torch.jit` lacks: torch's own where we have found that, else our stand-in."""
    from .api import stand_ins

    for name, value in {**stand_ins(), **native}.items():
        path, is_native = "torch.jit." + name, name in native
        if find(path) is not None:
            continue
        if name != "fork":
            yield Supply(path, value=value, native=is_native, op="aten::wait" if name == "wait" else None)
        elif is_native:  # The compiler knows a fork by identity: with its own function, or with torch.jit._fork.
            yield Supply(path, value=value, counted=False)
        else:
            yield Supply(path, "torch.jit._fork", value=value)
