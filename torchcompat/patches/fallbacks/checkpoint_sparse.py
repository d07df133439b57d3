"""A loaded sparse tensor whose indices are out of range would corrupt memory later."""

from pickle import UnpicklingError
from typing import Any

import torch


def check_indices(tensor: Any) -> None:
    if tensor.device.type == "meta":
        return
    if tensor.is_sparse:
        indices, limits = tensor._indices().cpu(), tensor.shape
        if indices.numel() and any(row.min() < 0 or row.max() >= n for row, n in zip(indices, limits)):
            raise UnpicklingError("the checkpoint has a sparse tensor with an index out of range")
    elif hasattr(torch, "_validate_sparse_compressed_tensor_args"):
        by_row = str(tensor.layout).endswith("r")
        starts = tensor.crow_indices() if by_row else tensor.ccol_indices()
        places = tensor.col_indices() if by_row else tensor.row_indices()
        torch._validate_sparse_compressed_tensor_args(starts, places, tensor.values(), tensor.shape, tensor.layout)
