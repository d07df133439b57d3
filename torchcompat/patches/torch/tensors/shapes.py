"""Functions of later releases that rearrange or join tensors."""

from typing import Any, List, Optional, Sequence

import torch
from torch import Tensor

from torchcompat.patches.torch.operands import as_tensors, may_be_a_comparison, unless_wrapped

from .elementwise import takes_out


def checked_dims(dims: Any, rank: int) -> List[int]:
    """One or several dimensions, counted from the front."""
    rank = max(rank, 1)
    given = list(dims) if isinstance(dims, (tuple, list)) else [dims]
    for dim in given:
        if not -rank <= dim < rank:
            message = "Dimension out of range (expected to be in range of [{}, {}], but got {})"
            raise IndexError(message.format(-rank, rank - 1, dim))
    checked = [dim % rank for dim in given]
    if len(set(checked)) < len(checked):
        raise RuntimeError("a dimension appears more than once in {}".format(given))
    return checked


@property  # type: ignore[misc]
def T(self: Tensor) -> Tensor:
    return self.permute(list(reversed(range(self.dim())))) if self.dim() else self.view(())


@property  # type: ignore[misc]
def mT(self: Tensor) -> Tensor:
    if self.dim() < 2:
        raise RuntimeError("tensor.mT is only supported on matrices or batches of matrices")
    return self.transpose(-2, -1)


def movedim(input: Tensor, source: Any, destination: Any) -> Tensor:
    sources, destinations = checked_dims(source, input.dim()), checked_dims(destination, input.dim())
    if len(sources) != len(destinations):
        raise RuntimeError("movedim: source and destination must name the same number of dimensions")
    order = [dim for dim in range(input.dim()) if dim not in sources]
    for place, dim in sorted(zip(destinations, sources)):
        order.insert(place, dim)
    return input.permute(order) if input.dim() else input.view(())


moveaxis = movedim
ndim = property(Tensor.dim)


def swapaxes(input: Tensor, axis0: int, axis1: int) -> Tensor:
    return input.transpose(axis0, axis1)


def permute(input: Tensor, dims: Sequence[int]) -> Tensor:
    return input.permute(tuple(dims))


def ravel(input: Tensor) -> Tensor:
    return input.contiguous().view(-1)


def broadcast_to(input: Tensor, *sizes: Any, size: Optional[Sequence[int]] = None) -> Tensor:
    return input.expand(*sizes) if size is None else input.expand(size)


def unflatten(input: Tensor, dim: int, sizes: Sequence[int]) -> Tensor:
    (dim,) = checked_dims(dim, input.dim())
    return input.view(tuple(input.shape[:dim]) + tuple(sizes) + tuple(input.shape[dim + 1 :]))


def tile(input: Tensor, *counts: Any, dims: Optional[Sequence[int]] = None) -> Tensor:
    if dims is None:
        dims = counts[0] if len(counts) == 1 and isinstance(counts[0], (tuple, list)) else counts
    repeats = [1] * (input.dim() - len(dims)) + list(dims)
    tiled = input.repeat([count or 1 for count in repeats])  # Up to 1.2 `repeat` refuses 0.
    return tiled[tuple(slice(None if count else 0) for count in repeats)] if 0 in repeats else tiled


def fliplr(input: Tensor) -> Tensor:
    return input.flip(1)


def flipud(input: Tensor) -> Tensor:
    return input.flip(-input.dim() or 1)  # A single number has no first dimension to flip.


def _with_rank(rank: int, tensor: Tensor) -> Tensor:
    while tensor.dim() < rank:
        tensor = tensor.unsqueeze(-1 if tensor.dim() == 2 else 0)
    return tensor


def _at_least(rank: int, tensors: Any) -> Any:
    if len(tensors) == 1 and isinstance(tensors[0], Tensor):
        return _with_rank(rank, tensors[0])
    return tuple(_with_rank(rank, tensor) for tensor in (tensors[0] if len(tensors) == 1 else tensors))


def atleast_1d(*tensors: Any) -> Any:
    return _at_least(1, tensors)


def atleast_2d(*tensors: Any) -> Any:
    return _at_least(2, tensors)


def atleast_3d(*tensors: Any) -> Any:
    return _at_least(3, tensors)


@takes_out
def hstack(tensors: Sequence[Tensor]) -> Tensor:
    tensors = [_with_rank(1, tensor) for tensor in tensors]
    return torch.cat(tensors, 1 if tensors and tensors[0].dim() > 1 else 0)


@takes_out
def vstack(tensors: Sequence[Tensor]) -> Tensor:
    return torch.cat([_with_rank(2, tensor) for tensor in tensors], 0)


row_stack = vstack


@takes_out
def dstack(tensors: Sequence[Tensor]) -> Tensor:
    return torch.cat([_with_rank(3, tensor) for tensor in tensors], 2)


@takes_out
def column_stack(tensors: Sequence[Tensor]) -> Tensor:
    return torch.cat([tensor.reshape(tensor.numel(), 1) if tensor.dim() < 2 else tensor for tensor in tensors], 1)


@takes_out
def outer(input: Tensor, vec2: Tensor) -> Tensor:
    if input.dim() != 1 or vec2.dim() != 1:
        raise RuntimeError("outer: expected two 1-D tensors, but got {}-D and {}-D".format(input.dim(), vec2.dim()))
    column, row = as_tensors(input, vec2)
    return column.unsqueeze(1) * row


@takes_out
def diff(
    input: Tensor, n: int = 1, dim: int = -1, prepend: Optional[Tensor] = None, append: Optional[Tensor] = None
) -> Tensor:
    if n < 0:
        raise RuntimeError("order must be non-negative but got {}".format(n))
    result = torch.cat([part for part in (prepend, input, append) if part is not None and (n or part is input)], dim)
    for _ in range(min(n, result.size(dim))):
        moved = result.transpose(0, dim)
        later, earlier = moved[1:], moved[:-1]
        if may_be_a_comparison(moved.dtype, moved):
            steps = unless_wrapped(later.long() - earlier.long())
        else:
            steps = later != earlier if str(moved.dtype) == "torch.bool" else later - earlier
        result = steps.transpose(0, dim)
    return result.contiguous()


def tensor_split(input: Tensor, indices_or_sections: Any, dim: int = 0) -> Any:
    cuts = indices_or_sections.tolist() if isinstance(indices_or_sections, Tensor) else indices_or_sections
    if isinstance(cuts, int):
        if cuts < 1:
            raise RuntimeError("number of sections must be larger than 0, got {}".format(cuts))
        length, longer = divmod(input.size(dim), cuts)
        cuts = [index * length + min(index, longer) for index in range(1, cuts)]
    before = (slice(None),) * checked_dims(dim, input.dim())[0]
    return tuple(input[before + (slice(start, stop),)] for start, stop in zip([0, *cuts], [*cuts, None]))
