"""Hiding supplied names from the libraries that test for them.

Such a test tells a library which torch it has. Given a yes, Lightning drops apex for an autocast that cannot cast,
transformers renames the keys of its checkpoints, and Asteroid builds other filters. A plain use works for everyone.
"""

import importlib
import sys
from types import ModuleType
from typing import Any, Dict, List, Tuple

from torchcompat.engine import Supply, changes, find
from torchcompat.engine.callers import is_ours, is_users
from torchcompat.engine.effects import Effect
from torchcompat.engine.ledger import Ledger


class Veils(Effect):
    """Gives each module that holds a supplied name a class, with a descriptor for that name."""

    def __init__(self) -> None:
        super().__init__()
        self._veiled: Dict[ModuleType, Ledger] = {}

    def start(self) -> None:
        for path in changes.new_names:
            self._cover(path)
        changes.watchers.append(self._cover)

    def stop(self) -> None:
        changes.watchers.remove(self._cover)
        while self._veiled:
            self._veiled.popitem()[1].undo(self.patch)

    def _cover(self, path: str) -> None:
        home, _, name = path.rpartition(".")
        module = find(home) if path.startswith("torch.") and "._" not in path else None
        if type(module) is ModuleType:
            self._veiled[module] = ledger = Ledger()
            kind = type("module", (_VeiledModule,), {"__module__": "builtins", changes.NO_NAMES: True})
            ledger.apply(self.patch, [Supply(home + ".__class__", value=kind)])
        if isinstance(module, _VeiledModule):
            setattr(type(module), name, _Veil(name, self))


class _VeiledModule(ModuleType):
    def __dir__(self) -> List[str]:
        veils, caller = vars(type(self)), sys._getframe(1)
        return [name for name in super().__dir__() if type(veils.get(name)) is not _Veil or veils[name].shows(caller)]

    def __reduce__(self) -> Tuple[Any, ...]:
        """cloudpickle and dill know a module by its exact class."""
        return importlib.import_module, (self.__name__,)


class _Veil:
    """The value stays in the module's own namespace."""

    def __init__(self, name: str, veils: Veils):
        self._name = name
        self._veils = veils
        self._holds_ours = True

    def shows(self, caller: Any) -> bool:
        filename = caller.f_code.co_filename
        if not self._holds_ours or is_users(filename) or is_ours(filename):
            return True
        from .probing import is_probe

        if not is_probe(filename, caller.f_lineno, self._name):
            return True
        self._veils.patch.fire()
        return False

    def __get__(self, module: Any, owner: Any = None) -> Any:
        if module is None:
            return self
        if self._name in vars(module) and self.shows(sys._getframe(1)):
            return vars(module)[self._name]
        raise AttributeError("module {!r} has no attribute {!r}".format(module.__name__, self._name))

    def __set__(self, module: Any, value: Any) -> None:
        # A library that was told no may fill the gap itself, and must then find its own work.
        self._holds_ours = is_ours(sys._getframe(1).f_code.co_filename)
        vars(module)[self._name] = value

    def __delete__(self, module: Any) -> None:
        if self._name not in vars(module):
            raise AttributeError(self._name)
        del vars(module)[self._name]
