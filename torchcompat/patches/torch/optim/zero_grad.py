"""`zero_grad(set_to_none=...)` for releases that can only fill with zeros."""

from typing import Any

import torch

from torchcompat.engine.api import DECLINED, Args, Function, Kwargs, argument


def honour_set_to_none(original: Function, args: Args, kwargs: Kwargs) -> Any:
    if (len(args), list(kwargs)) not in ((2, []), (1, ["set_to_none"])):
        return DECLINED
    owner = args[0]
    if not argument(args, kwargs, 1, "set_to_none"):
        return original(owner)
    groups = [{"params": owner.parameters()}] if isinstance(owner, torch.nn.Module) else owner.param_groups
    for group in groups:
        for parameter in group["params"]:
            parameter.grad = None
    return None
