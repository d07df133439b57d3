"""The one place that writes into another library's namespaces, and undoes it.

Every process loads this file, so it imports nothing.
"""

import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Callable, Dict, List, Set

#: The value of a name that does not exist.
MISSING: "Any" = object()
#: Each path that the library itself lacks: the patch that supplies it, and its value.
supplied: "Dict[str, Any]" = {}
#: The supplied paths in modules that the program has looked up.
used: "Set[str]" = set()
#: Each is called with the path whenever an entry of `supplied` comes, changes or goes.
watchers: "List[Callable[[str], None]]" = []
_ModuleType = type(sys)


class Entry:
    """One name of a module or class: what it held before us, and what we last put there."""

    def __init__(self, owner: "Any", name: str):
        self.owner, self.name = owner, name
        #: MISSING for an inherited name too, such as a method of Tensor. Undoing then means deleting ours.
        self.earlier = self.current()
        self.written = self.earlier

    def current(self) -> "Any":
        if self.name == "__bases__":
            return self.owner.__bases__
        if self.name == "__class__":
            return type(self.owner)
        return vars(self.owner).get(self.name, MISSING)

    def is_intact(self) -> bool:
        """Whether nobody else has written there since."""
        return self.current() is self.written

    def put(self, value: "Any") -> None:
        if value is self.written:
            return
        if value is MISSING:
            delattr(self.owner, self.name)
        else:
            setattr(self.owner, self.name, value)
        self.written = value

    def undo(self) -> None:
        """If another library has patched over us, its work stays."""
        if self.is_intact():
            self.put(self.earlier)


def write(owner: "Any", name: str, value: "Any") -> Entry:
    """For a write that stands alone. A patch's changes may stack on one name, and go through `slots`."""
    entry = Entry(owner, name)
    entry.put(value)
    return entry


def announce(path: str, patch: "Any", value: "Any") -> None:
    """With MISSING the path is no longer supplied. A supplied module also answers to `import torch.linalg`."""
    _, earlier = supplied.pop(path, (None, None))
    if isinstance(earlier, _ModuleType) and sys.modules.get(path) is earlier:
        del sys.modules[path]
    if value is not MISSING:
        supplied[path] = patch, value
        if isinstance(value, _ModuleType):
            sys.modules.setdefault(path, value)
    for watcher in watchers:
        watcher(path)
