"""The one place that writes into another library's namespaces, and undoes it."""

import sys
from types import ModuleType
from typing import Any, Dict, Iterable, List, Tuple

from .changes import MISSING, Change, find, look_up
from .record import Patch


class _Slot:
    """One name: what it held before us, and the changes stacked on that, oldest first."""

    def __init__(self, path: str):
        self.path = path
        parent, _, self.name = path.rpartition(".")
        self.owner = find(parent)
        if self.owner is None:
            raise LookupError("{} does not exist".format(parent))
        # Tensor inherits its methods from a C class, so undoing one means deleting ours.
        self.own = self.written = self.current()
        self.original = look_up(self.owner, self.name, MISSING) if self.own is MISSING else self.own
        self.layers: List[Tuple[Patch, Change]] = []

    def current(self) -> Any:
        return type(self.owner) if self.name == "__class__" else vars(self.owner).get(self.name, MISSING)

    def is_in_place(self) -> bool:
        """Whether the path still leads to what we wrote."""
        return bool(self.layers) and self.owner is find(self.path.rpartition(".")[0]) and self.current() is self.written

    def rebuild(self) -> None:
        if self.current() is not self.written:
            return  # Another library patched over us. Its work stays, and our wrapper in it is quiet.
        value = self.original
        for patch, change in self.layers:
            value = change.over(value, patch)
        self._write(self.own if value is self.original else value)

    def _write(self, value: Any) -> None:
        if value is self.written:
            return
        if value is MISSING:
            delattr(self.owner, self.name)
        else:
            setattr(self.owner, self.name, value)
        # A supplied module must also answer to `import torch.linalg`.
        if isinstance(self.written, ModuleType) and sys.modules.get(self.path) is self.written:
            del sys.modules[self.path]
        if isinstance(value, ModuleType):
            sys.modules[self.path] = value
        self.written = value


class Ledger:
    """Patches may share a name, and may be undone in any order."""

    # Shared: the changes of two ledgers to one name must stack in one slot.
    _latest: Dict[str, _Slot] = {}

    def __init__(self) -> None:
        self._touched: Dict[Patch, List[_Slot]] = {}

    def apply(self, patch: Patch, changes: Iterable[Change]) -> None:
        """Make all of the changes, or none of them."""
        touched = self._touched[patch] = []
        try:
            for change in changes:
                for path in change.paths:
                    slot = self._slot(path)
                    touched.append(slot)
                    slot.layers.append((patch, change))
                    slot.rebuild()
        except BaseException:
            self.undo(patch)
            raise

    def undo(self, patch: Patch) -> None:
        for slot in reversed(self._touched.pop(patch, [])):
            slot.layers = [layer for layer in slot.layers if layer[0] is not patch]
            slot.rebuild()

    def _slot(self, path: str) -> _Slot:
        slot = self._latest.get(path)
        if slot is None or not slot.is_in_place():
            slot = self._latest[path] = _Slot(path)
        return slot
