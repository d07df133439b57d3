"""What can be learnt about a module without importing it."""

import ast
import os
import pkgutil
import sys
from typing import Any, List, Optional, Set

from torchcompat.engine.lookup import look_up


def is_a_module(path: str) -> bool:
    return bool(_specs(path))


def methods_in_the_source(module: str, name: str) -> Optional[Set[str]]:
    """Those in the body of this class. None unless the module's source defines the class at its top level."""
    for spec in _specs(module)[:1]:
        try:
            statements = ast.parse(spec.loader.get_source(module) or "").body
        except (AttributeError, ImportError, SyntaxError, ValueError):  # A namespace package has no loader.
            return None
        for statement in statements:
            if isinstance(statement, ast.ClassDef) and statement.name == name:
                return {each.name for each in statement.body if isinstance(each, ast.FunctionDef)}
    return None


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
