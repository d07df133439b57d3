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
    lines: List[str] = []
    for need, start in imports.own:
        line = _hidden(need, start, packages, finder) or _absent(need, start, packages)
        if line and line not in lines:
            lines.append(line)
    return lines


def _hidden(need: Need, start: str, packages: Dict[str, Package], finder: layout.Finder) -> Optional[str]:
    """A folder without `__init__.py` loses to a package of its name, wherever on the path that lies."""
    parts = need.path.split(".")
    if need.level or finder.depth(need.path, start) < 2:
        return None
    lacks_init_file = os.path.isdir(finder.find(parts[0], [start])[0])
    if not lacks_init_file:
        return None
    for package in packages.values():
        if parts[0] in package.modules and ".".join(parts[:2]) not in package.modules:
            init_file = as_argument(os.path.join(start, parts[0], "__init__.py"))
            text = "The package {} hides the repository's folder {}. Make that a package too: {}"
            return text.format(package.name, parts[0], typed("touch", init_file))
    return None


def _absent(need: Need, start: str, packages: Dict[str, Package]) -> Optional[str]:
    parts = need.module.split(".") if need.module else []
    if not need.level and any(parts[0] in each.modules for each in packages.values()):
        return None  # The import may mean that one.
    folder = Path(start)
    for part in parts:
        init_file = folder / "__init__.py"
        if init_file.is_file() and _MAKES_MODULES.search(init_file.read_bytes()):
            return None
        if not any(name.partition(".")[0] == part for name in layout.names_in(str(folder))):
            text = "{} imports the repository's own {}, which is not there. See whether its README says how to make it."
            return text.format(as_argument(need.file), as_argument(str(folder / part))) if init_file.is_file() else None
        folder = folder / part
    return None
