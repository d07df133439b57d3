"""Giving a recognised call to a kernel. A term says what is computed, but not from which shapes, dtypes and strides.

Each function here returns `DECLINED` unless its result has those of the user's own code.
"""

from typing import Any, Optional, Sequence

import torch
from torch import Tensor

from torchcompat.engine.api import DECLINED
from torchcompat.engine.tensors.dtypes import FLOATS, autocasts, promoted
from torchcompat.engine.tensors.modes import runs_eagerly
from torchcompat.ops import _anti_aliased_snake, _gate, _snake

_CHANNELS_LAST = (0, 2, 1)


def gate(a: Any, b: Any, count: Any, makes_a_copy: bool) -> Any:
    if not (_are_ours(a, b) and a.dim() == b.dim() == 3 and a.size(1) == b.size(1)):
        return DECLINED
    order = _order_of_result([a, b], makes_a_copy)
    try:
        plan = order and _gate.plan_for(a, b, None if count is None else _gate.channel_count(count))
    except (TypeError, ValueError):
        return DECLINED
    return _stored_in(order, _gate.run(plan, a, b)) if order and plan else DECLINED


def snake(x: Any, alpha: Any, beta: Any, is_folded: bool, makes_a_copy: bool) -> Any:
    if not (_are_ours(x, alpha) and _are_ours(beta, beta) and x.dim() > 1):
        return DECLINED
    rank, order = 3 if is_folded else x.dim(), _order_of_result([x], makes_a_copy)
    if not (order and _is_per_channel(alpha, x, rank) and _is_per_channel(beta, x, rank)):
        return DECLINED
    if x.is_cuda and autocasts("cuda") and not alpha.dtype == beta.dtype == torch.float32:
        return DECLINED  # Autocast widens pow and reciprocal but not mul, so the dtype would depend on the spelling.
    if not alpha.requires_grad:  # Only alpha's gradient makes the user's own code keep x.
        x = _safe_to_keep(x, beta)
    result = _snake.by_kernel(x, alpha.reshape(-1), None if beta is alpha else beta.reshape(-1))
    return DECLINED if result is None else _stored_in(order, result)


def anti_aliased_snake(x: Tensor, up: Tensor, down: Tensor, alpha: Tensor, beta: Tensor) -> Any:
    """The result of a padding and a convolution is contiguous, whatever `x` is."""
    dtypes = {x.dtype, up.dtype, down.dtype, alpha.dtype, beta.dtype}
    if not (dtypes <= FLOATS and x.dim() == 3 and up.shape == down.shape == (x.size(1), 1, _anti_aliased_snake.TAPS)):
        return DECLINED
    if not (_is_per_channel(alpha, x, 3) and _is_per_channel(beta, x, 3)):
        return DECLINED
    if len(dtypes) > 1:  # A convolution takes a mix only under autocast, and never one with float64.
        is_cast = autocasts(x.device.type) and torch.float64 not in dtypes
        if not (is_cast or x.dtype == up.dtype == down.dtype == promoted(dtypes)):
            return DECLINED
    if not x.requires_grad:  # Only its own gradient makes the padding keep it.
        x = _safe_to_keep(x, alpha, beta)
    result = _anti_aliased_snake.by_kernel(x, up, down, alpha, None if beta is alpha else beta)
    return DECLINED if result is None else result


def _safe_to_keep(x: Tensor, *others: Tensor) -> Tensor:
    """A copy, if our backward will need it: the caller is free to write to `x`, as in `x += layer(x)`."""
    return x.clone() if torch.is_grad_enabled() and any(each.requires_grad for each in (x, *others)) else x


def _are_ours(first: Any, second: Any) -> bool:
    is_dense = runs_eagerly(first, second) and first.layout == second.layout == torch.strided
    return is_dense and first.dtype in FLOATS and second.dtype in FLOATS and not getattr(first, "is_nested", False)


def _is_per_channel(parameter: Tensor, x: Tensor, rank: int) -> bool:
    """Whether it broadcasts along the channels alone, against `x` seen with `rank` dimensions."""
    if parameter.dim() > rank or (parameter.dim() == 0 and parameter.dtype != x.dtype):  # A scalar widens nothing.
        return False
    shape = (1,) * (rank - parameter.dim()) + tuple(parameter.shape)
    return shape[1] in (1, x.size(1)) and parameter.numel() == shape[1]


def _order_of_result(inputs: Sequence[Tensor], makes_a_copy: bool) -> Optional[Sequence[int]]:
    """The dimensions from outermost to innermost, where every spelling of the elementwise ops gives the same."""
    usual = range(inputs[0].dim())
    if all(_has_order(each, usual) for each in inputs):
        return usual
    if len(usual) == 3 and not makes_a_copy and all(_has_order(each, _CHANNELS_LAST) for each in inputs):
        return _CHANNELS_LAST
    return None


def _has_order(tensor: Tensor, order: Sequence[int]) -> bool:
    """A dimension that broadcasts has no say."""
    if type(order) is range and tensor.is_contiguous():
        return True
    shape, strides = tensor.shape, tensor.stride()
    steps = [strides[dim] for dim in order if shape[dim] > 1 and strides[dim]]
    return all(outer > inner for outer, inner in zip(steps, steps[1:]))


def _stored_in(order: Sequence[int], result: Tensor) -> Tensor:
    if order == _CHANNELS_LAST and not _has_order(result, order):
        return result.transpose(1, 2).contiguous().transpose(1, 2)
    return result
