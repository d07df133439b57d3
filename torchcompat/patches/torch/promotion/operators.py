"""Type promotion for the calls that this torch refuses.

Old releases take some mixes, by rank, device and operand order, and those keep their result.
So the first call with each mix is tried on small tensors.
"""

from typing import Any

import torch
from torch import Tensor

from torchcompat.engine.api import DECLINED, Args, Function, Kwargs, Releases, argument, running, with_argument
from torchcompat.engine.tensors.dtypes import FLOATS, HALVES
from torchcompat.patches.torch.dtype_support import describe, is_trying, supports
from torchcompat.patches.torch.masks.byte_masks import admit_beside_a_comparison
from torchcompat.patches.torch.masks.values import BOOL, BYTE
from torchcompat.patches.torch.operands import as_tensors, is_integral, is_operand, result_dtype
from torchcompat.patches.torch.outputs import can_hold, cast_floats, write_out

_SKIPS_EMPTY = running(Releases(before="1.3"))  # There `where` looks at no dtype of an empty tensor.


def _is_refused(function: Function, *operands: Any) -> bool:
    # A trial asks what bare torch does, be it ours or that of a loss, which widens further than we do.
    return not (is_trying() or supports(describe(function, operands, {})))


def _compute_dtype(dtype: torch.dtype, *operands: Any) -> torch.dtype:
    """These releases have few kernels for half on the CPU."""
    on_cpu = all(value.device.type == "cpu" for value in operands if isinstance(value, Tensor))
    return torch.float32 if on_cpu and dtype in HALVES else dtype


def promote_if_refused(name: str, in_place: bool, function: Function, args: Args, kwargs: Kwargs) -> Any:
    """Answer the operation `name` on two tensors of different dtypes."""
    if len(args) == 2:
        first, second = args
    elif len(args) < 2 and _second_name(name) in kwargs:
        first, second = argument(args, kwargs, 0, "input"), kwargs[_second_name(name)]
    else:
        return DECLINED
    if not isinstance(second, Tensor) or not isinstance(first, Tensor) or first.dtype is second.dtype:
        return DECLINED
    if not (is_operand(first) and is_operand(second)):
        return DECLINED
    if name == "div" and is_integral(first) and is_integral(second):
        return DECLINED  # Releases that took this disagree on its meaning.
    dtype, out = result_dtype(first, second), kwargs.get("out")
    compares = name in ("eq", "ne", "lt", "le", "gt", "ge")
    if not compares and not _can_store(first if in_place else out, dtype):
        return DECLINED
    if not _is_refused(function, first, second):
        return DECLINED
    if {first.dtype, second.dtype} == {BOOL, BYTE} and running(Releases(since="1.2")):
        admit_beside_a_comparison(first if first.dtype is BYTE else second)
    compute = _compute_dtype(dtype, first, second)
    wide_first, wide_second = as_tensors(first, second, dtype=compute)
    args, kwargs = with_argument(args, kwargs, 0, "input", wide_first)
    args, kwargs = with_argument(args, kwargs, 1, _second_name(name), wide_second)
    result = function(*args, **{key: value for key, value in kwargs.items() if key != "out" or value is None})
    if in_place:
        return first if wide_first.dtype is first.dtype else first.copy_(result)
    return write_out(result if compute is dtype else cast_floats(result, dtype), out)


def _second_name(operation: str) -> str:
    return "exponent" if operation == "pow" else "other"


def _can_store(target: Any, dtype: torch.dtype) -> bool:
    """Nor does a bool tensor take any other dtype."""
    is_bool = isinstance(target, Tensor) and str(target.dtype) == "torch.bool"
    return can_hold(target, dtype) and (not is_bool or target.dtype is dtype)


def choose_if_refused(method: bool, where: Function, args: Args, kwargs: Kwargs) -> Any:
    """Answer `where` with a number or two dtypes. The method takes its first choice before the condition."""
    names = ["self", "condition", "other"] if method else ["condition", "input", "other"]
    if len(args) > 3 or set(kwargs) != set(names[len(args) :]):
        return DECLINED
    values = list(args) + [kwargs[name] for name in names[len(args) :]]
    condition, first, second = values[int(method)], values[int(not method)], values[2]
    if isinstance(first, Tensor) and isinstance(second, Tensor) and first.dtype is second.dtype:
        return DECLINED
    if not (isinstance(condition, Tensor) and is_operand(first) and is_operand(second)):
        return DECLINED
    if _SKIPS_EMPTY and any(isinstance(value, Tensor) and not value.numel() for value in values):
        return DECLINED
    if condition.dtype in FLOATS or not _is_refused(where, *values):
        return DECLINED
    dtype = result_dtype(first, second)
    first, second = as_tensors(first, second, dtype=_compute_dtype(dtype, condition), device=condition.device)
    return (where(first, condition, second) if method else where(condition, first, second)).to(dtype)
