"""Refusing arguments that an op cannot take."""

from typing import Any, Sequence

import torch

from torchcompat.engine.tensors.dtypes import REALS

_REALS_IN_ORDER = tuple(REALS)  # Early torch.compile cannot look into a set.


def check_real(function: str, name: str, value: Any) -> None:
    if not isinstance(value, torch.Tensor):
        raise TypeError("{}(): {} must be a tensor, not {}".format(function, name, type(value).__name__))
    check_real_dtype(function, name, value.dtype)


def check_real_dtype(function: str, name: str, dtype: torch.dtype) -> None:
    if dtype not in _REALS_IN_ORDER:
        raise TypeError("{}(): {} must hold integers or floats, not {}".format(function, name, dtype))


def check_per_channel(function: str, name: str, shape: Sequence[int], x: Sequence[int]) -> None:
    sizes = [size for size in shape if size != 1]
    along_channels = len(shape) == 1 or tuple(shape[-2:]) == (x[1], 1) or (len(shape) > 1 and shape[1] == x[1])
    if sizes and not (sizes == [x[1]] and along_channels):
        raise ValueError(
            "{0}(): {1} of shape {2} must hold one value, or one for each of the {3} channels of x {4}, "
            "as ({3},) or (1, {3}, 1)".format(function, name, tuple(shape), x[1], tuple(x))
        )
