"""The imports of the repository's own modules that are sure to fail. The proof runs none of its code."""

import os
import re
from pathlib import Path
from typing import Dict, List, Optional

from torchcompat.cli import installed
from torchcompat.cli.advice import as_argument, typed
from torchcompat.source import layout
from torchcompat.source.needs import Need

from .imports import Imports
from .package import Package

#: With one of these, a package may give a module that is no file of its folder.
MAKES_MODULES = re.compile(rb"__path__|sys\.modules|meta_path")
#: With one of these, a module may have a name that its text does not hold.
MAKES_NAMES = re.compile(rb"import[\s\\]*\*|__getattr__|__dict__|\b(globals|locals|vars|setattr|exec)\b")


def obstacles(imports: Imports, packages: Dict[str, Package]) -> List[str]:
    """`packages` are those that the environment will hold."""
    finder = layout.Finder()
    lines: List[str] = []
    for need, start in imports.own:
        line = _hidden(need, start, packages, finder) or _absent(need, start, packages, imports)
        if line:
            lines.append(line)
    for need, folder in imports.off_the_path():
        is_installed = any(_has_top_module(each, need.package) for each in packages.values())
        if not is_installed and not installed.locate(need.package, finder):
            text = "{} imports {}, which lies in {}. Put that folder under `path` in torchcompat.ini."
            lines.append(text.format(as_argument(need.file), need.package, as_argument(folder)))
    return list(dict.fromkeys(lines))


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


def _absent(need: Need, start: str, packages: Dict[str, Package], imports: Imports) -> Optional[str]:
    parts = need.path.split(".") if need.path else []
    if not need.level and any(_has_top_module(each, parts[0]) for each in packages.values()):
        return None  # The import may mean that one.
    folder = Path(start)
    for count, part in enumerate(parts, 1):
        init_file = folder / "__init__.py"
        init_code = init_file.read_bytes() if init_file.is_file() else b""
        if MAKES_MODULES.search(init_code):
            return None
        if str(init_file) == need.file:  # Only what stands before the import can have defined the name.
            init_code = b"\n".join(init_code.split(b"\n")[: need.line - 1])
        if not any(name.partition(".")[0] == part for name in layout.names_in(str(folder))):
            may_be_any_name = count == len(parts) and need.path != need.module
            if _is_plain_module(folder, imports):
                if may_be_any_name:
                    return None
            elif not _is_whole_package(folder, imports) or (may_be_any_name and _may_define(init_code, part, imports)):
                return None
            text = "{} imports the repository's own {}, which is not there. See whether its README says how to make it."
            return text.format(as_argument(need.file), as_argument(str(folder / part)))
        folder = folder / part
    return None


def _has_top_module(package: Package, name: str) -> bool:
    return any(module.partition(".")[0] == name for module in package.modules)


def _is_plain_module(path: Path, imports: Imports) -> bool:
    """As `utils` is where there is only utils.py. It has no submodules."""
    file = path.parent / (path.name + ".py")
    if path.is_dir() or not file.is_file() or imports.changes_the_path:
        return False
    return not MAKES_MODULES.search(file.read_bytes())


def _is_whole_package(folder: Path, imports: Imports) -> bool:
    """One without `__init__.py` loses to a module beside it, and may go on in any other folder on the path."""
    if (folder / "__init__.py").is_file():
        return True
    names = [*layout.names_in(str(folder)), *layout.names_in(str(folder.parent))]
    is_hidden = any(name.startswith((folder.name + ".", "__init__.")) for name in names)
    return folder.is_dir() and not is_hidden and not imports.changes_the_path


def _may_define(init_code: bytes, name: str, imports: Imports) -> bool:
    """Whether a package may have this name, which is none of its modules. Another file may assign it."""
    word = re.escape(name.encode())
    is_assigned = re.search(rb"\.%s\s*=|[\"']%s[\"']\s*," % (word, word), imports.entry_code)
    return bool(name.startswith("__") or is_assigned or name.encode() in init_code or MAKES_NAMES.search(init_code))
