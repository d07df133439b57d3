"""Stacking the changes of several patches on one name, so that they can come and go in any order."""

import gc
import threading
from types import FunctionType, ModuleType
from typing import Any, Dict, List

from . import ledger
from .lookup import MISSING, find, look_up

#: Another library's wrapper holds ours within a few references: in a closure, an attribute or a `partial`.
_SEARCH_DEPTH = 4
_SEARCH_WIDTH = 200
_latest: Dict[str, "Slot"] = {}
_lock = threading.RLock()  # Nothing is imported under it.


def slot_at(path: str) -> "Slot":
    """The slot that is in use for this path. If the library has since rebound the name, a new one begins."""
    slot = _latest.get(path)
    if slot is None or not slot.changes or not slot.is_in_place():
        slot = _latest[path] = Slot(path)
    return slot


class Slot:
    """One dotted path, and the changes that are stacked on what it held before us."""

    def __init__(self, path: str):
        self.path = path
        self._parent, _, name = path.rpartition(".")
        owner = find(self._parent)
        if owner is None:
            raise LookupError("{} does not exist".format(self._parent))
        self._entry = ledger.Entry(owner, name)
        #: What the path gave before us, whether its owner held or inherited it.
        self._original = self._entry.earlier
        if self._original is MISSING:
            self._original = look_up(owner, name, MISSING)
        self.changes: List[Any] = []

    def is_in_place(self) -> bool:
        """Whether the path still leads to what we wrote."""
        return self._entry.owner is find(self._parent) and self._entry.is_intact()

    def is_displaced(self) -> bool:
        """Whether something has taken our place that does not, as another library's wrapper would, hold our work."""
        entry = self._entry
        if self.is_in_place() or entry.written is entry.earlier:
            return False
        if entry.name == "__class__":  # Another change of ours may have given the module a subclass of that class.
            return False
        return not _holds(entry.current(), entry.written)

    def add(self, change: Any) -> None:
        with _lock:
            self._restack([*self._changes_but(change), change])

    def remove(self, change: Any) -> None:
        with _lock:
            self._restack(self._changes_but(change))

    def _changes_but(self, change: Any) -> List[Any]:
        return [each for each in self.changes if each is not change]

    def _restack(self, changes: List[Any]) -> None:
        self.changes = sorted(changes, key=lambda change: change.patch.rank)
        if not self._entry.is_intact():
            return  # Another library patched over us. Its work stays, and our wrapper in it does nothing.
        value = self._original
        for change in self.changes:
            value = change.over(value)
        if value is self._original:
            value = self._entry.earlier
        if value is self._entry.written:
            return
        self._entry.put(value)
        if self._original is MISSING:
            ledger.announce(self.path, self.changes[0].patch if self.changes else None, value)


def _holds(holder: Any, wanted: Any) -> bool:
    reached = [holder]
    for _ in range(_SEARCH_DEPTH):
        reached = [held for each in reached[:_SEARCH_WIDTH] for held in _held_by(each)]
        if any(each is wanted for each in reached):
            return True
    return False


def _held_by(holder: Any) -> List[Any]:
    if type(holder) is FunctionType:  # Of its globals, only those that it names.
        named = [holder.__globals__.get(name) for name in holder.__code__.co_names]
        cells = gc.get_referents(*holder.__closure__ or ())
        return [*named, *cells, *vars(holder).values(), *(holder.__defaults__ or ()), holder.__kwdefaults__]
    if issubclass(type(holder), (type, ModuleType)):
        return []
    return gc.get_referents(holder)
