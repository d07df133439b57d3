"""`cat`, `stack` and flattening for the releases that take one dtype at a time."""

from typing import Any, List, Optional

import torch
from torch import Tensor

from torchcompat.engine.api import DECLINED, Args, Function, Kwargs, Releases, argument, running, with_argument
from torchcompat.engine.tensors.dtypes import REALS, is_unjoinable, promoted
from torchcompat.patches.torch.outputs import can_hold, write_out

# 1.6 joins every mix but those with bfloat16. A build from before its release may join none.
_JOINS_MIXES = not running(Releases(before="1.6"))


def _common_dtype_if_refused(tensors: Any) -> Optional[torch.dtype]:
    if not isinstance(tensors, (list, tuple)):
        return None
    dtypes = {tensor.dtype if isinstance(tensor, Tensor) else None for tensor in tensors}
    if not dtypes or not dtypes <= REALS:
        return None
    if len(dtypes) == 1:
        return tensors[0].dtype if is_unjoinable(tensors[0].dtype, tensors[0].device) else None  # type: ignore
    if _JOINS_MIXES and torch.bfloat16 not in dtypes:
        return None
    return promoted(tensor.dtype for tensor in tensors)


def join_mixed(join: Function, args: Args, kwargs: Kwargs) -> Any:
    """Answer a call of `cat` or `stack` that mixes dtypes."""
    tensors = argument(args, kwargs, 0, "tensors")
    dtype = _common_dtype_if_refused(tensors)
    if dtype is None or not can_hold(kwargs.get("out"), dtype):
        return DECLINED
    carrier = torch.float32 if is_unjoinable(dtype, tensors[0].device) else dtype
    args, kwargs = with_argument(args, dict(kwargs), 0, "tensors", [tensor.to(carrier) for tensor in tensors])
    out = kwargs.pop("out", None)
    return write_out(join(*args, **kwargs).to(dtype), out)


def flatten_mixed(flatten: Function, args: Args, kwargs: Kwargs) -> Any:
    tensors = argument(args, kwargs, 0, "tensors")
    dtype = _common_dtype_if_refused(tensors)
    if dtype is None:
        return DECLINED
    from torchcompat.ops._flatten import flatten_as

    return flatten_as(tensors, dtype)


def unflatten_cpu_half(unflatten: Function, args: Args, kwargs: Kwargs) -> Any:
    """Views of a half buffer on the CPU, which 1.0 can slice and reshape but not `view`."""
    flat = argument(args, kwargs, 0, "flat")
    if not isinstance(flat, Tensor) or not is_unjoinable(flat.dtype, flat.device):
        return DECLINED
    views: List[Tensor] = []
    offset = 0
    for tensor in argument(args, kwargs, 1, "tensors"):
        views.append(flat.narrow(0, offset, tensor.numel()).reshape(tensor.shape))
        offset += tensor.numel()
    return tuple(views)
