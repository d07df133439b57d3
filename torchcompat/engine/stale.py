"""Naming the user's modules that took a function before we could patch it."""

import os
import sys
from types import ModuleType
from typing import Any, Dict, Iterator, List, Mapping

from .callers import is_users, outward
from .changes import Change
from .record import Patch, warn

_MOST = 8
_PYTHONS_OWN = os.path.join(os.path.dirname(os.__file__), "")


def warn_of_stale_references(plans: Mapping[Patch, List[Change]]) -> None:
    pairs = [
        pair for patch, plan in list(plans.items()) if patch.active for change in plan for pair in change.replaced()
    ]
    replaced = {id(below): path for path, below in pairs if callable(below) and not isinstance(below, type)}
    found = sorted(set(_holders(replaced))) if replaced else []
    if not found:
        return
    more = " and {} more".format(len(found) - _MOST) if len(found) > _MOST else ""
    warn(
        "torchcompat was imported too late to patch {}{}. "
        "Import it before your other modules, or use `torchcompat run`.".format(", ".join(found[:_MOST]), more)
    )


def _holders(replaced: Dict[int, str]) -> Iterator[str]:
    for name, module in [item for item in list(sys.modules.items()) if not item[0].startswith(("torch.", "numpy."))]:
        # Neither isinstance nor getattr: either would wake a lazy module.
        names = object.__getattribute__(module, "__dict__") if issubclass(type(module), ModuleType) else {}
        file = names.get("__file__") or ("<prompt>" if name == "__main__" else None)
        # Thousands of modules are libraries', and resolving each one's path would take longer than our whole import.
        if not isinstance(file, str) or "site-packages" in file or file.startswith(_PYTHONS_OWN):
            continue
        held = [key for key, value in list(names.items()) if id(value) in replaced]
        if held and is_users(file):
            for key in _by_accident(held, names, replaced, file):
                yield "{}.{}".format(names.get("__name__", name), key)


def _by_accident(held: List[str], names: Dict[str, Any], replaced: Dict[int, str], file: str) -> List[str]:
    """The names that the module reads. In one that is importing us, `bare = torch.stft` is kept on purpose."""
    import linecache
    import re

    source = "".join(linecache.getlines(file))
    if any(frame.f_globals is names for frame in outward()):
        own_names = {key for key in held if replaced[id(names[key])].endswith("." + key)}
        held = [key for key in held if key in own_names or re.search(r"\bas\s+{}\b".format(re.escape(key)), source)]
    # `from torch import *` brings hundreds of names, and only those in the source can matter.
    words = set(re.findall(r"(?<![\w.])\w+", source))
    return [key for key in held if key in words or not source]
