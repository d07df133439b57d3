"""Convolutions with padding="same" or "valid".

Old modules store the string and pass it on. It stays there, because subclasses of that time read it.
"""

from typing import Any, List, Sequence, Tuple

import torch.nn.functional as F

from torchcompat.engine.api import DECLINED, Args, Function, Kwargs, argument, with_argument

NAMED = "same", "valid"


def margins(padding: str, kernel: Sequence[int], stride: Any, dilation: Any) -> List[Tuple[int, int]]:
    """How much goes before and after each axis. An odd sample goes after."""
    if padding == "valid":
        return [(0, 0)] * len(kernel)
    if any(step != 1 for step in _per_axis(stride, len(kernel))):
        raise RuntimeError("padding='same' needs a stride of 1")
    totals = [gap * (size - 1) for size, gap in zip(kernel, _per_axis(dilation, len(kernel)))]
    return [(total // 2, total - total // 2) for total in totals]


def convolve_with_named_padding(original: Function, args: Args, kwargs: Kwargs) -> Any:
    padding = args[4] if len(args) > 4 else kwargs.get("padding")
    if type(padding) is not str or padding not in NAMED:
        return DECLINED
    # The tracer gives sizes as tensors.
    kernel = [int(size) for size in argument(args, kwargs, 1, "weight").shape[2:]]
    sides = margins(padding, kernel, argument(args, kwargs, 3, "stride"), argument(args, kwargs, 5, "dilation"))
    extra = [amount for before, after in reversed(sides) for amount in (0, after - before)]
    if any(extra):
        args, kwargs = with_argument(args, kwargs, 0, "input", F.pad(argument(args, kwargs, 0, "input"), extra))
    args, kwargs = with_argument(args, kwargs, 4, "padding", tuple(before for before, _ in sides))
    return original(*args, **kwargs)


def prepare_padding_mode(original: Function, args: Args, kwargs: Kwargs) -> Any:
    """With a `padding_mode`, the module pads for itself by amounts that its constructor works out."""
    padding, mode = argument(args, kwargs, 5, "padding"), argument(args, kwargs, 11, "padding_mode")
    if type(padding) is not str or padding not in NAMED or mode in (None, "zeros"):
        return DECLINED
    original(*args, **kwargs)
    module = args[0]
    names = [name for name in vars(module) if name.endswith("padding_repeated_twice")]
    if not names:
        raise NotImplementedError("padding_mode={!r} with a named padding needs torch 1.5. Use F.pad.".format(mode))
    sides = margins(padding, module.kernel_size, module.stride, module.dilation)
    setattr(module, names[0], [amount for side in reversed(sides) for amount in side])
    return None


def _per_axis(value: Any, axes: int) -> List[int]:
    values = list(value) if isinstance(value, (list, tuple)) else [1 if value is None else value]
    return values * axes if len(values) == 1 else values
