"""Forms of arguments that old releases took."""

from typing import Any

import torch

from torchcompat.engine.api import DECLINED, Args, Function, Kwargs, argument, with_argument


def bring_lengths_to_cpu(original: Function, args: Args, kwargs: Kwargs) -> Any:
    lengths = argument(args, kwargs, 1, "lengths")
    if not isinstance(lengths, torch.Tensor) or lengths.device.type in ("cpu", "meta"):
        return DECLINED
    args, kwargs = with_argument(args, kwargs, 1, "lengths", lengths.cpu())
    return original(*args, **kwargs)


def move_fifth_verbose(original: Function, args: Args, kwargs: Kwargs) -> Any:
    """ReduceLROnPlateau now reads that flag as `threshold`. Only a call that gives a threshold too fails for it."""
    threshold = argument(args, kwargs, 6, "threshold")
    if len(args) < 6 or not isinstance(args[5], bool) or not isinstance(threshold, (int, float)):
        return DECLINED
    original(*args[:5], *args[6:], **kwargs)
    args[0].verbose = args[5]
    return None


def cut_port_to_16_bits(original: Function, args: Args, kwargs: Kwargs) -> Any:
    port = argument(args, kwargs, 1, "port")
    if not isinstance(port, int) or not 2**16 < port < 2**31:
        return DECLINED
    args, kwargs = with_argument(args, kwargs, 1, "port", port % 2**16)
    return original(*args, **kwargs)
