"""Packing tensors of several dtypes into one buffer."""

from typing import Iterable

import torch

from torchcompat.engine.tensors.dtypes import is_unjoinable, widened

from ._arguments import check_real


def flatten_dense_tensors(tensors: Iterable[torch.Tensor]) -> torch.Tensor:
    """A new 1-D tensor with every element of `tensors`, in a dtype that holds them all."""
    tensors = list(tensors)
    if not tensors:
        raise ValueError("flatten_dense_tensors(): expected at least one tensor")
    for index, tensor in enumerate(tensors):
        check_real("flatten_dense_tensors", "tensors[{}]".format(index), tensor)
    return flatten_as(tensors, widened(tensor.dtype for tensor in tensors))


def flatten_as(tensors: Iterable[torch.Tensor], dtype: torch.dtype) -> torch.Tensor:
    parts = [t.to(torch.float32 if is_unjoinable(dtype, t.device) else dtype).reshape(-1) for t in tensors]
    return torch.cat(parts).to(dtype)
