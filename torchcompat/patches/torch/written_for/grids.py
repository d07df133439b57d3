"""Sampling grids with `align_corners=False`, from functions that always align the corners."""

from typing import Sequence

import torch.nn.functional as F
from torch import Tensor

from torchcompat.engine.api import Function


def affine_grid(aligned: Function, theta: Tensor, size: Sequence[int]) -> Tensor:
    # The outermost points move inwards by half a pixel. The last column is the translation.
    shrink = [(length - 1) / length for length in reversed(size[2:])] + [1.0]
    return aligned(theta * theta.new_tensor(shrink), size)


def grid_sample(
    aligned: Function, input: Tensor, grid: Tensor, mode: str = "bilinear", padding_mode: str = "zeros"
) -> Tensor:
    if padding_mode == "reflection":  # About the image's edges, which lie at -1 and 1.
        grid, padding_mode = 1 - ((grid + 1) % 4 - 2).abs(), "border"
    lengths = list(reversed(input.shape[2:]))
    # A rim of one pixel gives even an axis of length 1 two corners. Two keep `nearest` rounding to the same side.
    padded = F.pad(input, [2, 2] * len(lengths), "replicate" if padding_mode == "border" else "constant")
    return aligned(padded, grid * grid.new_tensor([n / (n + 3) for n in lengths]), mode, padding_mode)
