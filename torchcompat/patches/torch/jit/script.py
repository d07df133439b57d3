"""Standing between a caller and `torch.jit.script`, or the function that it returns."""

import inspect
from functools import partial
from typing import Any, Callable, List, Optional

import torch

from torchcompat.engine.api import DECLINED, Args, Function, Kwargs, Patch, argument, with_argument
from torchcompat.engine.record import log

#: `answer(scripted, call, args, kwargs)` gives a call's result, or `DECLINED`. `call` runs the compiled code.
Answer = Callable[[Any, Function, Args, Kwargs], Any]
Analysis = Callable[[Any, inspect.Signature], Optional[Answer]]

# The engine's wrapper, the handler, and script_for_caller.
_OUR_FRAMES = 3


def script_for_caller(script: Function, args: Args, kwargs: Kwargs) -> Any:
    """Call `script` from a handler, so that it still resolves names in the user's frame."""
    frames = (argument(args, kwargs, 2, "_frames_up") or 0) + _OUR_FRAMES
    args, kwargs = with_argument(args, kwargs, 2, "_frames_up", frames)
    return script(*args, **kwargs)


def is_uncompilable(obj: Any) -> bool:
    """Whether `obj` is what `script` learnt to take in 1.2: a module, or on 1.0 a class too."""
    if isinstance(obj, type):
        return not issubclass(obj, torch.nn.Module) and not hasattr(torch._C, "_jit_script_class_compile")
    return isinstance(obj, torch.nn.Module)


def script_and_intercept(patch: Patch, analyse: Analysis, script: Function, args: Args, kwargs: Kwargs) -> Any:
    """A handler for `script`. If `analyse` finds an answer for a function's graph, that sees its calls first."""
    scripted = script_for_caller(script, args, kwargs)
    source = args[0] if args else kwargs.get("obj", kwargs.get("fn"))
    if inspect.isfunction(source) and scripted is not source and patch not in getattr(type(scripted), "_patches", ()):
        try:
            answer = analyse(_simplified(scripted.graph), inspect.signature(source))
        except Exception:  # Whatever this build's graphs are like, scripting has worked and must stand.
            log.debug("cannot read the graph of %s", source.__name__, exc_info=True)
        else:
            if answer is not None:
                _intercept(scripted, patch, answer)
    return scripted


def in_order(signature: inspect.Signature, args: Args, kwargs: Kwargs) -> List[Any]:
    """Every argument by position, defaults included."""
    bound = signature.bind(*args, **kwargs)
    bound.apply_defaults()
    return list(bound.arguments.values())


def _simplified(graph: Any) -> Any:
    """A copy with calls inlined and constant branches gone, such as the `inplace` of `F.relu`."""
    graph = graph.copy()
    for name in ("_jit_pass_inline", "_jit_pass_constant_propagation"):
        if hasattr(torch._C, name):
            getattr(torch._C, name)(graph)
    return graph


def _intercept(scripted: Any, patch: Patch, answer: Answer) -> None:
    """The object gets a subclass. A proxy or a closure could no longer be inlined or saved."""
    base: Any = type(scripted)

    def __call__(self: Any, *args: Any, **kwargs: Any) -> Any:
        result = answer(self, partial(base.__call__, self), args, kwargs) if patch.active else DECLINED
        if result is DECLINED:
            return base.__call__(self, *args, **kwargs)
        patch.fire()
        return result

    patches = (*getattr(base, "_patches", ()), patch)
    members = {"__call__": __call__, "__module__": base.__module__, "__slots__": (), "_patches": patches}
    object.__setattr__(scripted, "__class__", type(base)(base.__name__, (base,), members))
