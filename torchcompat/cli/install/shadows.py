"""A module of the repository's, such as datasets.py, that a package would import in place of its dependency.

The proof runs none of the repository's code. So such a module gets a double, which has every name that its text holds.
"""

import os
import re
from pathlib import Path
from typing import Dict, List

from torchcompat.cli.advice import as_argument
from torchcompat.source import layout

from .imports import Imports, is_standard
from .own_modules import MAKES_MODULES, MAKES_NAMES
from .package import Package, is_stray
from .proof import Failure

_REORDERS_THE_PATH = re.compile(rb"sys\.path\b(?!\.(append|extend)\b)|sys\.modules")
_DOUBLE = """def __getattr__(name):
    if name in ("__path__", "__all__") or not ({has_any_name} or name in {words}):
        raise AttributeError("module {{!r}} has no attribute {{!r}}".format(__name__, name))
    from unittest.mock import MagicMock
    return MagicMock()
"""


class Shadows:
    def __init__(self, imports: Imports, packages: Dict[str, Package]):
        #: By its name, the file or folder of each module that comes before a package's on the entry script's path.
        self._paths: Dict[str, Path] = {}
        if _REORDERS_THE_PATH.search(imports.entry_code):
            return
        finder = layout.Finder()
        names = {module for each in packages.values() for module in each.modules if "." not in module}
        beside = [entry.partition(".")[0] for folder in imports.first_on_path for entry in layout.names_in(folder)]
        names.update(name for name in beside if name.isidentifier() and name != "__main__" and is_standard(name))
        for name in sorted(names):
            found = finder.find(name, imports.first_on_path)
            if found and found[0].endswith(".py") and os.path.isfile(found[0]) and not is_stray(name + ".py"):
                file = Path(found[0])
                if not MAKES_MODULES.search(file.read_bytes()):
                    self._paths[name] = file.parent if file.name == "__init__.py" else file

    def doubles(self) -> Dict[str, str]:
        """The text of each, by its path from the script's folder."""
        texts = {}
        for path in self._paths.values():
            for file in filter(os.path.isfile, path.rglob("*.py") if path.is_dir() else [path]):
                code = file.read_bytes()
                words = sorted({word.decode() for word in re.findall(rb"\w+", code)})
                text = _DOUBLE.format(has_any_name=bool(MAKES_NAMES.search(code)), words=words)
                texts[str(file.relative_to(path.parent))] = text
        return texts

    def obstacles(self, failures: Dict[str, Failure]) -> List[str]:
        """Of the imports that fail only beside the doubles, those count that miss a part of one."""
        lines = []
        for name, path in self._paths.items():
            for imported, failure in failures.items():
                lacks_a_name = (failure.lacking_module or "").partition(".")[0] == name
                if lacks_a_name or failure.missing_top_module == name:
                    text = "`import {}` needs the installed {}, which the repository's {} hides. Rename that."
                    lines.append(text.format(imported, name, as_argument(str(path))))
                    break
        return lines
