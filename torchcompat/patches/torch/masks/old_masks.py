"""The result of arithmetic on a comparison: uint8, with the logical `~` that it had before 1.2.

On a plain uint8 tensor `~` now flips all bits, and `x[~(1 - mask)]` would select everything without an error. Only a
rescued call makes one of these, so no program that works bare meets it.
"""

from typing import Any

import torch
from torch import Tensor

from torchcompat.engine.api import DECLINED, Args, Function, Kwargs, find

_without_subclasses = find("torch._C.DisableTorchFunctionSubclass") or find("torch._C.DisableTorchFunction")
#: Where methods do not ask `__torch_function__`. With a `__getitem__` torch would take the mask for a list of indices.
_METHODS = """
    __and__ __or__ __xor__ __add__ __radd__ __sub__ __rsub__ __mul__ __rmul__ byte clone contiguous cpu cuda detach
    expand expand_as flatten permute repeat reshape squeeze t to transpose tril triu type unsqueeze view view_as
"""


class ByteMask(Tensor):
    __slots__ = ()

    def __invert__(self) -> Tensor:
        return 1 - self

    def __reduce_ex__(self, protocol: Any) -> Any:
        """A file names no class of ours."""
        plain = self.detach()
        plain.__class__ = Tensor
        return plain.__reduce_ex__(protocol)

    def __deepcopy__(self, memo: Any) -> Any:
        return self.clone()


def invert_view(invert: Function, args: Args, kwargs: Kwargs) -> Any:
    """For a slice on those releases, while the mask itself lives."""
    return as_mask(1 - args[0]) if type(args[0]._base) is ByteMask else DECLINED


def as_mask(result: Any, *inputs: Any) -> Any:
    """Changing the class, unlike `as_subclass`, keeps the tensor that a tracer knows."""
    for each in result if isinstance(result, (tuple, list)) else (result,):
        if type(each) is Tensor and each.dtype is torch.uint8 and not any(each is given for given in inputs):
            each.__class__ = ByteMask
    return result


def _torch_function(cls: type, function: Function, types: Any, args: Any = (), kwargs: Any = None) -> Any:
    with _without_subclasses():
        return as_mask(function(*args, **(kwargs or {})), *args, *(kwargs or {}).values())


def _keeping(name: str) -> Function:
    return lambda *args, **kwargs: as_mask(getattr(Tensor, name)(*args, **kwargs), *args)


if _without_subclasses:
    setattr(ByteMask, "__torch_function__", classmethod(_torch_function))
else:
    for _name in _METHODS.split():
        setattr(ByteMask, _name, _keeping(_name))
