"""bfloat16 for NumPy, which has no such dtype."""

from typing import Any

import torch

from torchcompat.engine.api import DECLINED, Args, Function, Kwargs, Patch
from torchcompat.engine.callers import caller
from torchcompat.engine.probes import caller_has_fallback


def copy_as_float(patch: Patch, numpy: Function, args: Args, kwargs: Kwargs) -> Any:
    """Read-only, since torch's own arrays share the tensor's memory, and a write to a copy would be lost."""
    if not args or getattr(args[0], "dtype", None) is not torch.bfloat16 or _has_a_fallback(patch):
        return DECLINED
    array = numpy(args[0].float(), *args[1:], **kwargs)
    array.flags.writeable = False
    return array


def _has_a_fallback(patch: Patch) -> bool:
    """A program may catch the TypeError, and view the bits as int16."""
    frame = caller("torchcompat", "torch", "numpy")
    return any(caller_has_fallback(patch, name, frame, "argument") for name in ("numpy", "asarray", "array"))
