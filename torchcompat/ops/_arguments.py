"""Refusing what is not a tensor of real numbers."""

from typing import Any

import torch

from torchcompat.engine.dtypes import REALS

_REALS_IN_ORDER = tuple(REALS)  # Early torch.compile cannot look into a set.


def check_real(function: str, name: str, value: Any) -> None:
    if not isinstance(value, torch.Tensor):
        raise TypeError("{}(): {} must be a tensor, not {}".format(function, name, type(value).__name__))
    check_real_dtype(function, name, value.dtype)


def check_real_dtype(function: str, name: str, dtype: torch.dtype) -> None:
    if dtype not in _REALS_IN_ORDER:
        raise TypeError("{}(): {} must hold integers or floats, not {}".format(function, name, dtype))
