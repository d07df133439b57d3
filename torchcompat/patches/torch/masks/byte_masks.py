"""uint8 masks on releases that want bool.

`bool_only` says that this torch refuses every uint8 mask. Before that, only its CPU kernels
refused any: those with a value above 1. On CUDA an inverted one then filled everything, without an error.
"""

from typing import Any, Optional

import torch
from torch import Tensor

from torchcompat.engine.api import DECLINED, Args, Function, Kwargs, argument, with_argument

from .half import is_readable

_BYTE = torch.uint8
# Under make_fx and its kin, even a plain tensor gives no value to branch on.
_dispatch_modes = getattr(torch._C, "_len_torch_dispatch_stack", lambda: 0)


def as_bool(mask: Tensor) -> Tensor:
    """Since 1.2, `~` turns a uint8 mask's 0 into 255 and its 1 into 254, which then stands for false."""
    return (mask != 0) & (mask != 254)


def _replacement(mask: Tensor, bool_only: bool, fills: bool = True) -> Optional[Tensor]:
    """What takes the place of a uint8 mask that torch would refuse or misread. Only a mask on the CPU is ever read."""
    if mask.device.type != "cpu":
        if bool_only:
            return as_bool(mask)
        return as_bool(mask).to(_BYTE) if fills and mask.is_cuda else None  # Still uint8, so torch warns as before.
    if is_readable(mask) and not _dispatch_modes():
        if not bool_only and (mask.numel() == 0 or mask.max() <= 1):
            return None
        if ((mask > 1) & (mask < 254)).any():
            return None  # Not a mask on any release.
    return as_bool(mask)


def take_mask(bool_only: bool, fills: bool, function: Function, args: Args, kwargs: Kwargs) -> Any:
    """Answer `masked_fill`, `masked_scatter` or `masked_select`."""
    mask = args[1] if len(args) > 1 else kwargs.get("mask")
    if not isinstance(mask, Tensor) or mask.dtype is not _BYTE:
        return DECLINED
    mask = _replacement(mask, bool_only, fills)
    if mask is None:
        return DECLINED
    args, kwargs = with_argument(args, kwargs, 1, "mask", mask)
    return function(*args, **kwargs)


def _fill_indices(indices: Any, value: Any, bool_only: bool) -> Optional[Args]:
    """New indices, if these put one value through one uint8 mask that torch would refuse."""
    tensors = [index for index in indices if isinstance(index, Tensor)]
    if len(tensors) > 1:  # An integer scalar selects before the mask is looked at.
        tensors = [index for index in tensors if index.dim() or index.dtype is _BYTE]
    if len(tensors) != 1 or tensors[0].dtype is not _BYTE or tensors[0].dim() == 0:
        return None
    if any(isinstance(index, (list, tuple, range, bool)) or hasattr(index, "flat") and index.ndim for index in indices):
        return None  # These count as further index tensors.
    if isinstance(value, Tensor) and (value.numel() != 1 or not (value.device.type == "cpu" or tensors[0].is_cuda)):
        return None
    mask = _replacement(tensors[0], bool_only)
    return None if mask is None else tuple(mask if index is tensors[0] else index for index in indices)


def assign_through_mask(bool_only: bool, assign: Function, args: Args, kwargs: Kwargs) -> Any:
    """Answer `x[mask] = value`."""
    indices = args[1] if type(args[1]) is tuple else args[1:2]
    for index in indices:
        if isinstance(index, Tensor) and index.dtype is _BYTE:
            changed = _fill_indices(indices, args[2], bool_only)
            return DECLINED if changed is None else assign(args[0], changed, args[2])
    return DECLINED


def put_through_mask(bool_only: bool, put: Function, args: Args, kwargs: Kwargs) -> Any:
    """Answer `index_put`."""
    indices = argument(args, kwargs, 1, "indices")
    if not isinstance(indices, (tuple, list)) or argument(args, kwargs, 3, "accumulate"):
        return DECLINED
    changed = _fill_indices(indices, argument(args, kwargs, 2, "values"), bool_only)
    if changed is None:
        return DECLINED
    args, kwargs = with_argument(args, kwargs, 1, "indices", changed)
    return put(*args, **kwargs)


def attend_with_mask(canonical: Function, args: Args, kwargs: Kwargs) -> Any:
    """Answer the function through which every attention layer passes its masks."""
    mask = argument(args, kwargs, 0, "mask")
    if not isinstance(mask, Tensor) or mask.dtype is not _BYTE:
        return DECLINED
    args, kwargs = with_argument(args, kwargs, 0, "mask", as_bool(mask))
    return canonical(*args, **kwargs)
