"""Resizing as it was up to 0.16, where `antialias` was None: off for a tensor, and on for a PIL image."""

import sys
from functools import partial
from typing import Any, Iterator, Sequence
from weakref import WeakSet

from torchcompat.engine.api import DECLINED, Args, Change, Function, Kwargs, Patch, Wrap, parameters_of
from torchcompat.engine.callers import called_by_user, caller

#: Pillow's numbers, which torchvision takes too.
_MODES = {2: "bilinear", 3: "bicubic"}
#: The transforms that were made without `antialias`.
_transforms: "WeakSet[Any]" = WeakSet()


def without_antialiasing(patch: Patch) -> Iterator[Change]:
    for name in ("resize", "resized_crop"):
        yield Wrap("torchvision.transforms.functional." + name, handler=partial(_resize, patch), counted=False)
    for name in ("Resize", "RandomResizedCrop"):
        yield Wrap("torchvision.transforms.{}.__init__".format(name), handler=_construct, counted=False)


def _resize(patch: Patch, original: Function, args: Args, kwargs: Kwargs) -> Any:
    call = dict(zip(parameters_of(original), args), **kwargs)
    if not isinstance(call.get("img"), sys.modules["torch"].Tensor):
        return DECLINED
    if "antialias" not in call and called_by_user():
        kwargs = dict(kwargs, antialias=None)
    elif call.get("antialias", True) is not None or not _is_called_by_one_of_the_transforms():
        return DECLINED
    result = original(*args, **kwargs)
    source = (call["height"], call["width"]) if "height" in call else call["img"].shape[-2:]
    if _antialiasing_shows(source, result.shape[-2:], call.get("interpolation", 2)):
        patch.fire()
    return result


def _is_called_by_one_of_the_transforms() -> bool:
    """They hold their default already, and only here does it show whether that matters."""
    frame = caller()
    return frame is not None and frame.f_code.co_name == "forward" and frame.f_locals.get("self") in _transforms


def _construct(original: Function, args: Args, kwargs: Kwargs) -> Any:
    if "antialias" in dict(zip(parameters_of(original), args), **kwargs) or not called_by_user():
        return DECLINED
    original(*args, antialias=None, **kwargs)
    _transforms.add(args[0])
    return None


def _antialiasing_shows(source: Sequence[int], size: Sequence[int], interpolation: Any) -> bool:
    """A bilinear filter widens only to shrink. The antialiased bicubic one is another curve at any scale."""
    mode = _MODES.get(interpolation) or getattr(interpolation, "value", None)
    if mode == "bicubic":
        return list(source) != list(size)
    return mode == "bilinear" and any(new < old for old, new in zip(source, size))
