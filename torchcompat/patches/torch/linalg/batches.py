"""What the solvers of old releases lack: batches of matrices, and checks."""

from typing import Any

import torch
from torch import Tensor

from torchcompat.engine.api import Function, Releases, running

_TAKES_BATCHES = not running(Releases(before="1.4"))


def transposed(matrix: Tensor) -> Tensor:
    return matrix.transpose(-1, -2)


def require_solvable(right: Tensor, triangle: Tensor, unitriangular: bool) -> None:
    """`triangular_solve` has no such check: for a singular matrix, some releases give the right-hand side back."""
    if right.dim() < 2 or right.dtype != triangle.dtype:
        raise RuntimeError("The right-hand side must have at least 2 dimensions, and the matrix's dtype")
    if not (unitriangular or triangle.is_cuda) and bool((triangle.diagonal(0, -2, -1) == 0).any()):
        raise RuntimeError("A diagonal element of the triangular matrix is zero, so it is singular")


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
