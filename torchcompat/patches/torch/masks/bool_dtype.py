"""Conversions to `torch.bool` on 1.0, where that name is uint8, and would make 0.5 and 256 false.

No second dtype can be made, so only the line that converts can tell which of the two it means.
"""

import dis
from functools import lru_cache
from types import CodeType
from typing import Any, FrozenSet, List

import torch
from torch import Tensor

from torchcompat.engine import ledger
from torchcompat.engine.api import DECLINED, Args, Function, Kwargs, argument, with_argument
from torchcompat.engine.callers import caller, package_of

from .values import BYTE, truth

#: Where each function takes the values that it converts.
CONVERTERS = {
    "torch.Tensor.to": (0, "self"),
    "torch.Tensor.type": (0, "self"),
    "torch.Tensor.type_as": (0, "self"),
    "torch.tensor": (0, "data"),
    "torch.as_tensor": (0, "data"),
    "torch.Tensor.new_tensor": (1, "data"),
    "torch.full": (1, "fill_value"),
    "torch.full_like": (1, "fill_value"),
    "torch.Tensor.new_full": (2, "fill_value"),
}


@lru_cache(maxsize=1024)
def _dtypes_named(code: CodeType, offset: int) -> FrozenSet[str]:
    """Which of `.bool` and `.uint8` the line has read, and not called, before the instruction at `offset`."""
    names: List[str] = []
    instructions = list(dis.get_instructions(code))
    for instruction, following in zip(instructions, instructions[1:]):
        if instruction.offset >= offset:
            break
        names = [] if instruction.starts_line else names
        is_called = following.opname == "CALL_FUNCTION" and following.arg == 0
        if instruction.opname == "LOAD_ATTR" and not is_called:
            names.append(instruction.argval)
    return frozenset(names) & {"bool", "uint8"}


def convert(position: int, keyword: str, function: Function, args: Args, kwargs: Kwargs) -> Any:
    # A tensor after the source stands for its dtype, as in `x.to(mask)`.
    targets = (*args[position + 1 :], kwargs.get("dtype"), kwargs.get("other"))
    is_byte = any((each.dtype if isinstance(each, Tensor) else each) is BYTE for each in targets)
    frame = caller() if is_byte else None
    if frame is None or package_of(frame) in ("torch", "torchcompat"):
        return DECLINED
    named = _dtypes_named(frame.f_code, frame.f_lasti)
    if named == {"uint8"} or not ("bool" in named or "torch.bool" in ledger.used):
        return DECLINED
    source = argument(args, kwargs, position, keyword)
    values = source.detach().double() if isinstance(source, Tensor) else torch.tensor(source, dtype=torch.float64)
    if not ((values != 0) & (values != 1)).any():
        return DECLINED
    if named != {"bool"}:
        raise RuntimeError(
            "On torch 1.0, torch.bool is uint8, and this line does not show which it means. "
            "Write x != 0 for bool, or x.byte() for uint8."
        )
    args, kwargs = with_argument(args, kwargs, position, keyword, truth(values))
    return function(*args, **kwargs)
