"""The names that need no trust: those that have a constructor of ours, and the few that a load may return."""

import importlib
from typing import Any, Optional

import torch

from torchcompat.engine.api import Function, find

from .. import moved
from . import tensors, values
from .instructions import Name

_BUILTINS = "bool bytearray bytes complex dict float frozenset int list set str tuple"
_NUMPY = """bool bool_ bytes_ str_ object_ void complex64 complex128 clongdouble datetime64 timedelta64 float16
    float32 float64 longdouble int8 int16 int32 int64 longlong uint8 uint16 uint32 uint64 ulonglong"""
#: All that a data load can return and that can be called, beside the class of None and torch's classes of tensor.
HARMLESS = {
    *("builtins." + name for name in _BUILTINS.split()),
    *("collections." + name for name in ("Counter", "OrderedDict", "deque")),
    *("numpy." + name for name in _NUMPY.split()),
}
#: What `weights_only=True` takes of Python's own, as torch's list does.
_WEIGHTS = "builtins.bytearray builtins.complex builtins.set collections.Counter collections.OrderedDict _codecs.encode"
_CONSTANTS = tuple(filter(None, map(find, ["torch.dtype", "torch.qscheme", "torch.memory_format", "torch.layout"])))


def constructor_for(name: Name) -> Optional[Function]:
    if name.module.partition(".")[0] == "numpy":
        from . import arrays

        return arrays.CONSTRUCTORS.get(name.path)
    return values.CONSTRUCTORS.get(name.path) or tensors.CONSTRUCTORS.get(name.path)


def harmless_value(name: Name) -> Any:
    """None if the file may not hold this name as a value."""
    if name.path in HARMLESS or name.path == "builtins.Ellipsis":
        module, _, attribute = name.path.partition(".")
        attribute = "bool_" if name.path == "numpy.bool" else attribute  # As NumPy 2 calls it.
        return getattr(importlib.import_module(module), attribute)
    # A memory format is pickled as "torch.channels_last" of whichever module has imported torch.
    home, _, attribute = (name.name if name.name.startswith("torch.") else name.path).rpartition(".")
    value = (vars(torch).get(attribute) or moved.substitute(home, attribute)) if home == "torch" else None
    return value if isinstance(value, _CONSTANTS) else tensors.CLASSES.get(name.path)


def is_allowed(name: Name, weights_only: bool) -> bool:
    """A caller who asks for `weights_only` gets only that part of the data which torch gives."""
    is_torchs = name.path in tensors.CONSTRUCTORS or name.module in ("torch", "torch.cuda")
    return not weights_only or is_torchs or name.path in _WEIGHTS.split()
