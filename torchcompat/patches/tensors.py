"""Tensor functions, aliases and keywords that only later releases have."""

import math
import sys
from functools import partial
from typing import Any, Dict, Iterator, List

from ..engine import Change, Releases, Supply, Wrap, find, patch
from ._spellings import spellings, writes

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

# By the module under `fallbacks` that defines them. Each is also a method, unless it is listed below.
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


def _missing(name: str, function: bool = True, method: bool = True) -> List[str]:
    torch = sys.modules["torch"]
    paths = ["torch." + name] if function and name not in vars(torch) else []
    return paths + (["torch.Tensor." + name] if method and not hasattr(torch.Tensor, name) else [])


@patch(
    "div-rounding",
    group="tensors",
    errors=["got an unexpected keyword argument 'rounding_mode'", "rounding_mode=str", "rounding_mode=NoneType"],
    fix="div takes rounding_mode",
    releases=Releases(before="1.9"),  # 1.8 refuses only None.
)
def div_rounding() -> Iterator[Change]:
    from .fallbacks.division import with_rounding_mode

    for path in spellings("div", "divide"):
        if not path.endswith("__"):
            yield Wrap(path, handler=partial(with_rounding_mode, writes(path)))


@patch(
    "numpy-aliases",
    group="tensors",
    errors=["module 'torch' has no attribute 'clip'", "module 'torch' has no attribute 'concatenate'"],
    fix="clip, concat, multiply, greater, pi and the other NumPy names for what this torch already has",
    releases=Releases(before="1.13"),
    probed=True,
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
    releases=Releases(before="1.13"),
    probed=True,
)
def tensor_functions() -> Iterator[Change]:
    from importlib import import_module

    never_methods, also_in_place = _NEVER_METHODS.split(), _ALSO_IN_PLACE.split()
    for module, names in _FUNCTIONS.items():
        for name in names.split():
            paths = _missing(name, method=name not in never_methods)
            in_place = _missing(name + "_", function=False) if name in also_in_place else []
            if paths or in_place:
                fallbacks = import_module(".fallbacks." + module, __package__)
                function = getattr(fallbacks, _SAME_AS.get(name, name))
                if paths:
                    yield Supply(*paths, value=function)
                if in_place:
                    yield Supply(*in_place, value=fallbacks.in_place(function))
    yield from _methods_and_properties()


def _methods_and_properties() -> Iterator[Change]:
    if not any(_missing(name, function=False) for name in ("mT", "isfinite")):  # The last of each kind to come.
        return
    from .fallbacks.shapes import matrices_transposed, transposed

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
