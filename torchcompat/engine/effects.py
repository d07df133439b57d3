"""Changes that are no attribute of anything: an importable name, or a plan that waits for a module."""

import os
import sys
from types import ModuleType
from typing import Any, List, Optional

from .changes import Change
from .ledger import Ledger
from .record import Patch, Plan


class _Running:
    """The ledger writes attributes, so an effect lasts for as long as it is an attribute of this."""

    def __setattr__(self, name: str, effect: "Effect") -> None:
        vars(self)[name] = effect
        effect.start()

    def __delattr__(self, name: str) -> None:
        vars(self).pop(name).stop()


RUNNING = _Running()


class Effect(Change):
    def __init__(self) -> None:
        super().__init__(("{}.RUNNING.effect{}".format(__name__, id(self)),))

    def _build(self, below: Any, patch: Patch) -> Any:
        self.patch = patch
        return self

    def start(self) -> None:
        raise NotImplementedError

    def stop(self) -> None:
        raise NotImplementedError


class Importable(Effect):
    """Let `from <module> import ...` work, while the parent's attribute of that name stays what it is."""

    def __init__(self, module: ModuleType):
        super().__init__()
        self.module = module

    def start(self) -> None:
        sys.modules.setdefault(self.module.__name__, self.module)

    def stop(self) -> None:
        if sys.modules.get(self.module.__name__) is self.module:
            del sys.modules[self.module.__name__]


class OnceImported(Effect):
    """Make the changes of `plan` when the submodule `name` is there. Its parent must be imported already."""

    def __init__(self, name: str, plan: Plan):
        super().__init__()
        self.name = name
        self.plan = plan
        self._changes: Optional[List[Change]] = None
        self._ledger = Ledger()
        self._watching = False

    def start(self) -> None:
        if self.name in sys.modules:
            self._apply()
        elif not self._watching:
            self._watch()

    def stop(self) -> None:
        self._ledger.undo(self.patch)

    def _apply(self) -> None:
        if self._changes is None:
            self._changes = list(self.plan())
        self._ledger.apply(self.patch, self._changes)

    def _watch(self) -> None:
        # The finder of the parent's folder sees no other import, so the rest of the program pays nothing.
        parent = sys.modules[self.name.rpartition(".")[0]]
        finder: Any = sys.path_importer_cache[os.path.dirname(str(parent.__file__))]
        find_spec = finder.find_spec

        def find_and_follow(name: str, target: Any = None) -> Any:
            spec = find_spec(name, target)
            if name == self.name and spec is not None:
                execute = spec.loader.exec_module

                def execute_and_apply(module: ModuleType) -> None:
                    execute(module)
                    if self.patch.active:
                        self._apply()

                spec.loader.exec_module = execute_and_apply
            return spec

        finder.find_spec = find_and_follow
        self._watching = True
