"""The operators of tensors, and those functions of `torch` that are methods too."""

from typing import List

import torch

from torchcompat.source.paths import expand

from . import torch_overrides

MODULE = torch.Tensor


def _methods(operators: str, functions: List[str]) -> List[str]:
    return [name for name in [*expand(operators), *functions] if hasattr(MODULE, name)]


FP16_FUNCS = _methods("__matmul__", torch_overrides.FP16_FUNCS)
FP32_FUNCS = _methods("__{,i,r}pow__ cpu", torch_overrides.FP32_FUNCS)
CASTS = _methods("__{,i,r}{add sub mul div truediv}__ __{eq ne ge gt le lt}__", torch_overrides.CASTS)
SEQUENCE_CASTS: List[str] = []
