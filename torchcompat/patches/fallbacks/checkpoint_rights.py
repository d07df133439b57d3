"""Which globals a checkpoint may name, and what it may do with each."""

import importlib
import sys
from typing import Any, Tuple

import torch

from ...engine import find
from . import checkpoint_allowed as allowed
from . import checkpoint_names as names
from .checkpoint_trust import torch_list, trusted

# Each level includes those before it.
HOLD, CREATE, CALL, TRUSTED = range(4)

_CONSTANTS = tuple(filter(None, map(find, ["torch.dtype", "torch.qscheme", "torch.memory_format"])))


def is_storage_type(kind: Any) -> bool:
    return type(kind) is find("torch.serialization.StorageType") or (
        isinstance(kind, type) and kind in torch._storage_classes
    )


def look_up(module: str, name: str, weights_only: bool) -> Tuple[Any, int]:
    """The global, or None if it is refused, and its level."""
    path = module + "." + name
    if "." not in name:
        found, right = _by_default(module, name, weights_only)
        if found is not None:
            return found, right
    if weights_only:
        return None, HOLD
    found = torch_list("_get_user_allowed_globals").get(path)
    found = trusted(module, name) if found is None else found
    if found is None and (module, name) == names.TENSORFLOWS_HPARAMS:
        return names.hparams_class(), CREATE
    if found is None and path == "builtins.type":
        return type, HOLD
    return found, TRUSTED


def _by_default(module: str, name: str, weights_only: bool) -> Tuple[Any, int]:
    path = module + "." + name
    if path in allowed.WEIGHTS:
        return _listed(module, name), CALL
    if module == "torch":
        value = vars(torch).get(name) or names.substitute(module, name)
        if isinstance(value, _CONSTANTS) or is_storage_type(value):
            return value, HOLD
    if weights_only:
        return None, HOLD
    for listing, right in ((allowed.DATA, CALL), (allowed.OBJECTS, CREATE), (allowed.VALUES, HOLD)):
        if path in listing:
            return _listed(module, name), right
    if module.partition(".")[0] == "numpy":
        from .checkpoint_numpy import REBUILDERS

        return REBUILDERS.get(path), CALL
    # The legacy sparse constructors check no indices.
    return torch_list("_get_allowed_globals").get(path), HOLD if "sparse" in module else CALL


def _listed(module: str, name: str) -> Any:
    path_class = names.foreign_path(module, name)
    try:
        return path_class or getattr(sys.modules.get(module) or importlib.import_module(module), name)
    except (ImportError, AttributeError):
        found = names.substitute(module, name)
        if found is None:
            raise
        return found
