"""Changing the keys that a strict `load_state_dict` is given."""

from collections import OrderedDict
from collections.abc import Mapping
from typing import Any, Callable

from torchcompat.engine.api import DECLINED, Args, Function, Kwargs, argument, with_argument


def load_with_keys(changes_for: Callable[[Any, Any], Any], original: Function, args: Args, kwargs: Kwargs) -> Any:
    """`changes_for(module, state)` maps each key that must change to its new name, or to None to leave it out."""
    state = argument(args, kwargs, 1, "state_dict")
    # A load that is not strict succeeds on bare torch, by skipping these keys.
    if not (args[2] if len(args) > 2 else kwargs.get("strict", True)) or not isinstance(state, Mapping):
        return DECLINED
    changes = changes_for(args[0], state)
    if not changes:
        return DECLINED
    changed: Any = OrderedDict((changes.get(key, key), value) for key, value in state.items() if changes.get(key, True))
    changed._metadata = getattr(state, "_metadata", None)
    args, kwargs = with_argument(args, kwargs, 1, "state_dict", changed)
    return original(*args, **kwargs)
