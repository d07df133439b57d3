"""Standing between a caller and `torch.jit.script`."""

from typing import Any

import torch

from ...engine import Args, Function, Kwargs, argument, with_argument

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
