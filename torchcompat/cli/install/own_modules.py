"""The imports of the repository's own modules that are sure to fail. The proof runs none of its code."""

import os
import re
from pathlib import Path
from typing import Dict, List, Optional

from torchcompat.cli.advice import as_argument, typed
from torchcompat.source import layout
from torchcompat.source.needs import Need

from .imports import Imports
from .package import Package

#: With one of these, a package may give a module that is no file of its folder.
_MAKES_MODULES = re.compile(rb"__path__|sys\.modules|meta_path")


def obstacles(imports: Imports, packages: Dict[str, Package]) -> List[str]:
    """`packages` are those that the environment will hold."""
    finder = layout.Finder()
    lines = (_hidden(need, home, packages, finder) or _absent(need, home, packages) for need, home in imports.own)
    return list(dict.fromkeys(filter(None, lines)))


def _hidden(need: Need, home: str, packages: Dict[str, Package], finder: layout.Finder) -> Optional[str]:
    """A folder without `__init__.py` loses to a package of its name, wherever on the path that lies."""
    parts = need.path.split(".")
    if need.level or finder.depth(need.path, home) < 2 or not os.path.isdir(finder.find(parts[0], [home])[0]):
        return None
    for package in packages.values():
        if parts[0] in package.modules and ".".join(parts[:2]) not in package.modules:
            marker = as_argument(os.path.join(home, parts[0], "__init__.py"))
            text = "The package {} hides the repository's folder {}. Make that a package too: {}"
            return text.format(package.name, parts[0], typed("touch", marker))
    return None


def _absent(need: Need, home: str, packages: Dict[str, Package]) -> Optional[str]:
    parts = need.module.split(".") if need.module else []
    if not need.level and any(parts[0] in each.modules for each in packages.values()):
        return None  # The import may mean that one.
    folder = Path(home)
    for part in parts:
        marker = folder / "__init__.py"
        if marker.is_file() and _MAKES_MODULES.search(marker.read_bytes()):
            return None
        if not any(name.partition(".")[0] == part for name in layout.names_in(str(folder))):
            text = "{} imports the repository's own {}, which is not there. See whether its README says how to make it."
            return text.format(as_argument(need.file), as_argument(str(folder / part))) if marker.is_file() else None
        folder = folder / part
    return None
