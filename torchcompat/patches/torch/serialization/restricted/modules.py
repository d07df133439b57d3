"""What can be learnt about a module without importing it."""

import os
import pkgutil
import re
import sys
from typing import Any, List

from torchcompat.engine.lookup import look_up


def is_a_module(path: str) -> bool:
    return bool(_specs(path))


def definition_of(module: str, name: str) -> str:
    """The source of a module's top-level class, or of a function, or nothing. Parsing a large file is too slow."""
    specs = _specs(module)
    try:
        source = specs[0].loader.get_source(module) or ""
    except (LookupError, AttributeError, ImportError, SyntaxError, ValueError):  # A namespace package has no loader.
        return ""
    for opening in r"\nclass ", r"\n[ \t]*def ":  # A function may stand under an `if`.
        start = re.search(opening + re.escape(name) + r"\b", "\n" + source)
        if start:
            return re.split(r"\n(?:class|def) ", source[start.start() :], maxsplit=1)[0].lstrip()
    return ""


def _specs(path: str) -> List[Any]:
    """A namespace package has several. A module that is imported has one, which may be None."""
    folders = [folder or os.getcwd() for folder in sys.path if isinstance(folder, str)]
    specs: List[Any] = []
    parts = path.split(".")
    for count in range(1, len(parts) + 1):
        name = ".".join(parts[:count])
        if sys.modules.get(name) is not None:
            specs = [look_up(sys.modules[name], "__spec__", None)]
            folders = list(look_up(sys.modules[name], "__path__", None) or ())
            continue
        # PathFinder would want the parent of a namespace package to be imported.
        finders = [finder for finder in map(pkgutil.get_importer, folders) if hasattr(finder, "find_spec")]
        specs = list(filter(None, (getattr(finder, "find_spec")(name) for finder in finders)))
        if not specs:
            break
        folders = [folder for spec in specs for folder in spec.submodule_search_locations or ()]
    return specs
