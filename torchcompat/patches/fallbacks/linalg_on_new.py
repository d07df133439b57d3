"""Removed linear algebra functions, on top of `torch.linalg`."""

from typing import Optional, Tuple

import torch
from torch import Tensor


def qr(input: Tensor, some: bool = True, out: Optional[Tuple[Tensor, Tensor]] = None) -> Tuple[Tensor, Tensor]:
    """The QR decomposition `(Q, R)`: reduced if `some`, else complete."""
    mode = "reduced" if some else "complete"
    if out is not None:
        return _qr_into(input, mode, out)
    return torch.linalg.qr(input, mode)  # type: ignore[no-any-return]


def _qr_into(input: Tensor, mode: str, out: Tuple[Tensor, Tensor]) -> Tuple[Tensor, Tensor]:
    return torch.linalg.qr(input, mode, out=out)  # type: ignore[no-any-return]


# TorchScript spells `out` another way, and must skip this for `qr` to compile.
getattr(torch.jit, "unused", id)(_qr_into)


def qr_method(self: Tensor, some: bool = True) -> Tuple[Tensor, Tensor]:
    """See `torch.qr`."""
    return qr(self, some)
