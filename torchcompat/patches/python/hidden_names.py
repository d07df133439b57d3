"""Hiding supplied names and modules from the lines that test for them.

Such a test tells a library which torch it has. Given a yes, Lightning drops apex for an autocast that cannot cast,
transformers renames the keys of its checkpoints, and Asteroid builds other filters. A plain use works for everyone.
"""

import importlib
import sys
from types import ModuleType
from typing import Any, Dict, List, Tuple

from torchcompat.engine import ledger, probes
from torchcompat.engine.api import Change, Supply, find
from torchcompat.engine.callers import is_ours
from torchcompat.engine.importers import current_import, spec_for
from torchcompat.engine.lookup import NO_NAMES, withheld
from torchcompat.engine.waiter import real_spec, set_supplier


class HiddenNames(Change):
    """A module with a supplied name gets a class with a descriptor for it. A supplied module is found through us."""

    def __init__(self) -> None:
        self._classes: Dict[str, Supply] = {}

    def start(self) -> None:
        probes.rule = self.patch
        ledger.watchers.append(self._update)
        for path in list(ledger.supplied):
            self._update(path)

    def stop(self) -> None:
        probes.rule = None
        ledger.watchers.remove(self._update)
        set_supplier(self._spec_of, False)
        while withheld:
            sys.modules.setdefault(*withheld.popitem())
        while self._classes:
            self._classes.popitem()[1].stop()

    def _update(self, path: str) -> None:
        home, _, name = path.rpartition(".")
        module, (patch, value) = find(home), ledger.supplied.get(path, (None, None))
        if name.startswith("__") or home.startswith("torchcompat"):
            return
        if patch and type(module) is ModuleType:
            kind = type("module", (_Module,), {"__module__": "builtins", NO_NAMES: True})
            self._classes[home] = Supply(home + ".__class__", value=kind)
            self.patch.start([self._classes[home]])
        if isinstance(module, _Module) and patch and vars(module).get(name) is value:
            setattr(type(module), name, _HiddenName(path))
        withheld.pop(path, None)
        if isinstance(value, ModuleType) and sys.modules.get(path) is value:
            withheld[path] = sys.modules.pop(path)
            vars(value).setdefault("__path__", [])
            set_supplier(self._spec_of, True)

    def _spec_of(self, name: str, path: Any) -> Any:
        parent = name.rpartition(".")[0]
        if parent in withheld and name not in withheld and not any(withheld[parent].__path__):
            _withhold_again(parent)  # The import ends here, since there is no such module.
        if name not in withheld or ("." not in name and real_spec(name)):  # The path may have grown.
            return None
        request = current_import()
        if probes.caller_has_fallback(ledger.supplied[name][0], name, request.frame):
            return None
        if request.needs_the_true_name():
            _withhold_at_first_use(name)
        return spec_for(withheld[name], request.needs_the_true_name())


def _withhold_again(name: str) -> None:
    if name in withheld and sys.modules.get(name) is withheld[name]:
        del sys.modules[name]


def _withhold_at_first_use(name: str) -> None:
    """pickle and a submodule's import need it in `sys.modules` for a moment. Later, every test would find it."""
    module = withheld[name]
    plain = type(module)

    def used_as(method: str) -> Any:
        def use(self: ModuleType, attribute: str, *value: Any) -> Any:
            if not attribute.startswith("__"):
                object.__setattr__(self, "__class__", plain)
                _withhold_again(name)
            return getattr(plain, method)(self, attribute, *value)

        return use

    if "_is_watched" not in vars(plain):
        members = {method: used_as(method) for method in ("__getattribute__", "__setattr__")}
        watched = type(plain.__name__, (plain,), {**members, "_is_watched": True, "__slots__": (), NO_NAMES: True})
        object.__setattr__(module, "__class__", watched)


class _Module(ModuleType):
    def __dir__(self) -> List[str]:
        hidden, frame = vars(type(self)), sys._getframe(1)
        return [
            each
            for each in super().__dir__()
            if not (type(hidden.get(each)) is _HiddenName and hidden[each].hides(self, frame))
        ]

    def __setattr__(self, name: str, value: Any) -> None:
        # An import binds each module to its parent, and would put the module torch.tensor over the function.
        if withheld.get(self.__name__ + "." + name, self) is not value or value is self:
            super().__setattr__(name, value)

    def __reduce__(self) -> Tuple[Any, ...]:
        """cloudpickle and dill know a module by its exact class."""
        return importlib.import_module, (self.__name__,)


class _HiddenName:
    """The value stays in the module's own namespace."""

    def __init__(self, path: str):
        self._path, self._name = path, path.rpartition(".")[2]

    def hides(self, module: Any, frame: Any) -> bool:
        patch, value = ledger.supplied.get(self._path, (None, self))
        # A library that was told no may fill the gap itself, and must then find its own work.
        return vars(module).get(self._name) is value and probes.caller_has_fallback(patch, self._name, frame)

    def __get__(self, module: Any, owner: Any = None) -> Any:
        if module is None:
            return self
        if self._name in vars(module) and not self.hides(module, sys._getframe(1)):
            if not is_ours(sys._getframe(1).f_code.co_filename):
                ledger.used.add(self._path)
            return vars(module)[self._name]
        raise AttributeError("module {!r} has no attribute {!r}".format(module.__name__, self._name))

    def __set__(self, module: Any, value: Any) -> None:
        vars(module)[self._name] = value

    def __delete__(self, module: Any) -> None:
        if vars(module).pop(self._name, self) is self:
            raise AttributeError(self._name)
