"""uint8 masks on releases that want bool.

`bool_only` says that this torch refuses every uint8 mask. Before that, only its CPU kernels
refused any: those with a value above 1. On CUDA an inverted one then filled everything, without an error.
"""

from typing import Any, Optional

from torch import Tensor

from torchcompat.engine.api import DECLINED, Args, Function, Kwargs, Releases, argument, with_argument

from . import old_meanings
from .values import BYTE, as_bool, can_read

#: The releases with today's `~` that took uint8 masks.
_TOOK_BYTES = Releases("1.2", "2.1")


def as_old_mask(mask: Tensor, native: Optional[Releases] = _TOOK_BYTES) -> Optional[Tensor]:
    """The bool mask for a uint8 one that torch refuses. None if it was a mask on no release."""
    if mask.device.type == "cpu" and can_read(mask):
        if not old_meanings.History.has_counted and ((mask > 1) & (mask < 254)).any():
            return None
        is_inverted = bool((mask >= 254).any())
    else:
        is_inverted = old_meanings.may_be_inverted(mask)
    old_meanings.before_rescue(native, mask if is_inverted else None)
    return as_bool(mask)


def admit_beside_a_comparison(mask: Tensor) -> None:
    """Before bool and uint8 are promoted. Code for 1.1 mixes them, and so does code for releases that promote."""
    inverted = mask if old_meanings.may_be_inverted(mask) else None
    old_meanings.before_rescue(Releases(since="1.3"), inverted)


def _replacement(mask: Tensor, bool_only: bool, fills: bool = True) -> Optional[Tensor]:
    """What takes the place of a uint8 mask that this torch would refuse or misread."""
    if bool_only:
        return as_old_mask(mask)
    if mask.device.type == "cpu" and can_read(mask):
        return as_old_mask(mask) if mask.numel() and mask.max() > 1 else None
    if old_meanings.may_be_inverted(mask):
        return as_old_mask(mask)
    # A `~` that we did not see may have made it.
    if mask.device.type == "cpu":
        return as_bool(mask)
    return as_bool(mask).to(BYTE) if fills and mask.is_cuda else None  # Still uint8, so torch warns as before.


def take_mask(bool_only: bool, name: str, function: Function, args: Args, kwargs: Kwargs) -> Any:
    """Answer `masked_fill`, `masked_scatter` or `masked_select`."""
    mask = args[1] if len(args) > 1 else kwargs.get("mask")
    if not isinstance(mask, Tensor) or mask.dtype is not BYTE:
        return DECLINED
    mask = _replacement(mask, bool_only, fills=name == "masked_fill")
    if mask is None:
        return DECLINED
    args, kwargs = with_argument(args, kwargs, 1, "mask", mask)
    source = argument(args, kwargs, 0, "input")
    if name == "masked_select" and not bool_only and isinstance(source, Tensor):
        # On those releases, a transposed tensor gets its gradient in the wrong order.
        args, kwargs = with_argument(args, kwargs, 0, "input", source.contiguous())
    return function(*args, **kwargs)


def _fill_indices(indices: Any, value: Any, bool_only: bool) -> Optional[Args]:
    """New indices, if these put one value through one uint8 mask that torch would refuse."""
    tensors = [index for index in indices if isinstance(index, Tensor)]
    if len(tensors) > 1:  # An integer scalar selects before the mask is looked at.
        tensors = [index for index in tensors if index.dim() or index.dtype is BYTE]
    if len(tensors) != 1 or tensors[0].dtype is not BYTE or tensors[0].dim() == 0:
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
        if isinstance(index, Tensor) and index.dtype is BYTE:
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
    if not isinstance(mask, Tensor) or mask.dtype is not BYTE:
        return DECLINED
    mask = as_old_mask(mask)
    if mask is None:
        return DECLINED
    args, kwargs = with_argument(args, kwargs, 0, "mask", mask)
    return canonical(*args, **kwargs)
