"""The LAPACK names of 1.0, on top of the names that followed them."""

from typing import Any, Optional, Tuple

import torch
from torch import Tensor

from torchcompat.engine.api import by_name, find
from torchcompat.patches.torch.outputs import returning

from .batches import require_solvable
from .removed import REMOVED

_NATIVE = torch._C._VariableFunctions
_solve, _lstsq, _cholesky = (getattr(_NATIVE, name, REMOVED[name]) for name in ("solve", "lstsq", "cholesky"))


def _columns(right: Tensor, rank: int = 2) -> Tensor:
    """1.0 took a vector for a matrix of one column."""
    return right.unsqueeze(-1) if right.dim() == rank - 1 else right


def _one(matrix: Tensor) -> Tensor:
    if matrix.dim() != 2:
        raise RuntimeError("Expected one matrix, but got a tensor of {} dimensions".format(matrix.dim()))
    return matrix


@returning()
def gesv(B: Tensor, A: Tensor) -> Tuple[Tensor, ...]:
    """X such that `A @ X = B`, and the LU factors of A."""
    return tuple(_solve(_columns(B), A))


@returning()
def gels(B: Tensor, A: Tensor) -> Tuple[Tensor, ...]:
    """See `torch.lstsq`."""
    return tuple(_lstsq(_columns(B), A))


@returning()
def potrf(a: Tensor, upper: bool = True) -> Tensor:
    """The Cholesky factor, by default the upper one."""
    return _cholesky(a, upper)


@returning()
def potri(u: Tensor, upper: bool = True) -> Tensor:
    """The inverse of a matrix, from its Cholesky factor."""
    return torch.cholesky_inverse(_one(u), upper)


@returning()
def potrs(b: Tensor, u: Tensor, upper: bool = True) -> Tensor:
    """Solves a system, from its matrix's Cholesky factor."""
    return torch.cholesky_solve(_columns(b) if u.dim() == 2 else b, u, upper)


@returning()
def pstrf(a: Tensor, upper: bool = True, tol: float = -1) -> Tuple[Tensor, Tensor]:
    """The Cholesky factor of `a[order][:, order]`, and that order, which takes the largest pivot first."""
    size = a.size(0)
    rest = a.triu() + a.triu(1).t() if upper else a.tril() + a.tril(-1).t()
    limit = tol if tol >= 0 else size * torch.finfo(a.dtype).eps * float(rest.diag().max())
    order, rows = list(range(size)), []
    for step in range(size):
        pivots = rest.diag().tolist()
        best = max(range(step, size), key=lambda place, pivots=pivots: pivots[order[place]])  # type: ignore[misc]
        order[step], order[best] = order[best], order[step]
        if not pivots[order[step]] > limit:
            raise RuntimeError("pstrf: matrix is rank deficient or not positive semidefinite")
        rows.append(rest[order[step]] / rest[order[step], order[step]].sqrt())
        rest = rest - rows[-1].unsqueeze(1) * rows[-1]
    factor = torch.stack(rows)[:, order].triu()
    return factor if upper else factor.t(), torch.tensor(order, dtype=torch.int32, device=a.device)


@returning()
def trtrs(b: Tensor, A: Tensor, upper: bool = True, transpose: bool = False, unitriangular: bool = False) -> Any:
    """Solves a triangular system. Also returns a copy of A."""
    require_solvable(_one(_columns(b)), _one(A), unitriangular)
    if find("torch.linalg.lu_factor") is None:
        return tuple(torch.triangular_solve(_columns(b), A, upper, transpose, unitriangular))
    matrix = A.transpose(-1, -2) if transpose else A
    solution = torch.linalg.solve_triangular(matrix, _columns(b), upper=upper != transpose, unitriangular=unitriangular)
    return solution, A.clone()


def btrifact_with_info(A: Tensor, pivot: bool = True) -> Tuple[Tensor, ...]:
    """The packed LU factors of a batch, the pivots, and a status for each matrix."""
    if A.dim() != 3 or A.size(1) != A.size(2):
        raise RuntimeError("btrifact takes a batch of square matrices, not {}".format(tuple(A.shape)))
    factorize = find("torch.linalg.lu_factor_ex")
    return tuple(factorize(A, pivot=pivot) if factorize else torch.lu(A, pivot=pivot, get_infos=True))


def btrifact(A: Tensor, info: Optional[Tensor] = None, pivot: bool = True) -> Tuple[Tensor, Tensor]:
    """The packed LU factors of a batch, and the pivots. A singular matrix raises, unless `info` takes the status."""
    factors, pivots, status = btrifact_with_info(A, pivot)
    if info is not None:
        info.resize_(status.shape).copy_(status)
    elif bool((status != 0).any()):
        raise RuntimeError("btrifact: failed to factorize, because a matrix of the batch is singular")
    return factors, pivots


def btrisolve(b: Tensor, LU_data: Tensor, LU_pivots: Tensor) -> Tensor:
    """Solves a batch of systems from `btrifact`'s results. `b` holds vectors or matrices."""
    right, solve = _columns(b, LU_data.dim()), find("torch.linalg.lu_solve")
    return (solve(LU_data, LU_pivots, right) if solve else torch.lu_solve(right, LU_data, LU_pivots)).reshape(b.shape)


def btriunpack(LU_data: Tensor, LU_pivots: Tensor, unpack_data: bool = True, unpack_pivots: bool = True) -> Any:
    """`(P, L, U)` from `btrifact`'s results, with None for what is not asked for."""
    parts = torch.lu_unpack(LU_data, LU_pivots)
    return tuple(part if wanted else None for part, wanted in zip(parts, (unpack_pivots, unpack_data, unpack_data)))


LAPACK_NAMES = by_name(gesv, gels, potrf, potri, potrs, pstrf, trtrs)
LAPACK_NAMES.update(by_name(btrifact, btrifact_with_info, btrisolve, btriunpack))
