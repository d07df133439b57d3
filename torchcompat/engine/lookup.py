"""Finding what is at a dotted path, without importing or waking anything."""

import sys
from types import ModuleType
from typing import Any, Dict

from .ledger import MISSING as MISSING

#: Marks a class whose descriptors only hide the names of its instances, and hold no values.
NO_NAMES = "_torchcompat_holds_no_names"
#: Modules that we supply, while the probe rule keeps them out of `sys.modules`.
withheld: Dict[str, ModuleType] = {}


def find(path: str) -> Any:
    """The object at a dotted path in what is already imported, or None."""
    if path in sys.modules or path in withheld:
        return sys.modules[path] if path in sys.modules else withheld[path]
    parent, _, name = path.rpartition(".")
    owner = find(parent) if parent else None
    return None if owner is None else look_up(owner, name, None)


def look_up(owner: Any, name: str, default: Any) -> Any:
    """Reads namespaces directly, which triggers neither torch's lazy imports nor its deprecation warnings.

    `inspect.getattr_static` would do, but is slow enough to double the time of our import.
    """
    if name in getattr(owner, "__dict__", ()):
        return owner.__dict__[name]
    for namespace in owner.__mro__ if isinstance(owner, type) else (owner, *type(owner).__mro__):
        names = getattr(namespace, "__dict__", {})
        if name in names and NO_NAMES not in names:
            return names[name]
    return default
