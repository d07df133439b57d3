"""Functions of later releases that find, or go by, positions."""

from typing import Any, Optional

import torch
from torch import Tensor

from torchcompat.patches.torch.operands import as_tensors

from .elementwise import takes_out
from .shapes import checked_dims


@takes_out
def searchsorted(
    sorted_sequence: Tensor,
    input: Any,
    *,
    out_int32: bool = False,
    right: bool = False,
    side: Optional[str] = None,
    sorter: Optional[Tensor] = None,
) -> Tensor:
    """Bisects for all values at once, so memory does not grow with the number of boundaries."""
    if side not in (None, "left", "right") or (right and side == "left"):
        raise RuntimeError("searchsorted(): side must be 'left' or 'right' and agree with right, not {!r}".format(side))
    right = right or side == "right"
    edges, values = (tensor.detach() for tensor in as_tensors(sorted_sequence, input))
    if edges.dim() != 1 and (edges.dim() == 0 or edges.shape[:-1] != values.shape[:-1]):
        raise RuntimeError("searchsorted(): boundaries must be 1-D, or match the input in all but the last dimension")
    if sorter is not None:
        edges = edges.gather(-1, sorter)
    rows = values.reshape(values.numel()) if edges.dim() == 1 else values
    count = edges.size(-1)
    found = torch.zeros(rows.shape, dtype=torch.int64, device=rows.device)
    for power in reversed(range(count.bit_length() if rows.numel() else 0)):
        further = (found + 2**power).clamp(max=count)
        edge = edges.gather(-1, further - 1)
        found = torch.where(edge > rows if right else edge >= rows, found, further)
    return found.view(values.shape).to(torch.int32 if out_int32 else torch.int64)


@takes_out
def bucketize(input: Any, boundaries: Tensor, *, out_int32: bool = False, right: bool = False) -> Tensor:
    if boundaries.dim() != 1:
        raise RuntimeError("boundaries tensor must be 1 dimension, but got dim({})".format(boundaries.dim()))
    return searchsorted(boundaries, input, out_int32=out_int32, right=right)


def repeat_interleave(
    input: Tensor, repeats: Any = None, dim: Optional[int] = None, *, output_size: Optional[int] = None
) -> Tensor:
    if repeats is None:
        input, repeats = torch.arange(input.numel(), device=input.device), input
    if dim is None:
        input, dim = input.reshape(input.numel()), 0
    counts = torch.as_tensor(repeats).to(input.device)
    if counts.is_floating_point() or counts.dim() > 1 or counts.numel() not in (1, input.size(dim)):
        raise RuntimeError("repeats must be one integer, or one for each element of input along dim")
    if (counts < 0).any():
        raise RuntimeError("repeats can not be negative")
    counts = counts.long().expand(input.size(dim))
    total = int(counts.sum())
    if output_size not in (None, total):
        raise RuntimeError("output_size is {}, but the repeats add up to {}".format(output_size, total))
    if total == 0:
        return input.narrow(dim, 0, 0).clone()
    return input.index_select(dim, searchsorted(counts.cumsum(0), torch.arange(total).to(counts), right=True))


@takes_out
def take_along_dim(input: Tensor, indices: Tensor, dim: Optional[int] = None) -> Tensor:
    if dim is None:
        return input.reshape(-1).gather(0, indices.reshape(-1))
    if input.dim() != indices.dim():
        raise RuntimeError("take_along_dim(): input and indices should have the same number of dimensions")
    (dim,) = checked_dims(dim, input.dim())
    sizes = [b if a == 1 else a for a, b in zip(input.shape, indices.shape)]
    input, indices = (each.expand(sizes[:dim] + [-1] + sizes[dim + 1 :]) for each in (input, indices))
    return input.gather(dim, indices)


def argwhere(input: Tensor) -> Tensor:
    return input.detach().nonzero()


def isin(elements: Any, test_elements: Any, *, assume_unique: bool = False, invert: bool = False) -> Tensor:
    values, members = as_tensors(elements, test_elements)
    members = members.reshape(members.numel())
    members = members[members == members].sort()[0]  # NaN equals nothing, and has no place in an order.
    first, after = searchsorted(members, values), searchsorted(members, values, right=True)
    return first == after if invert else first != after
