"""Arguments that are on another device, or in another layout, than a GPU's kernel wants."""

from typing import Any, List, Tuple

import torch
from torch import Tensor

from torchcompat.engine.api import DECLINED, Args, Function, Kwargs, argument, parameters_of, with_argument


def window_beside_signal(original: Function, args: Args, kwargs: Kwargs) -> Any:
    signal, window = argument(args, kwargs, 0, "input"), argument(args, kwargs, 4, "window")
    if not (isinstance(signal, Tensor) and isinstance(window, Tensor)):
        return DECLINED
    if window.device.type != "cpu" or signal.device.type in ("cpu", "meta"):
        return DECLINED
    args, kwargs = with_argument(args, kwargs, 4, "window", window.to(signal.device))
    return original(*args, **kwargs)


def _is_scattered(value: Any) -> bool:
    if not (isinstance(value, Tensor) and value.is_cuda and value.layout == torch.strided) or value.is_contiguous():
        return False
    form = getattr(torch, {4: "channels_last", 5: "channels_last_3d"}.get(value.dim(), ""), None)
    return form is None or not value.is_contiguous(memory_format=form)  # NCCL takes these two as they are.


def through_contiguous_copies(written: int, collective: Function, args: Args, kwargs: Kwargs) -> Any:
    copies: List[Tuple[Tensor, Tensor]] = []

    def packed(value: Any) -> Any:
        if isinstance(value, (list, tuple)) and any(map(_is_scattered, value)):
            return [packed(item) for item in value]
        if _is_scattered(value):
            copies.append((value, value.detach().contiguous()))
            return copies[-1][1]
        return value

    target = argument(args, kwargs, written, parameters_of(collective)[written])
    args, kwargs = tuple(map(packed, args)), {name: packed(value) for name, value in kwargs.items()}
    if not copies:
        return DECLINED
    work = collective(*args, **kwargs)
    if hasattr(work, "wait"):
        work.wait()  # On NCCL that holds back only the stream.
    for tensor, copy in copies:
        if any(tensor is each for each in (target if isinstance(target, (list, tuple)) else [target])):
            tensor.data.copy_(copy)
    return work


def count_steps_on_the_cpu(adam: Function, args: Args, kwargs: Kwargs) -> Any:
    steps = [step for step in argument(args, kwargs, 5, "state_steps") or () if getattr(step, "is_cuda", False)]
    if not steps or argument(args, kwargs, 7, "capturable"):
        return DECLINED
    for step in steps:
        step.data = step.data.cpu()  # These are the optimizer's own state, so it happens once.
    return adam(*args, **kwargs)
