"""The names that replaced the LAPACK ones in 1.1 and 1.2, on top of those."""

from typing import Any

import torch
from torch import Tensor

from torchcompat.engine.api import by_name
from torchcompat.patches.torch.outputs import returning

from .batches import batched, require_solvable

_old: Any = torch  # Today's annotations know none of these names.


@returning("solution LU")
def solve(input: Tensor, A: Tensor) -> Any:
    """X such that `A @ X = input`, and the LU factors of A."""
    return _old.gesv(input, A)


@returning("solution QR")
def lstsq(input: Tensor, A: Tensor) -> Any:
    """Least squares. The solution's rows past A's columns hold the residuals."""
    return _old.gels(input, A)


@returning("solution cloned_coefficient")
def triangular_solve(
    input: Tensor, A: Tensor, upper: bool = True, transpose: bool = False, unitriangular: bool = False
) -> Any:
    """Solves a triangular system."""
    require_solvable(input, A, unitriangular)
    return batched(lambda right, matrix: _old.trtrs(right, matrix, upper, transpose, unitriangular), input, A)


@returning()
def cholesky_solve(input: Tensor, input2: Tensor, upper: bool = False) -> Tensor:
    """Solves a system from its matrix's Cholesky factor. `potrs` would do, but has no derivative."""
    return triangular_solve(triangular_solve(input, input2, upper, upper)[0], input2, upper, not upper)[0]


@returning()
def cholesky_inverse(input: Tensor, upper: bool = False) -> Tensor:
    """The inverse of a matrix, from its Cholesky factor."""
    return batched(lambda factor: _old.potri(factor, upper), input)


@returning()
def lu(A: Tensor, pivot: bool = True, get_infos: bool = False) -> Any:
    """The packed LU factors and the pivots, and with `get_infos` a status for each matrix."""
    parts = (_old.btrifact_with_info if get_infos else _old.btrifact)(_flat(A, 2), pivot=pivot)
    return tuple(part.reshape(A.shape[:-2] + part.shape[1:]) for part in parts)


@returning()
def lu_solve(input: Tensor, LU_data: Tensor, LU_pivots: Tensor) -> Tensor:
    """Solves a system from `lu`'s results."""
    return _old.btrisolve(_flat(input, 2), _flat(LU_data, 2), _flat(LU_pivots, 1)).reshape(input.shape)


def lu_unpack(LU_data: Tensor, LU_pivots: Tensor, unpack_data: bool = True, unpack_pivots: bool = True) -> Any:
    """`(P, L, U)` from `lu`'s results."""
    parts = _old.btriunpack(_flat(LU_data, 2), _flat(LU_pivots, 1), unpack_data, unpack_pivots)
    return tuple(None if part is None else part.reshape(LU_data.shape) for part in parts)


def _flat(tensor: Tensor, kept: int) -> Tensor:
    """The `btri` functions take exactly one batch dimension."""
    return tensor.reshape((-1,) + tensor.shape[-kept:])


RENAMED = by_name(solve, lstsq, triangular_solve, cholesky_solve, cholesky_inverse, lu, lu_solve, lu_unpack)
