"""Tensor functions, aliases and keywords that only later releases have."""

import math
import sys
from functools import partial
from typing import Any, Dict, Iterator, List

from torchcompat.engine import Change, Releases, Supply, Wrap, find, patch
from torchcompat.patches.torch.spellings import spellings, writes
from torchcompat.source.patterns import Call, Name

_ALIASES = {
    "absolute": "abs",
    "arccos": "acos",
    "arcsin": "asin",
    "arctan": "atan",
    "arctan2": "atan2",
    "clip": "clamp",
    "concat": "cat",
    "concatenate": "cat",
    "divide": "div",
    "fix": "trunc",
    "greater": "gt",
    "greater_equal": "ge",
    "less": "lt",
    "less_equal": "le",
    "multiply": "mul",
    "negative": "neg",
    "not_equal": "ne",
    "subtract": "sub",
    "swapdims": "transpose",
}

# By the module that defines them. Each is also a method, unless it is listed below.
_FUNCTIONS = {
    "elementwise": "deg2rad exp2 floor_divide fmax fmin isneginf isposinf logaddexp logical_and logical_not logical_or "
    "logical_xor logit maximum minimum nan_to_num rad2deg sinc square true_divide",
    "reductions": "amax amin count_nonzero nanmean nansum std_mean var_mean",
    "searching": "argwhere bucketize isin repeat_interleave searchsorted take_along_dim",
    "shapes": "atleast_1d atleast_2d atleast_3d broadcast_to column_stack diff dstack fliplr flipud hstack moveaxis "
    "movedim outer permute ravel row_stack swapaxes tensor_split tile unflatten vstack",
}
_NEVER_METHODS = (
    "atleast_1d atleast_2d atleast_3d bucketize column_stack dstack hstack isin row_stack searchsorted std_mean "
    "var_mean vstack"
)
_ALSO_IN_PLACE = (
    "deg2rad exp2 floor_divide logical_and logical_not logical_or logical_xor logit nan_to_num rad2deg sinc square "
    "true_divide"
)
_SAME_AS = {"moveaxis": "movedim", "row_stack": "vstack"}

# The first release that has each, for `check`. The aliases that are not listed came with 1.7.
_ALIASES_SINCE = {"absolute": "1.6", "swapdims": "1.8", "concat": "1.10", "arctan2": "1.11", "concatenate": "1.13"}
_FUNCTIONS_SINCE = {
    "1.1": "torch.{,Tensor.}repeat_interleave",
    "1.2": "torch.{std_mean var_mean} torch.Tensor.{T ndim}",
    "1.3": "torch.{,Tensor.}{logical_not logical_xor} torch.Tensor.unflatten",
    "1.5": "torch.{,Tensor.}{floor_divide logical_and logical_or square true_divide}",
    "1.6": "torch.{,Tensor.}{deg2rad rad2deg fliplr flipud logaddexp} torch.{bucketize searchsorted} "
    "torch.Tensor.{isfinite isinf isnan}",
    "1.7": "torch.{,Tensor.}{amax amin count_nonzero exp2 isneginf isposinf logit maximum minimum movedim nansum} "
    "torch.{,Tensor.}outer torch.{atleast_1d atleast_2d atleast_3d dstack hstack vstack}",
    "1.8": "torch.{,Tensor.}{broadcast_to diff fmax fmin moveaxis nan_to_num ravel sinc swapaxes tensor_split tile} "
    "torch.{column_stack row_stack}",
    "1.9": "torch.{,Tensor.}take_along_dim torch.permute",
    "1.10": "torch.{,Tensor.}nanmean torch.isin",
    "1.11": "torch.{,Tensor.}argwhere torch.Tensor.mT",
    "1.13": "torch.unflatten",
}


def _missing(name: str, function: bool = True, method: bool = True) -> List[str]:
    torch = sys.modules["torch"]
    paths = ["torch." + name] if function and name not in vars(torch) else []
    return paths + (["torch.Tensor." + name] if method and not hasattr(torch.Tensor, name) else [])


