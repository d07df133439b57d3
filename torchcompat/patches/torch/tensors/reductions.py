"""Reductions of later releases."""

import math
from functools import wraps
from typing import Any, List, Optional, Tuple

import torch
from torch import Tensor

from torchcompat.engine.api import Function
from torchcompat.patches.torch.masks.values import truth
from torchcompat.patches.torch.operands import require_floats

from .elementwise import takes_out
from .shapes import checked_dims


def with_numpy_keywords(function: Function) -> Function:
    """Every function of torch's that came after 1.2 has taken them."""
    names = {"axis": "dim", "keepdims": "keepdim"}

    @wraps(function)
    def call(*args: Any, **kwargs: Any) -> Any:
        return function(*args, **{key if names.get(key, key) in kwargs else names[key]: kwargs[key] for key in kwargs})

    return call


def _reduced(input: Tensor, dim: Any) -> List[int]:
    """No dimension means all of them."""
    return checked_dims(() if dim is None else dim, input.dim()) or list(range(max(input.dim(), 1)))


def _extreme(input: Tensor, dim: Any, keepdim: bool, pick: Any) -> Tensor:
    dims = _reduced(input, dim)
    values = input.detach()
    for each in dims:
        values = pick(values, each, True)[0]
    if input.requires_grad and torch.is_grad_enabled():
        # Ties share the gradient, where max() gives it all to one of them. This adds zero.
        ties = input == values
        change = (input - input.detach()).masked_fill(~ties | (input.abs() == math.inf), 0)
        values = values + change.sum(dims, True) / ties.to(input.dtype).sum(dims, True).clamp(min=1)
    return values if keepdim else values.reshape([size for each, size in enumerate(values.shape) if each not in dims])


@takes_out
def amax(input: Tensor, dim: Any = (), keepdim: bool = False) -> Tensor:
    return _extreme(input, dim, keepdim, torch.max)


@takes_out
def amin(input: Tensor, dim: Any = (), keepdim: bool = False) -> Tensor:
    return _extreme(input, dim, keepdim, torch.min)


def count_nonzero(input: Tensor, dim: Any = None) -> Tensor:
    return truth(input).long().sum(_reduced(input, dim))


def nansum(input: Tensor, dim: Any = None, keepdim: bool = False, *, dtype: Optional[torch.dtype] = None) -> Tensor:
    input = input.to(dtype or input.dtype)
    total = input.masked_fill(input != input, 0).sum(_reduced(input, dim), keepdim)
    return total.to(dtype or total.dtype)


def nanmean(input: Tensor, dim: Any = None, keepdim: bool = False, *, dtype: Optional[torch.dtype] = None) -> Tensor:
    require_floats(input)
    total = nansum(input, dim, keepdim, dtype=dtype)
    return total / (input == input).long().sum(_reduced(input, dim), keepdim).to(total.dtype)


def var_mean(input: Tensor, dim: Any = None, unbiased: bool = True, keepdim: bool = False) -> Tuple[Tensor, Tensor]:
    require_floats(input)
    if isinstance(dim, bool):  # The form var_mean(input, unbiased).
        dim, unbiased = None, dim
    dims = _reduced(input, dim)
    count = int(torch.Size([input.shape[each] for each in dims]).numel()) if input.dim() else 1
    deviations, freedom = input - input.sum(dims, True) / count, max(count - unbiased, 0)
    return (deviations * deviations).sum(dims, keepdim) / freedom, input.sum(dims, keepdim) / count


def std_mean(input: Tensor, dim: Any = None, unbiased: bool = True, keepdim: bool = False) -> Tuple[Tensor, Tensor]:
    variance, mean = var_mean(input, dim, unbiased, keepdim)
    return variance.sqrt(), mean
