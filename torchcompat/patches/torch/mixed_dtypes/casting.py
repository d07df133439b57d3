"""Computing one call in the dtype in which its tensors meet."""

from functools import lru_cache, partial
from typing import Any, List, NamedTuple, Optional, Set

import torch
from torch import Tensor

from torchcompat.engine.api import DECLINED, Args, Function, Kwargs, Patch, Releases, argument, running, with_argument
from torchcompat.engine.tensors.dtypes import FLOATS, HALVES
from torchcompat.engine.tensors.modes import is_symbolic, is_tracing
from torchcompat.patches.torch.dtype_support import Casts, Effects, is_trying, refuses, sizes_of, succeeds, tensors_in
from torchcompat.patches.torch.outputs import cast_floats
from torchcompat.patches.torch.widening import TO_FLOAT, cast_all

_IN_FLOAT: Casts = {**TO_FLOAT, torch.float64: torch.float32}
_IN_DOUBLE: Casts = dict.fromkeys(FLOATS - {torch.float64}, torch.float64)
_MAY_FORGET_TO_TRANSPOSE = running(Releases(since="1.9", before="2.0"))
_MAY_MISREAD_A_BIAS = running(Releases(before="2.1"))


class Op(NamedTuple):
    name: str
    effects: Effects
    #: Whether every tensor after the first is a weight. Otherwise only a parameter is.
    is_layer: bool = False
    is_in_place: bool = False


def compute_in_one_dtype(patch: Patch, op: Op, function: Function, args: Args, kwargs: Kwargs) -> Any:
    values = (*args, *kwargs.values())
    tensors = tensors_in(values)
    dtypes = {each.dtype for each in tensors if each.dtype in _IN_FLOAT or each.dtype is torch.float32}
    if kwargs.get("dtype") in HALVES:
        dtypes.add(kwargs["dtype"])
    if _always_works(dtypes, tensors) or is_trying():
        return DECLINED
    if kwargs.get("out") is not None or kwargs.get("requires_grad"):  # A cast would give another tensor.
        return DECLINED
    casts = _IN_DOUBLE if torch.float64 in dtypes and _keeps_double(op, tensors) else _IN_FLOAT
    sizes = None if is_tracing() else _deciding_sizes(op, dtypes, tensors)
    is_refused = _goes_wrong(op, dtypes, tensors) or refuses(function, args, kwargs, casts, op.effects, sizes)
    if not is_refused or any(map(is_symbolic, values)):
        return DECLINED

    cast_args, cast_kwargs = cast_all(args, casts), cast_all(kwargs, casts)
    result = function(*cast_args, **cast_kwargs)
    patch.fire(_note(op, tensors, dtypes, casts))
    if op.is_in_place:
        return args[0] if result is args[0] else args[0].copy_(result)
    _keep_running_statistics(op, {**dict(enumerate(args)), **kwargs}, {**dict(enumerate(cast_args)), **cast_kwargs})
    wanted: Any = kwargs.get("dtype") or (next(iter(dtypes)) if len(dtypes) == 1 else None)
    return cast_floats(result, wanted) if wanted in HALVES else result


def _always_works(dtypes: Set[torch.dtype], tensors: List[Tensor]) -> bool:
    if len(dtypes) != 1:
        return not dtypes
    if torch.float16 in dtypes:  # CUDA has had these kernels from the start.
        return bool(tensors) and tensors[0].is_cuda
    return torch.float32 in dtypes or torch.float64 in dtypes


def _deciding_sizes(op: Op, dtypes: Set[torch.dtype], tensors: List[Tensor]) -> Any:
    """These ops pick a kernel by size, and their kernels take different dtypes."""
    if op.name == "einsum":  # Over a length of one it multiplies, which promotes.
        return tuple(size == 1 for each in tensors for size in sizes_of(each))
    if op.name == "cdist":  # Above 25 rows it is a matrix product.
        return any(rows and rows > 25 for each in tensors for rows in sizes_of(each)[-2:-1])
    if len(dtypes) > 1 and len(_dtypes_beside_the_bias(op, tensors)) == 1:
        return tuple(map(sizes_of, tensors))  # Only the bias differs. Some back ends cast it, and many sizes pick one.
    return None


