"""int32 ids, which NumPy 1 makes by default on Windows."""

from typing import Any

import torch

from torchcompat.engine.api import DECLINED, Args, Function, Kwargs
from torchcompat.patches.torch.dtype_support import tensors_in
from torchcompat.patches.torch.widening import cast_all

_TO_LONG = {torch.int32: torch.int64}


def lengthen_ids(function: Function, args: Args, kwargs: Kwargs) -> Any:
    """The table comes first, and may hold int32 itself."""
    others = {name: value for name, value in kwargs.items() if name != "weight"}
    if not any(each.dtype is torch.int32 for each in tensors_in((*args[1:], *others.values()))):
        return DECLINED
    return function(*args[:1], *cast_all(args[1:], _TO_LONG), **{**kwargs, **cast_all(others, _TO_LONG)})


def lengthen_mixed_ids(function: Function, args: Args, kwargs: Kwargs) -> Any:
    has_long = any(each.dtype is torch.int64 for each in tensors_in((*args, *kwargs.values())))
    return lengthen_ids(function, args, kwargs) if has_long else DECLINED
