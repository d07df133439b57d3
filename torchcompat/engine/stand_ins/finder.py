"""Answering the user's imports, and nobody else's."""

import os
import sys
from importlib.machinery import ModuleSpec
from typing import Any, Iterator, Optional

from torchcompat.engine import probes
from torchcompat.engine.api import Change, OnceImported
from torchcompat.engine.importers import current_import, spec_for
from torchcompat.engine.waiter import real_spec, set_supplier

from .catalogue import Catalogue
from .modules import StandIn, complete, gets_stand_ins, stand_in


class _Offer(Change):
    """It is asked before Python's own finders, to be ahead of a namesake, and leaves a real package to them."""

    def __init__(self, catalogue: Catalogue):
        self.catalogue, self.package = catalogue, catalogue.package
        self.completion = OnceImported(self.package, lambda: complete(catalogue, lambda: self.patch.fire()))

    def start(self) -> None:
        set_supplier(self._spec_of, True)

    def stop(self) -> None:
        set_supplier(self._spec_of, False)
        for name in self.catalogue.parts:
            if isinstance(sys.modules.get(name), StandIn):
                del sys.modules[name]

    def _spec_of(self, name: str, path: Any) -> Optional[ModuleSpec]:
        if not name.startswith(self.package) or not self.catalogue.has_module(name):
            return None
        request, parent = current_import(), sys.modules.get(name.rpartition(".")[0])
        if not request.target or not gets_stand_ins(request.frame):
            return None
        if not isinstance(parent, StandIn):
            if self._is_left_to_python(name, path):
                return None
            from .optional import keeps_its_fallback

            if probes.rule and keeps_its_fallback(request.frame, self.catalogue, self.patch):
                raise ModuleNotFoundError(self.catalogue.withheld(name), name=self.package)
            if not self.catalogue.has_module(request.target):
                # Under the target's name, `from apex import x` would swap this message for its own.
                raise ModuleNotFoundError(self.catalogue.lacks(request.target), name=self.package)
            if parent is not None:  # An empty folder has no loader, so its import went unnoticed.
                self.completion.stop()
                self.completion.start()
            self.patch.fire()
        # A parent takes itself out of `sys.modules` again when its child is bound.
        part = self.catalogue.parts.get(name)
        is_pickled = part is not None and part.pickled and not request.is_statement()
        return spec_for(stand_in(name, self.catalogue), request.as_parent or is_pickled)

    def _is_left_to_python(self, name: str, path: Any) -> bool:
        """Of a real package we supply only the direct children that it lacks, and nothing below its own."""
        if name.count(".") > 1:
            return True
        real = real_spec(name, path)
        return real is not None and not (name == self.package and self._is_namesake(real))

    def _is_namesake(self, spec: ModuleSpec) -> bool:
        folders, marks = spec.submodule_search_locations or (), self.catalogue.namesake
        return bool(marks) and any(all(os.path.isfile(os.path.join(f, mark)) for mark in marks) for f in folders)


def offer(catalogue: Catalogue) -> Iterator[Change]:
    offered = _Offer(catalogue)
    yield offered.completion
    yield offered
