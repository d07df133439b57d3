"""`torch.linalg.qr`, and its derivative, for the releases that lack it."""

from typing import Any

import torch
from torch import Tensor

from torchcompat.engine.api import Releases, running
from torchcompat.patches.torch.outputs import returning

from .batches import transposed

# Before this, torch.qr takes one matrix, gives only the reduced form and has no derivative.
_FULL_QR = not running(Releases(before="1.2"))


@returning("Q R")
def qr(A: Tensor, mode: str = "reduced") -> Any:
    """The QR decomposition of a matrix, or of a batch of them. `mode` is "reduced", "complete" or "r"."""
    if mode not in ("reduced", "complete", "r"):
        expected = "one of 'reduced' (default), 'r', or 'complete'"
        raise RuntimeError("qr received unrecognized mode {!r} but expected {}".format(mode, expected))
    if A.dim() < 2:
        raise RuntimeError("linalg.qr: The input tensor A must have at least 2 dimensions.")
    complete = mode == "complete" and A.size(-2) > A.size(-1)
    q, r = _Factorize.apply(A, complete)
    return q.new_empty(0) if mode == "r" else q, r


def _factorize(a: Tensor, complete: bool) -> Any:
    if _FULL_QR:
        return tuple(torch.qr(a, some=not complete))  # type: ignore[attr-defined]
    if a.dim() > 2:
        return tuple(map(torch.stack, zip(*(_factorize(matrix, complete) for matrix in a))))  # type: ignore[arg-type]
    rows, columns = a.shape
    # Columns of zeros add no reflection, so a square's Q is the complete one.
    q, r = torch.qr(torch.cat([a, a.new_zeros(rows, rows - columns)], 1) if complete else a)  # type: ignore
    return q, r[:, :columns].clone()


def _gradient_if_not_wide(q: Tensor, r: Tensor, grad_q: Tensor, grad_r: Tensor) -> Tensor:
    inner = r @ transposed(grad_r) - transposed(grad_q) @ q
    below = torch.ones(r.shape[-2:], dtype=r.dtype, device=r.device).tril(-1)
    symmetric = inner * (1 - below.t()) + transposed(inner * below)
    return (grad_q + q @ symmetric) @ transposed(torch.inverse(r))


class _Factorize(torch.autograd.Function):
    """Old releases have no derivative of qr, or none for a wide matrix."""

    @staticmethod
    def forward(ctx: Any, a: Tensor, complete: bool) -> Any:
        q, r = _factorize(a, complete)
        ctx.complete = complete
        ctx.save_for_backward(a, q, r)
        return q, r

    @staticmethod
    def backward(ctx: Any, grad_q: Tensor, grad_r: Tensor) -> Any:  # type: ignore[override]
        if ctx.complete:
            raise RuntimeError("The QR decomposition is not differentiable when mode='complete' and nrows > ncols.")
        a, q, r = ctx.saved_tensors
        rows = a.size(-2)
        if rows >= a.size(-1):
            return _gradient_if_not_wide(q, r, grad_q, grad_r), None
        # A wide matrix is a square one, which fixes Q, beside columns that only add to R.
        grad_rest = grad_r[..., rows:]
        grad_q = grad_q + a[..., rows:] @ transposed(grad_rest)
        square = _gradient_if_not_wide(q, r[..., :rows], grad_q, grad_r[..., :rows])
        return torch.cat([square, q @ grad_rest], -1), None
