"""Today's rule for the dtype of an operation on tensors and Python numbers."""

from numbers import Integral, Real
from typing import Any, List, Optional

import torch
from torch import Tensor

from torchcompat.engine.api import Releases, running
from torchcompat.engine.tensors.dtypes import FLOATS, REALS, promoted

_BOOL = getattr(torch, "bool", torch.uint8)


def is_operand(value: Any) -> bool:
    return value.dtype in REALS if isinstance(value, Tensor) else isinstance(value, Real)


def is_integral(value: Any) -> bool:
    """Whether this is a tensor or a number that holds integers or truth values."""
    if isinstance(value, Tensor):
        return value.dtype in REALS and value.dtype not in FLOATS
    return isinstance(value, Integral)


def require_floats(tensor: Tensor) -> Tensor:
    if not tensor.is_floating_point():
        raise RuntimeError("Expected a floating point tensor as input. Got {}".format(tensor.dtype))
    return tensor


def _own_dtype(value: Any) -> torch.dtype:
    if isinstance(value, Tensor):
        return value.dtype
    if isinstance(value, Integral):
        return _BOOL if isinstance(value, bool) else torch.int64
    return torch.get_default_dtype()


def _category(dtype: torch.dtype) -> int:
    return 2 if dtype in FLOATS else int(str(dtype) != "torch.bool")


def result_dtype(*operands: Any) -> torch.dtype:
    """Tensors with dimensions decide. Those without, and then numbers, count only if of a higher category."""
    tiers: List[List[torch.dtype]] = [[], [], []]
    for value in operands:
        tiers[int(value.dim() == 0) if isinstance(value, Tensor) else 2].append(_own_dtype(value))
    dtype: torch.dtype = max((promoted(tier) for tier in tiers if tier), key=_category)
    has_wide_number = any(isinstance(each, int) and not 0 <= each <= 255 for each in operands)
    if has_wide_number and may_be_a_comparison(dtype, *operands):
        return torch.int64  # What bool gives. In uint8 the number would wrap round.
    return dtype


def may_be_a_comparison(dtype: torch.dtype, *operands: Any) -> bool:
    """Before 1.2, zeros and ones in uint8 may stand for the bool tensor that today's code expects."""
    if dtype is not torch.uint8 or not running(Releases(before="1.2")):
        return False
    return any(isinstance(each, Tensor) and each.dtype is dtype and not (each > 1).any() for each in operands)


def unless_wrapped(exact: Tensor) -> Tensor:
    """The uint8 result of an operation on what may be a comparison. bool would never wrap round."""
    if ((exact < 0) | (exact > 255)).any():
        raise RuntimeError("This torch's comparisons are uint8, which cannot hold the result. Cast with .long() first")
    return exact.to(torch.uint8)


def as_tensors(*operands: Any, dtype: Optional[torch.dtype] = None, device: Any = None) -> List[Tensor]:
    """The operands as tensors of one dtype. Scalars move to the device of the others."""
    dtype = dtype or result_dtype(*operands)
    if device is None:
        devices = [value.device for value in operands if isinstance(value, Tensor)]
        device = max(devices, key=lambda each: each.type != "cpu", default="cpu")
    tensors = [
        value if isinstance(value, Tensor) else torch.tensor(value, dtype=_exact_dtype(value)) for value in operands
    ]
    return [tensor.to(dtype) if tensor.dim() else tensor.to(device, dtype) for tensor in tensors]


def _exact_dtype(number: Any) -> torch.dtype:
    return torch.int64 if isinstance(number, Integral) else torch.float64
