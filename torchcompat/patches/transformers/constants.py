"""Buffers that never change, and that GPT-2, BERT and their kin no longer save."""

from collections import OrderedDict
from collections.abc import Mapping
from typing import Any

import torch

from torchcompat.engine.api import DECLINED, Args, Function, Kwargs, argument, with_argument

#: Each name, how the class that owned it ends, and the test of its value.
_CONSTANTS: Any = {
    "bias": ("Attention", lambda x: x.dim() == 4 and torch.equal(x.bool(), torch.ones_like(x).bool().tril())),
    "masked_bias": ("Attention", lambda x: x.dim() == 0),
    "position_ids": ("Embeddings", lambda x: x.dim() == 2 and x.tolist() == [list(range(x.size(1)))]),
}


def skip_constants(original: Function, args: Args, kwargs: Kwargs) -> Any:
    state = argument(args, kwargs, 1, "state_dict")
    # A load that is not strict succeeds without us.
    if not (args[2] if len(args) > 2 else kwargs.get("strict", True)) or not isinstance(state, Mapping):
        return DECLINED
    owners = dict(args[0].named_modules(remove_duplicate=False))
    unwanted = {key for key, value in state.items() if isinstance(key, str) and _is_constant(owners, key, value)}
    if not unwanted:
        return DECLINED
    kept: Any = OrderedDict(item for item in state.items() if item[0] not in unwanted)
    kept._metadata = getattr(state, "_metadata", None)
    args, kwargs = with_argument(args, kwargs, 1, "state_dict", kept)
    return original(*args, **kwargs)


def _is_constant(owners: Any, key: str, value: Any) -> bool:
    path, _, name = key.rpartition(".")
    if name not in _CONSTANTS or path not in owners or not torch.is_tensor(value):
        return False
    owner, (ending, has_its_value) = owners[path], _CONSTANTS[name]
    is_theirs = any(
        c.__module__.startswith("transformers.") and c.__name__.endswith(ending) for c in type(owner).__mro__
    )
    return is_theirs and name not in owner.state_dict() and has_its_value(value)
