"""Loads `parametrizations.weight.original0` and `original1` into `weight_g` and `weight_v`."""

from functools import partial
from typing import Any, Dict

from torchcompat.patches.torch.state_dicts import load_with_keys


def _hook_names(module: Any, state: Any) -> Dict[str, str]:
    stems = [key[:-1] for key in state if isinstance(key, str) and key.endswith(".original0")]
    if not stems:
        return {}
    # named_parameters() would name a shared layer only once.
    wanted = module.state_dict(keep_vars=True)
    names = {}
    for stem in stems:
        prefix, _, name = stem[: -len(".original")].rpartition("parametrizations.")
        pair = {stem + "0": prefix + name + "_g", stem + "1": prefix + name + "_v"}
        if all(old in state and new in wanted and new not in state for old, new in pair.items()):
            names.update(pair)
    return names


load_under_hook_names = partial(load_with_keys, _hook_names)
