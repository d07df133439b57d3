"""What a repository imports from outside itself, read by the scan that `check` uses."""

import importlib
import os
from typing import Dict, List, Set

from torchcompat import _registry
from torchcompat.cli.check.scan import Scan
from torchcompat.source import files
from torchcompat.source.code import Code
from torchcompat.source.inference import Path

_ASIDE = ["test", "tests", "docs", "demos", "examples", "notebooks", "setup.py"]


class Imports(Scan):
    def __init__(self, folder: str):
        super().__init__([], [])
        #: The dotted names that it cannot do without, each with the first file that imports it.
        self.needed: Dict[str, str] = {}
        #: The libraries of which it uses more than our stand-in has.
        self.beyond_stand_in: Set[str] = set()
        homes = [name for name, library in _registry.libraries.items() if library.group == "stand-ins"]
        modules = [importlib.import_module("torchcompat.patches." + name) for name in homes]
        self.stand_ins = {each.CATALOGUE.package: each.CATALOGUE for each in modules if hasattr(each, "CATALOGUE")}
        self._folder = folder
        paths: List[str] = [path for path in files.walk([folder], _ASIDE, []) if path.endswith(".py")]
        #: Any of these may be on the path of one of its scripts.
        self.own_names = {part for path in paths for part in os.path.relpath(path[:-3], folder).split(os.sep)}
        self.run(paths)

    def _match(self, code: Code) -> None:
        self.needs.clear()
        super()._match(code)
        for (_, imported), need in zip(code.index.imports, self.needs):
            if not (need.level or need.optional or need.instead_of) and code.value(imported) == Path(need.path):
                # A SummaryWriter imports PIL only for its first image, and no package lists it for that.
                for name in [imported.path] + ["PIL"] * ("tensorboard" in imported.path):
                    self.needed.setdefault(name, os.path.relpath(imported.module.path, self._folder))
        used = [code.value(node) for nodes in code.index.uses.values() for node in nodes]
        for path in [value.text for value in used if type(value) is Path] + list(self.needed):
            package = path.partition(".")[0]
            if package in self.stand_ins and not self.stand_ins[package].has(path):
                self.beyond_stand_in.add(package)
