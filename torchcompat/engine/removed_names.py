"""Giving a module's removed names back to the code that uses them, and not to the code that probes for them.

A library that asks `hasattr(np, "float_")` is choosing between NumPy 1 and 2, and must get the true answer.
"""

import builtins
import importlib
import sys
from typing import Any, Dict, Iterator

from . import Change, Patch, Releases, Supply, running
from .changes import MISSING
from .supplies import CountingModule

#: By the first release without them: the names, each with the dotted path of its replacement.
Table = Dict[str, Dict[str, str]]


def renamed(prefix: str, words: str) -> Dict[str, str]:
    """A part of a table, from words that are "old=new", or a name that stayed as it was."""
    return {word.partition("=")[0]: prefix + word.rpartition("=")[2] for word in words.split()}


def resolve(path: str) -> Any:
    """A builtin, a module, or a name in a module. After a leading dot, the module is one of these fallbacks."""
    home, _, name = path.rpartition(".")
    if not home:
        return getattr(builtins, name) if hasattr(builtins, name) else importlib.import_module(name)
    return getattr(importlib.import_module(home, "torchcompat.patches"), name)


class Serve(Change):
    """Answer for `names` in the module's `__getattr__`, which leaves `dir()` and `import *` as they are."""

    def __init__(self, home: str, names: Dict[str, str]):
        super().__init__((home + ".__getattr__",))
        self.home = home
        self.names = names

    def _build(self, below: Any, patch: Patch) -> Any:
        def __getattr__(name: str) -> Any:
            if name in self.names and patch.active:
                from .probes import is_probe

                if not is_probe(sys._getframe(1)):
                    value = resolve(self.names[name])
                    patch.fire()
                    return value
            if below is MISSING:
                raise AttributeError("module {!r} has no attribute {!r}".format(self.home, name))
            return below(name)

        return __getattr__


def lacking(home: str, table: Table) -> Dict[str, str]:
    """The names that the imported module has lost."""
    present = vars(sys.modules[home])
    gone = [names for since, names in table.items() if running(Releases(since), home.partition(".")[0])]
    exported = set(present.get("__all__", ()))  # A lazy module has these without holding them.
    return {name: new for names in gone for name, new in names.items() if name not in present and name not in exported}


def serve(home: str, table: Table) -> Iterator[Change]:
    names = lacking(home, table)
    if names and sys.version_info >= (3, 7):
        yield Serve(home, names)
    else:  # Python 3.6 has no module `__getattr__`.
        yield from (Supply(home + "." + name, value=resolve(new), native=True) for name, new in names.items())


class ServedModule(CountingModule):
    """A removed module. It takes its names from the module `source`, which is imported at the first look-up."""

    def __init__(self, name: str, source: str, patch: Patch, names: str = ""):
        super().__init__(name, patch)
        self._source = source
        self._names = names.split()  # All public ones, if none is given.

    @property
    def __all__(self) -> Any:
        return self._names or resolve(self._source + ".__all__")

    def _look_up(self, name: str) -> Any:
        is_served = not name.startswith("_") and name in (self._names or [name])
        return resolve(self._source + "." + name) if is_served else MISSING
