"""Buffers that never change, and that GPT-2, BERT and their kin no longer save."""

from functools import partial
from typing import Any, Dict

import torch

from torchcompat.patches.torch.state_dicts import load_with_keys

#: Each name, how the class that owned it ends, and the test of its value.
_CONSTANTS: Any = {
    "bias": ("Attention", lambda x: x.dim() == 4 and torch.equal(x.bool(), torch.ones_like(x).bool().tril())),
    "masked_bias": ("Attention", lambda x: x.dim() == 0),
    "position_ids": ("Embeddings", lambda x: x.dim() == 2 and x.tolist() == [list(range(x.size(1)))]),
}


def _constants_in(module: Any, state: Any) -> Dict[str, None]:
    owners = dict(module.named_modules(remove_duplicate=False))
    return {key: None for key, value in state.items() if isinstance(key, str) and _is_constant(owners, key, value)}


def _is_constant(owners: Any, key: str, value: Any) -> bool:
    path, _, name = key.rpartition(".")
    if name not in _CONSTANTS or path not in owners or not torch.is_tensor(value):
        return False
    owner, (ending, has_its_value) = owners[path], _CONSTANTS[name]
    is_theirs = any(
        c.__module__.startswith("transformers.") and c.__name__.endswith(ending) for c in type(owner).__mro__
    )
    return is_theirs and name not in owner.state_dict() and has_its_value(value)


skip_constants = partial(load_with_keys, _constants_in)
