"""The functions that `torch.linalg` replaced, on top of it, with their old argument orders and results."""

from typing import Optional, Tuple

import torch
from torch import Tensor

from torchcompat.engine.api import by_name
from torchcompat.patches.torch.outputs import returning


@returning("Q R")
def qr(input: Tensor, some: bool = True) -> Tuple[Tensor, Tensor]:
    """The QR decomposition: reduced if `some`, else complete."""
    return torch.linalg.qr(input, "reduced" if some else "complete")


@returning()
def cholesky(input: Tensor, upper: bool = False) -> Tensor:
    """The lower Cholesky factor, or the upper one."""
    return torch.linalg.cholesky(input, upper=upper)


@returning("solution LU")
def solve(input: Tensor, A: Tensor) -> Tuple[Tensor, Tensor]:
    """X such that `A @ X = input`, and the LU factors of A. The right-hand side comes first."""
    if input.dim() < 2:
        raise RuntimeError("B should have at least 2 dimensions")
    # With fewer dimensions than A, linalg.solve could read the right-hand side as a batch of vectors.
    solution = torch.linalg.solve(A, input.reshape([1] * (A.dim() - input.dim()) + list(input.shape)))
    factors = torch.linalg.lu_factor(A.detach())[0]
    return solution, factors.expand(list(solution.shape[:-2]) + list(A.shape[-2:])).clone()


@returning("solution QR")
def lstsq(input: Tensor, A: Tensor) -> Tuple[Tensor, Tensor]:
    """Least squares, or least norm. The solution has max(m, n) rows: those past n hold the residuals."""
    right = input.unsqueeze(1) if input.dim() == 1 else input
    if A.dim() != 2 or right.dim() != 2 or A.size(0) != right.size(0):
        raise RuntimeError("Expected A and b to be matrices with the same number of rows")
    rows, columns = A.size(0), A.size(1)
    if rows >= columns:
        packed, tau = torch.geqrf(A)
        rotated = torch.ormqr(packed, tau, right, True, True)
        return torch.cat([torch.linalg.solve(packed[:columns].triu(), rotated[:columns]), rotated[columns:]]), packed
    packed, tau = torch.geqrf(A.t())
    short = torch.linalg.solve(packed[:rows].triu().t(), right)
    padded = torch.cat([short, short.new_zeros([columns - rows, short.size(1)])])
    return torch.ormqr(packed, tau, padded, True, False), packed.t()


@returning("eigenvalues eigenvectors")
def symeig(input: Tensor, eigenvectors: bool = False, upper: bool = True) -> Tuple[Tensor, Tensor]:
    """Eigenvalues in ascending order. Unlike `linalg.eigh`, it reads the upper triangle by default."""
    triangle = "U" if upper else "L"
    if eigenvectors:
        return torch.linalg.eigh(input, triangle)
    return torch.linalg.eigvalsh(input, triangle), input.new_empty([0])


@returning("eigenvalues eigenvectors")
def eig(input: Tensor, eigenvectors: bool = False) -> Tuple[Tensor, Tensor]:
    """Eigenvalues as real pairs. A conjugate pair's two columns hold its vector's real and imaginary parts."""
    if input.dim() != 2:
        raise RuntimeError("input should be 2 dimensional")
    values, vectors = torch.linalg.eig(input)
    if not input.is_complex():
        vectors = torch.where(torch.imag(values) < 0, -torch.imag(vectors), torch.real(vectors))
        values = torch.view_as_real(values)
    return values, vectors if eigenvectors else input.new_empty([0])


@returning()
def matrix_rank(input: Tensor, tol: Optional[float] = None, symmetric: bool = False) -> Tensor:
    """The number of singular values above `tol`, which is absolute."""
    if tol is None:
        return torch.linalg.matrix_rank(input, hermitian=symmetric)
    return torch.linalg.matrix_rank(input, atol=float(tol), rtol=0.0, hermitian=symmetric)


REMOVED = by_name(qr, cholesky, solve, lstsq, symeig, eig, matrix_rank)
