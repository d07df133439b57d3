"""The one place that writes into another library's namespaces, and undoes it."""

import gc
import sys
import threading
from types import FunctionType, ModuleType
from typing import Any, Callable, Dict, List, Set

from .lookup import MISSING, find, look_up

#: Each path that the library itself lacks: the patch that supplies it, and its value.
supplied: Dict[str, Any] = {}
#: Those of a module that the program has looked up.
used: Set[str] = set()
#: Each is called with the path whenever an entry of `supplied` comes, changes or goes.
watchers: List[Callable[[str], None]] = []
_latest: Dict[str, "Slot"] = {}
_lock = threading.RLock()  # Nothing is imported under it.


def announce(path: str, patch: Any, value: Any) -> None:
    """With MISSING the path is no longer supplied. A supplied module also answers to `import torch.linalg`."""
    _, earlier = supplied.pop(path, (None, None))
    if isinstance(earlier, ModuleType) and sys.modules.get(path) is earlier:
        del sys.modules[path]
    if value is not MISSING:
        supplied[path] = patch, value
        if isinstance(value, ModuleType):
            sys.modules.setdefault(path, value)
    for watcher in watchers:
        watcher(path)


def slot_at(path: str) -> "Slot":
    slot = _latest.get(path)
    if slot is None or not (slot.layers and slot.is_in_place()):
        slot = _latest[path] = Slot(path)
    return slot


class Slot:
    """One name: what it held before us, and the changes stacked on that. They may come and go in any order."""

    def __init__(self, path: str):
        self.path = path
        parent, _, self.name = path.rpartition(".")
        self.owner = find(parent)
        if self.owner is None:
            raise LookupError("{} does not exist".format(parent))
        # Tensor inherits its methods from a C class, so undoing one means deleting ours.
        self.own = self.written = self.current()
        self.original = look_up(self.owner, self.name, MISSING) if self.own is MISSING else self.own
        self.layers: List[Any] = []

    def current(self) -> Any:
        if self.name == "__bases__":
            return self.owner.__bases__
        return type(self.owner) if self.name == "__class__" else vars(self.owner).get(self.name, MISSING)

    def is_in_place(self) -> bool:
        """Whether the path still leads to what we wrote."""
        return self.owner is find(self.path.rpartition(".")[0]) and self.current() is self.written

    def is_displaced(self) -> bool:
        """Whether something has taken our place that does not, as another library's wrapper would, hold our work."""
        holders = [] if self.is_in_place() or self.written is self.own else [self.current()]
        for _ in range(4 if holders and self.name != "__class__" else 0):
            holders = [held for holder in holders[:200] for held in _held_by(holder)]
            if any(each is self.written for each in holders):
                return False
        return not (self.is_in_place() or self.written is self.own or self.name == "__class__")

    def restack(self, change: Any, present: bool) -> None:
        with _lock:
            others = [each for each in self.layers if each is not change]
            self.layers = sorted(others + [change] * present, key=lambda each: each.patch.rank)
            if self.current() is not self.written:
                return  # Another library patched over us. Its work stays, and our wrapper in it is quiet.
            value = self.original
            for layer in self.layers:
                value = layer.over(value)
            value = self.own if value is self.original else value
            if value is self.written:
                return
            if value is MISSING:
                delattr(self.owner, self.name)
            else:
                setattr(self.owner, self.name, value)
            self.written = value
            if self.original is MISSING:
                announce(self.path, self.layers and self.layers[0].patch, value)


def _held_by(holder: Any) -> List[Any]:
    if type(holder) is FunctionType:  # Of its globals, only those that it names.
        named = [holder.__globals__.get(name) for name in holder.__code__.co_names]
        cells = gc.get_referents(*holder.__closure__ or ())
        return [*named, *cells, *vars(holder).values(), *(holder.__defaults__ or ()), holder.__kwdefaults__]
    return [] if issubclass(type(holder), (type, ModuleType)) else gc.get_referents(holder)
