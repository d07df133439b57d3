"""Norms under the CPU's autocast, which leaves their float32 weights beside the bfloat16 of a convolution."""

from functools import partial
from typing import Any, Iterator

import torch

from torchcompat.engine.api import DECLINED, Args, Change, Function, Kwargs, Patch, Wrap
from torchcompat.engine.tensors.dtypes import autocasts
from torchcompat.patches.torch.dtype_support import Effects, is_trying, refuses, tensors_in
from torchcompat.patches.torch.fast_paths import dtype_at
from torchcompat.patches.torch.widening import TO_FLOAT, cast_all

#: Of `torch.batch_norm` and `torch.instance_norm`.
RUNNING_STATISTICS = Effects(writes=(3, 4, "running_mean", "running_var"))


def changes(patch: Patch) -> Iterator[Change]:
    """The modules and `torch.nn.functional` end in these."""
    handler, fast_path = partial(normalize_in_float, patch), dtype_at(0, torch.bfloat16)
    for name in ("layer_norm", "group_norm", "batch_norm", "instance_norm"):
        yield Wrap("torch." + name, handler=handler, fast_path=fast_path, counted=False)


def normalize_in_float(patch: Patch, norm: Function, args: Args, kwargs: Kwargs) -> Any:
    dtypes = [each.dtype for each in tensors_in((*args, *kwargs.values()))]
    if dtypes[:1] != [torch.bfloat16] or set(dtypes[1:]) != {torch.float32} or not autocasts("cpu"):
        return DECLINED
    if not refuses(norm, args, kwargs, TO_FLOAT, RUNNING_STATISTICS):
        return DECLINED
    if not is_trying():
        patch.fire()
    return norm(*cast_all(args, TO_FLOAT), **cast_all(kwargs, TO_FLOAT)).to(torch.bfloat16)
