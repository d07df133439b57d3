"""From a figure to a logged image."""

import sys
from typing import Any

from torchcompat.engine import DECLINED, Args, Function, Kwargs, argument


def tostring_rgb(self: Any) -> bytes:
    """The pixels as RGB bytes. The figure must have been drawn."""
    return sys.modules["numpy"].asarray(self.buffer_rgba())[..., :3].tobytes()


def drop_warn(original: Function, args: Args, kwargs: Kwargs) -> Any:
    if "warn" not in kwargs:
        return DECLINED
    return original(*args, **{name: value for name, value in kwargs.items() if name != "warn"})


def lower_origin(original: Function, args: Args, kwargs: Kwargs) -> Any:
    """Before 3.3, whatever was not "upper" meant "lower"."""
    origin = kwargs.get("origin")
    return (
        original(*args, **dict(kwargs, origin="lower")) if isinstance(origin, str) and origin == "bottom" else DECLINED
    )


def name_layout(original: Function, args: Args, kwargs: Kwargs) -> Any:
    shape = tuple(getattr(argument(args, kwargs, 2, "img_tensor"), "shape", ()))
    if len(args) > 5 or "dataformats" in kwargs:
        return DECLINED
    if len(shape) == 2:
        return original(*args, dataformats="HW", **kwargs)
    # Up to four rows could be channels, and are logged as such without an error.
    if len(shape) == 3 and shape[0] > 4 and shape[2] in (1, 3, 4):
        return original(*args, dataformats="HWC", **kwargs)
    return DECLINED
