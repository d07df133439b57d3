"""The check for `tensor[key]`."""

import sys
import warnings
from typing import Any, Iterator, List, Optional, Tuple

import torch
from torch import Tensor

from torchcompat.engine.api import Patch, Releases, running
from torchcompat.engine.tensors.modes import is_compiling

from .calls import objection
from .ranges import INDEX_DTYPES, Range, first_fault, readable

#: Keys that torch checks on the host.
_BASIC = frozenset([int, bool, slice, type(None), type(Ellipsis)])
_MASK_DTYPES = (torch.uint8, getattr(torch, "bool", torch.uint8))
_LISTS_MASK = hasattr(torch, "bool")  # Before that, [True, False] was [1, 0].
_ARRAYS_UNPACK = running(Releases(before="1.7"))


class Watched:
    """Stands for a tensor during one subscript."""

    __slots__ = ("patch", "tensor", "checked")

    def __init__(self, patch: Patch, tensor: Tensor):
        self.patch = patch
        self.tensor = tensor
        self.checked = False  # `x[i] += y` reads and then writes, and one check serves both.

    def __getitem__(self, key: Any) -> Any:
        message = self._objection(key)
        if message is not None:
            raise IndexError(message)
        return self.tensor[key]

    def __setitem__(self, key: Any, value: Any) -> None:
        message = self._objection(key)
        if message is not None:
            raise IndexError(message)
        self.tensor[key] = value

    def _objection(self, key: Any) -> Optional[str]:
        if is_compiling() or self.checked or _BASIC.issuperset(map(type, key) if type(key) is tuple else [type(key)]):
            return None
        self.checked = True
        return objection(self.patch, "subscript", key_fault, (self.tensor, key), {})


def key_fault(tensor: Any, key: Any) -> Optional[str]:
    if readable(tensor) is None:
        return None
    written = list(key) if _unpacks(key) else [key]
    parts = [_understood(part) for part in written]
    if any(part is NotImplemented for part in parts):
        return None
    fault = first_fault(_ranges(tensor.shape, parts))
    return fault if fault is not None and _fails_on_the_cpu(tensor.shape, written) else None


def _is_array(value: Any) -> bool:
    return isinstance(value, getattr(sys.modules.get("numpy"), "ndarray", ()))


def _unpacks(key: Any) -> bool:
    """As NumPy once did, torch reads a short list of indices as a tuple of them."""
    if isinstance(key, tuple):
        return True
    if _is_array(key):
        return _ARRAYS_UNPACK and key.ndim > 1 and len(key) < 32
    nested = (Tensor, list, tuple, range, slice, type(None), type(Ellipsis))
    return isinstance(key, list) and len(key) < 32 and any(isinstance(it, nested) or _is_array(it) for it in key)


def _understood(part: Any) -> Any:
    """A basic index or a tensor. NotImplemented for anything else, such as an fx proxy."""
    if type(part) in _BASIC:
        return part
    if isinstance(part, Tensor):
        index = readable(part)
        known = index is not None and (index.dtype in INDEX_DTYPES + _MASK_DTYPES or index.dim() == 0)
        return index if known else NotImplemented
    if isinstance(part, (list, tuple, range)) or _is_array(part):
        # A copy, since torch refuses arrays with negative strides and warns of read-only ones.
        index = torch.tensor(part.copy() if _is_array(part) else part, device="cpu")
        return index if index.dtype in _MASK_DTYPES and _LISTS_MASK else index.long()
    return part.__index__() if hasattr(type(part), "__index__") else NotImplemented


def _width(part: Any) -> int:
    """How many of the tensor's dimensions this part of a key takes."""
    if isinstance(part, Tensor):
        return part.dim() if part.dtype in _MASK_DTYPES else 1
    return int(type(part) in (int, slice))


def _ranges(shape: Tuple[int, ...], parts: List[Any]) -> Iterator[Range]:
    dim, spare = 0, len(shape) - sum(map(_width, parts))
    for part in parts if spare >= 0 else ():
        if isinstance(part, Tensor) and part.dtype in INDEX_DTYPES:
            reason = "dimension {} of size {} (shape {})".format(dim, shape[dim], list(shape))
            yield Range("index", part, -shape[dim], shape[dim] - 1, reason)
        dim += spare if part is Ellipsis else _width(part)


def _fails_on_the_cpu(shape: Tuple[int, ...], parts: List[Any]) -> bool:
    """An index beside an empty slice or mask may never be used. Releases differ in that, so torch is asked."""
    stand_in = torch.zeros((), dtype=torch.uint8, device="cpu").expand(shape)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            stand_in[tuple(part.cpu() if isinstance(part, Tensor) else part for part in parts)]
    except (IndexError, RuntimeError):
        return True
    return False