@patch(
    "div-rounding",
    group="tensors",
    errors=["got an unexpected keyword argument 'rounding_mode'", "rounding_mode=str", "rounding_mode=NoneType"],
    fix="div takes rounding_mode",
    edit="write torch.floor(a / b) or torch.trunc(a / b), on floats",
    releases=Releases(before="1.9"),  # 1.8 refuses only None.
    patterns=[Call("{torch. .}{div div_ divide divide_}", keywords="rounding_mode", before="1.8")],
)
def div_rounding() -> Iterator[Change]:
    from .division import with_rounding_mode

    for path in spellings("div", "divide"):
        if not path.endswith("__"):
            yield Wrap(path, handler=partial(with_rounding_mode, writes(path)))


@patch(
    "numpy-aliases",
    group="tensors",
    errors=["module 'torch' has no attribute 'clip'", "module 'torch' has no attribute 'concatenate'"],
    fix="clip, concat, multiply, greater, pi and the other NumPy names for what this torch already has",
    edit="use torch's older name, such as clamp for clip and cat for concat, and math.pi for torch.pi",
    releases=Releases(before="1.13"),
    probed=True,
    patterns=[
        *(
            Name("torch.{,Tensor.}" + alias, before=_ALIASES_SINCE.get(alias, "1.7"), edit="use " + name)
            for alias, name in _ALIASES.items()
        ),
        Name("torch.{e inf nan pi}", before="1.10", edit="take the constant from math"),
    ],
)
def numpy_aliases() -> Iterator[Change]:
    for alias, name in _ALIASES.items():
        for suffix in ("", "_"):
            for path in _missing(alias + suffix, function=alias + suffix != "absolute_"):  # Only ever a method.
                target = find(path[: -len(alias + suffix)] + name + suffix)
                if target is not None:
                    yield Supply(path, value=target, native=True)
    for name in ("e", "inf", "nan", "pi"):
        for path in _missing(name, method=False):
            yield Supply(path, value=getattr(math, name))


@patch(
    "tensor-functions",
    group="tensors",
    errors=[
        "module 'torch' has no attribute 'maximum'",
        "module 'torch' has no attribute 'bucketize'",
        "module 'torch' has no attribute 'unflatten'",
        "'Tensor' object has no attribute 'ndim'",
    ],
    fix="maximum, square, bucketize, amax, tile, nan_to_num, hstack, `.T` and other small functions",
    edit="write it with older functions, such as torch.max(a, b) for maximum and x * x for square",
    releases=Releases(before="1.13"),
    probed=True,
    patterns=[Name(paths, before=since) for since, paths in _FUNCTIONS_SINCE.items()],
)
def tensor_functions() -> Iterator[Change]:
    from importlib import import_module

    never_methods, also_in_place = _NEVER_METHODS.split(), _ALSO_IN_PLACE.split()
    for module, names in _FUNCTIONS.items():
        for name in names.split():
            paths = _missing(name, method=name not in never_methods)
            in_place = _missing(name + "_", function=False) if name in also_in_place else []
            if paths or in_place:
                fallbacks = import_module("." + module, __package__)
                function = getattr(fallbacks, _SAME_AS.get(name, name))
                if paths:
                    yield Supply(*paths, value=function)
                if in_place:
                    yield Supply(*in_place, value=fallbacks.in_place(function))
    yield from _methods_and_properties()


def _methods_and_properties() -> Iterator[Change]:
    if not any(_missing(name, function=False) for name in ("mT", "isfinite")):  # The last of each kind to come.
        return
    from .shapes import matrices_transposed, transposed

    torch = sys.modules["torch"]
    values: Dict[str, Any] = {
        "T": property(transposed),
        "mT": property(matrices_transposed),
        "ndim": property(torch.Tensor.dim),
        "isfinite": lambda self: torch.isfinite(self),
        "isinf": lambda self: torch.isinf(self),
        "isnan": lambda self: torch.isnan(self),
    }
    for name, value in values.items():
        for path in _missing(name, function=False):
            yield Supply(path, value=value)