def _dtypes_beside_the_bias(op: Op, tensors: List[Tensor]) -> Set[torch.dtype]:
    """Those of a convolution's input and weight. Any other op has none."""
    return {each.dtype for each in tensors if each.dim() > 1} if op.name.startswith("conv") else set()


def _goes_wrong(op: Op, dtypes: Set[torch.dtype], tensors: List[Tensor]) -> bool:
    """Old releases raise nothing for two convolutions on the CPU, and give wrong numbers.

    A small one in float32 reads past the end of a half bias. With oneDNN's bfloat16, a transposed one is a plain one.
    """
    if _MAY_MISREAD_A_BIAS and dtypes == {torch.float16, torch.float32}:
        return _dtypes_beside_the_bias(op, tensors) == {torch.float32}
    is_transposed = op.name.startswith("conv_transpose") and tensors[0].device.type == "cpu"
    return is_transposed and _MAY_FORGET_TO_TRANSPOSE and dtypes == {torch.bfloat16} and _forgets_to_transpose()


@lru_cache(maxsize=None)
def _forgets_to_transpose() -> bool:
    """It depends on the processor."""
    lengths: List[int] = []
    ones = partial(torch.ones, (2, 2, 2), dtype=torch.bfloat16)
    return succeeds(lambda: lengths.append(torch.conv_transpose1d(ones(), ones()).size(2))) and lengths != [3]


def _weights(op: Op, tensors: List[Tensor]) -> List[Tensor]:
    if op.is_layer:
        return tensors[1:]
    return [each for each in tensors if isinstance(each if each._base is None else each._base, torch.nn.Parameter)]


def _keeps_double(op: Op, tensors: List[Tensor]) -> bool:
    """A float64 input is an accident of NumPy's. Float64 weights are meant, and what is written to must not lose."""
    return any(each.dtype is torch.float64 for each in _weights(op, tensors) + tensors[: op.is_in_place])


def _keep_running_statistics(op: Op, given: Any, cast: Any) -> None:
    """The norm has updated our copies. Like torch, leave the version alone: an earlier call may have saved these."""
    if op.effects.writes and (given.get(5) or given.get("training") or given.get("use_input_stats")):
        for place in op.effects.writes:
            if given.get(place) is not cast.get(place):
                given[place].data.copy_(cast[place])


def _note(op: Op, tensors: List[Tensor], dtypes: Set[torch.dtype], casts: Casts) -> str:
    """What `run --report` says of this line."""
    wide = "double" if casts is _IN_DOUBLE else "float"
    given = " and ".join(sorted(str(dtype).partition(".")[2] for dtype in dtypes))
    if any(each.dtype in casts for each in _weights(op, tensors)):
        return "{} got {}, and its weights are cast on every call: call .{}() on that layer".format(
            op.name, given, wide
        )
    if len(dtypes) == 1:
        return "{} has no kernel for {} here: pass .float(), and cast the result back".format(op.name, given)
    return "{} got {}: pass the input as .{}()".format(op.name, given, wide)


def skip_dtype_check(check_input: Function, args: Args, kwargs: Kwargs) -> Any:
    """An RNN compares dtypes in Python, before its kernel can see them."""
    weight: Optional[Tensor] = getattr(args[0], "weight_ih_l0", None)
    input = argument(args, kwargs, 1, "input")
    if not (isinstance(input, Tensor) and isinstance(weight, Tensor)):
        return DECLINED
    if input.dtype is weight.dtype or not {input.dtype, weight.dtype} <= FLOATS:
        return DECLINED
    args, kwargs = with_argument(args, kwargs, 1, "input", weight.new_empty(()).expand(input.shape))
    return check_input(*args, **kwargs)


def keep_half_padded(fits_nesting: Function, args: Args, kwargs: Kwargs) -> Any:
    """A transformer's encoder asks this before it makes a nested tensor, which these releases cannot cast."""
    return False if args and args[0].dtype is torch.float16 and args[0].device.type == "cpu" else DECLINED
