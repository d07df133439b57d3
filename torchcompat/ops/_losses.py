"""Losses that always widen."""

import torch
import torch.nn.functional as F

from torchcompat.engine.tensors.dtypes import at_least_float, floating, widened

from ._arguments import check_real


def l1_loss(input: torch.Tensor, target: torch.Tensor, reduction: str = "mean") -> torch.Tensor:
    """`torch.nn.functional.l1_loss` for any two real dtypes.

    It computes in at least float32. The result is half only if both arguments are.
    """
    check_real("l1_loss", "input", input)
    check_real("l1_loss", "target", target)
    dtype = floating([widened([input.dtype, target.dtype])])
    compute = at_least_float(dtype)
    return F.l1_loss(input.to(compute), target.to(compute), reduction=reduction).to(dtype)
