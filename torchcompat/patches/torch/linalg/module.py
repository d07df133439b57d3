"""`torch.linalg` on top of the functions that came before it. It takes real matrices only."""

import functools
import math
from typing import Any, List, Optional, Sequence

import torch
from torch import Tensor

from torchcompat.engine.api import Function
from torchcompat.patches.torch.operands import require_floats
from torchcompat.patches.torch.outputs import returning
from torchcompat.patches.torch.tensors.reductions import amax, amin

from .batches import batched, require_solvable, transposed
from .qr import qr  # noqa: F401
from .renamed import triangular_solve as _triangular_solve_on_1_0

_old: Any = torch._C._VariableFunctions  # Untouched by patches, and without the warnings of the Python layer.


def _dims(x: Tensor, dim: Any) -> List[int]:
    return [dim] if isinstance(dim, int) else list(range(x.dim()) if dim is None else dim)


def _gathered(x: Tensor, dims: Sequence[int]) -> Tensor:
    """`x` with these dimensions last."""
    for dim in dims:
        x.size(dim)  # Raises torch's own error for one that is out of range.
    last = [dim % x.dim() for dim in dims]
    return x.permute([dim for dim in range(x.dim()) if dim not in last] + last)


def _kept(result: Tensor, x: Tensor, dims: Sequence[int], keepdim: bool) -> Tensor:
    reduced = {dim % x.dim() for dim in dims}
    return result.reshape([1 if dim in reduced else size for dim, size in enumerate(x.shape)]) if keepdim else result


@returning()
def vector_norm(x: Tensor, ord: float = 2, dim: Any = None, keepdim: bool = False, *, dtype: Any = None) -> Tensor:
    dims = _dims(x, dim)
    values = _gathered(require_floats(x).to(dtype or x.dtype), dims)
    values = values.reshape(values.shape[: x.dim() - len(dims)] + (-1,))
    if ord in (math.inf, -math.inf):
        return _kept((amax if ord > 0 else amin)(values.abs(), -1), x, dims, keepdim)
    if ord < 0:  # One zero makes the norm zero, and the old gradient NaN.
        norms = _old.norm(values.masked_fill(values == 0, 1), float(ord), values.dim() - 1)
        return _kept(norms.masked_fill((values == 0).sum(-1) > 0, 0), x, dims, keepdim)
    return _kept(_old.norm(values, float(ord), values.dim() - 1), x, dims, keepdim)


@returning()
def matrix_norm(A: Tensor, ord: Any = "fro", dim: Any = (-2, -1), keepdim: bool = False, *, dtype: Any = None) -> Any:
    if len(dim) != 2 or ord not in ("fro", "nuc", 1, -1, 2, -2, math.inf, -math.inf):
        raise RuntimeError("linalg.matrix_norm: Order {} over dimensions {} is not supported".format(ord, dim))
    if ord == "fro":
        return vector_norm(A, 2, dim, keepdim, dtype=dtype)
    matrices = _gathered(require_floats(A).to(dtype or A.dtype), dim)
    values = svdvals(matrices) if ord in ("nuc", 2, -2) else matrices.abs().sum(-2 if ord in (1, -1) else -1)
    return _kept(values.sum(-1) if ord == "nuc" else (amax if ord > 0 else amin)(values, -1), A, dim, keepdim)


@returning()
def norm(input: Tensor, ord: Any = None, dim: Any = None, keepdim: bool = False, *, dtype: Any = None) -> Tensor:
    dims = _dims(input, dim)
    if ord is None or (len(dims) == 1 and not isinstance(ord, str)):
        return vector_norm(input, 2 if ord is None else ord, dims, keepdim, dtype=dtype)
    return matrix_norm(input, ord, dims, keepdim, dtype=dtype)


@returning()
def det(A: Tensor) -> Tensor:
    return batched(_old.det, A)


@returning("sign logabsdet")
def slogdet(A: Tensor) -> Any:
    return batched(_old.slogdet, A)


@returning()
def inv(A: Tensor) -> Tensor:
    return _old.inverse(A)


@returning("U S Vh")
def svd(A: Tensor, full_matrices: bool = True) -> Any:
    left, values, right = batched(lambda matrix: _old.svd(matrix, some=not full_matrices), A)
    return left, values, transposed(right)


@returning()
def svdvals(A: Tensor) -> Tensor:
    return svd(A, full_matrices=False)[1]


def _significant(A: Tensor, values: Tensor, atol: Optional[float], rtol: Optional[float]) -> Tensor:
    if rtol is None:
        rtol = 0 if atol else torch.finfo(A.dtype).eps * max(A.shape[-2:])
    return values > (values.detach().max(-1, keepdim=True)[0] * rtol).clamp(min=atol or 0)


