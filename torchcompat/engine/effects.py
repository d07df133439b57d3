"""Changes that are no attribute of anything: an importable name, or a plan that waits for a module."""

import sys
from types import ModuleType
from typing import Any, List, Optional

from .changes import Change
from .import_hook import stop_waiting, when_imported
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
    """Make the changes of `plan` when the module `name` is there, for a library that loads its parts late."""

    def __init__(self, name: str, plan: Plan):
        super().__init__()
        self.name = name
        self.plan = plan
        self.changes: Optional[List[Change]] = None
        self._ledger = Ledger()

    def start(self) -> None:
        when_imported(self.name, self._apply)

    def stop(self) -> None:
        stop_waiting(self.name, self._apply)
        self._ledger.undo(self.patch)

    def _apply(self) -> None:
        try:
            if self.changes is None:
                self.changes = list(self.plan())
            self._ledger.apply(self.patch, self.changes)
        except Exception as error:
            self.patch.skip(error)
