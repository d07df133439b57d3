"""Quick looks at a call, as in `patches.torch.fast_paths`: a float32 model must not notice this group."""

from typing import Any

import torch

from torchcompat.engine.api import Function
from torchcompat.patches.torch.fast_paths import dtype_at
from torchcompat.patches.torch.widening import TO_FLOAT

half_first = dtype_at(0, *TO_FLOAT)


def any_but_float(original: Function, handle: Function, float32: Any = torch.float32) -> Function:
    """For a layer, whose tensors are among its first five arguments."""

    def fast_call(*args: Any, **kwargs: Any) -> Any:
        function = original
        try:
            for each in (*args, *kwargs.values()) if kwargs else args[:5]:
                if getattr(each, "dtype", float32) is not float32:
                    function = handle
        except Exception:
            function = handle
        return function(*args, **kwargs)

    return fast_call


def half_asked_for(original: Function, handle: Function) -> Function:
    def fast_call(*args: Any, **kwargs: Any) -> Any:
        return (handle if kwargs.get("dtype") in TO_FLOAT else original)(*args, **kwargs)

    return fast_call


def complex_number(original: Function, handle: Function) -> Function:
    def fast_call(*args: Any, **kwargs: Any) -> Any:
        is_wanted = len(args) != 2 or isinstance(args[1], complex) or isinstance(args[0], complex)
        return (handle if is_wanted else original)(*args, **kwargs)

    return fast_call