@returning()
def pinv(A: Tensor, rcond: Any = None, hermitian: bool = False, *, atol: Any = None, rtol: Any = None) -> Tensor:
    left, values, right = svd(_mirrored(A) if hermitian else A, full_matrices=False)
    kept = _significant(A, values, atol, rtol if rcond is None else rcond).to(values.dtype)
    return transposed(right) @ ((kept / (values + 1 - kept)).unsqueeze(-1) * transposed(left))


@returning()
def matrix_rank(A: Tensor, tol: Any = None, hermitian: bool = False, *, atol: Any = None, rtol: Any = None) -> Tensor:
    values = eigvalsh(A).abs() if hermitian else svdvals(A)
    return _significant(A, values, atol if tol is None else tol, rtol).long().sum(-1)


def _mirrored(A: Tensor) -> Tensor:
    """The symmetric matrix with A's lower triangle."""
    return batched(lambda matrix: matrix.tril() + matrix.tril(-1).t(), A)


def _as_columns(A: Tensor, B: Tensor, solver: Function) -> Tensor:
    vectors = B.dim() == 1 or B.shape == A.shape[:-1]
    return solver(B.unsqueeze(-1)).squeeze(-1) if vectors else solver(B)


@returning()
def solve(A: Tensor, B: Tensor, *, left: bool = True) -> Tensor:
    if not left:
        return transposed(solve(transposed(A), transposed(B)))
    gesv = getattr(_old, "solve", None) or _old.gesv
    return _as_columns(A, B, lambda right: gesv(right, A)[0])


@returning()
def solve_triangular(A: Tensor, B: Tensor, *, upper: bool, left: bool = True, unitriangular: bool = False) -> Tensor:
    require_solvable(B, A, unitriangular)
    solver = getattr(_old, "triangular_solve", _triangular_solve_on_1_0)
    solution = solver(B if left else transposed(B), A, upper, not left, unitriangular)[0]
    return solution if left else transposed(solution)


@returning("solution residuals rank singular_values")
def lstsq(A: Tensor, B: Tensor, rcond: Optional[float] = None, *, driver: Optional[str] = None) -> Any:
    """Every driver is the SVD here. As in torch, the driver decides which results are empty."""
    driver = driver or ("gels" if A.is_cuda else "gelsy")
    if driver not in ("gels", "gelsy", "gelsd", "gelss"):
        raise RuntimeError("linalg.lstsq: parameter `driver` should be one of (gels, gelsy, gelsd, gelss)")
    inverse, rank, empty = pinv(A, rcond), matrix_rank(A, rtol=rcond), A.new_empty(0)
    residuals = empty
    if driver != "gelsy" and A.size(-2) > A.size(-1) and bool((rank == A.size(-1)).all()):
        errors = _as_columns(A, B, lambda right: (A @ (inverse @ right) - right).pow(2).sum(-2, keepdim=True))
        residuals = errors.squeeze(-2) if errors.dim() == A.dim() else errors
    values = svdvals(A) if driver in ("gelsd", "gelss") else empty
    return _as_columns(A, B, inverse.matmul), residuals, empty.long() if driver == "gels" else rank, values


@returning()
def cholesky(A: Tensor, *, upper: bool = False) -> Tensor:
    return _old.cholesky(A, upper)


@returning("eigenvalues eigenvectors")
def eigh(A: Tensor, UPLO: str = "L") -> Any:
    if UPLO.upper() not in ("L", "U"):
        raise RuntimeError("Expected UPLO argument to be 'L' or 'U', but got {}".format(UPLO))
    return batched(lambda matrix: _old.symeig(matrix, True, UPLO.upper() == "U"), A)


@returning()
def eigvalsh(A: Tensor, UPLO: str = "L") -> Tensor:
    return eigh(A, UPLO)[0]


@returning()
def matrix_power(A: Tensor, n: int) -> Tensor:
    return _old.matrix_power(A, n)


@returning()
def multi_dot(tensors: Sequence[Tensor]) -> Tensor:
    if len(tensors) < 2:
        raise RuntimeError("multi_dot(): expected at least 2 tensors but got {}".format(len(tensors)))
    return functools.reduce(torch.matmul, tensors)


@returning()
def cross(input: Tensor, other: Tensor, *, dim: int = -1) -> Tensor:
    first, second = torch.broadcast_tensors(input, other)
    return first.cross(second, dim % first.dim())


@returning()
def cond(A: Tensor, p: Any = None) -> Tensor:
    if p not in (None, 2, -2):
        return matrix_norm(A, p) * matrix_norm(inv(A), p)
    values = svdvals(A)
    return values[..., -1] / values[..., 0] if p == -2 else values[..., 0] / values[..., -1]
