"""Loads `parametrizations.weight.original0` and `original1` into `weight_g` and `weight_v`."""

from collections import OrderedDict
from collections.abc import Mapping
from typing import Any, Dict

from torchcompat.engine.api import DECLINED, Args, Function, Kwargs, argument, with_argument


def load_under_hook_names(original: Function, args: Args, kwargs: Kwargs) -> Any:
    state = argument(args, kwargs, 1, "state_dict")
    # A load that is not strict succeeds on bare torch, by skipping these keys.
    if not (args[2] if len(args) > 2 else kwargs.get("strict", True)) or not isinstance(state, Mapping):
        return DECLINED
    names = _hook_names(args[0], state)
    if not names:
        return DECLINED
    renamed: Any = OrderedDict((names.get(key, key), value) for key, value in state.items())
    renamed._metadata = getattr(state, "_metadata", None)
    args, kwargs = with_argument(args, kwargs, 1, "state_dict", renamed)
    return original(*args, **kwargs)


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
