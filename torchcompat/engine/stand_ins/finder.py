"""Answering the user's imports, and nobody else's.

Whatever is in `sys.modules` is there for every library. Python files a module under the name in its spec, so a
stand-in's spec has a name of ours, and each import of it comes here again to be judged.
"""

import os
import sys
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any, Iterator, Optional

from torchcompat.engine import Change
from torchcompat.engine.effects import Effect, OnceImported

from .catalogue import Catalogue
from .importers import users_import
from .modules import StandIn, complete, stand_in


class Finder(Effect):
    """First on `sys.meta_path`, to be ahead of a namesake. It leaves a real package to the finders after it."""

    def __init__(self, catalogue: Catalogue):
        super().__init__()
        self.catalogue = catalogue
        self.package = catalogue.package
        self.completion = OnceImported(self.package, lambda: complete(catalogue, lambda: self.patch.fire()))

    def start(self) -> None:
        # New lists: an import in another thread may be walking the old one.
        sys.meta_path = [self, *sys.meta_path]

    def stop(self) -> None:
        sys.meta_path = [finder for finder in sys.meta_path if finder is not self]
        for name in self.catalogue.parts:
            if isinstance(sys.modules.get(name), StandIn):
                del sys.modules[name]

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Optional[ModuleSpec]:
        if not name.startswith(self.package) or not self.catalogue.has_module(name):
            return None
        request = users_import(sys._getframe())
        if request is None:
            return None
        parent = sys.modules.get(name.rpartition(".")[0])
        if not isinstance(parent, StandIn):
            if name.count(".") > 1 or self._is_installed(name, path):
                return None
            from .optional import keeps_its_fallback

            if keeps_its_fallback(request.frame, self.catalogue):
                raise ModuleNotFoundError(self.catalogue.withheld(name), name=self.package)
            if not self.catalogue.has_module(request.target):
                # Under the target's name, `from apex import x` would swap this message for its own.
                raise ModuleNotFoundError(self.catalogue.lacks(request.target), name=self.package)
            if parent is not None:  # An empty folder has no loader, so its import went unnoticed.
                self.completion.stop()
                self.completion.start()
            self.patch.fire()
        # Python looks a parent up by its true name. It takes itself out again when its child is bound.
        # pickle does so too, and no library looks for the module that it wants.
        part = self.catalogue.parts.get(name)
        looked_up = request.as_parent or (part and part.pickled and not request.is_statement())
        filed_as = name if looked_up else "{}.{}".format(__name__, name.replace(".", "_"))
        return ModuleSpec(filed_as, _Loader(stand_in(name, self.catalogue)), is_package=True)  # type: ignore[arg-type]

    def _is_installed(self, name: str, path: Any) -> bool:
        finders = list(sys.meta_path)
        for finder in finders[finders.index(self) + 1 :] if self in finders else finders:
            spec = finder.find_spec(name, path) if hasattr(finder, "find_spec") else None
            if spec is not None:
                return not (name == self.package and self._is_namesake(spec))
        return False

    def _is_namesake(self, spec: ModuleSpec) -> bool:
        folders, marks = spec.submodule_search_locations or (), self.catalogue.namesake
        return bool(marks) and any(all(os.path.isfile(os.path.join(f, mark)) for mark in marks) for f in folders)


class _Loader:
    def __init__(self, module: StandIn):
        self.module = module

    def create_module(self, spec: ModuleSpec) -> ModuleType:
        return self.module

    def exec_module(self, module: ModuleType) -> None:
        """There is nothing to run."""


def offer(catalogue: Catalogue) -> Iterator[Change]:
    finder = Finder(catalogue)
    yield finder.completion  # First, so that its hook lies behind the finder and never sees a stand-in.
    yield finder
