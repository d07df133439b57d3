"""Batches of matrices, for the releases whose solvers take one at a time."""

from typing import Any

import torch
from torch import Tensor

from torchcompat.engine import Function, Releases, running

_TAKES_BATCHES = not running(Releases(before="1.4"))


def batched(function: Function, *matrices: Tensor) -> Any:
    """`function(*matrices)`, where the batch dimensions broadcast. It returns a tensor or a tuple of them."""
    if _TAKES_BATCHES or all(matrix.dim() <= 2 for matrix in matrices):
        return function(*matrices)
    batch = torch.broadcast_tensors(*[matrix[..., 0, 0] for matrix in matrices])[0].shape
    flat = [matrix.expand(batch + matrix.shape[-2:]).reshape((-1,) + matrix.shape[-2:]) for matrix in matrices]
    results = [function(*each) for each in zip(*flat)]

    def stacked(items: Any) -> Tensor:
        return torch.stack(list(items)).reshape(batch + items[0].shape)

    return stacked(results) if isinstance(results[0], Tensor) else tuple(map(stacked, zip(*results)))
