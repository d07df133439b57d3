"""Whether a dotted name is a module's, found out without importing it."""

import os
import pkgutil
import sys

from torchcompat.engine.lookup import look_up


def is_a_module(path: str) -> bool:
    folders = [folder or os.getcwd() for folder in sys.path if isinstance(folder, str)]
    parts = path.split(".")
    for count in range(1, len(parts) + 1):
        name = ".".join(parts[:count])
        if sys.modules.get(name) is not None:
            folders = list(look_up(sys.modules[name], "__path__", None) or ())
            continue
        # PathFinder would want the parent of a namespace package to be imported.
        finders = [finder for finder in map(pkgutil.get_importer, folders) if hasattr(finder, "find_spec")]
        specs = list(filter(None, (getattr(finder, "find_spec")(name) for finder in finders)))
        if not specs:
            return False
        folders = [folder for spec in specs for folder in spec.submodule_search_locations or ()]
    return True
