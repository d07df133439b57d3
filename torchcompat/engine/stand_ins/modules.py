"""The module objects that the user's code gets."""

import sys
from importlib.machinery import PathFinder
from typing import Any, Dict, Iterator, List

from torchcompat.engine.api import Change, Supply
from torchcompat.engine.callers import LIBRARIES, caller, is_users, package_of, passed_over
from torchcompat.engine.supplies import SuppliedModule

from .catalogue import Catalogue

_made: Dict[str, "StandIn"] = {}


def gets_stand_ins(frame: Any) -> bool:
    if frame is None or package_of(frame) in LIBRARIES:
        return False
    passed_over.add(package_of(frame))
    return is_users(frame.f_code.co_filename)


class StandIn(SuppliedModule):
    """A supplied package, which makes its submodules on first use and explains what it lacks."""

    def __init__(self, name: str, catalogue: Catalogue):
        part = catalogue.parts.get(name)
        if part is not None and part.names:
            super().__init__(name, None, "." + part.source, part.names)
        else:
            super().__init__(name, None, {})
        self._catalogue = catalogue
        self.__doc__ = "torchcompat's stand-in. It has only {}.".format(catalogue.summary)
        self.__path__: List[str] = []
        self.__package__ = name

    @property
    def __all__(self) -> List[str]:
        return [name for name in self.__dir__() if not name.startswith("_")]

    def _unlisted(self, name: str) -> Any:
        path = "{}.{}".format(self.__name__, name)
        if not self._catalogue.has_module(path):
            raise AttributeError(self._catalogue.lacks(path))
        vars(self)[name] = stand_in(path, self._catalogue)
        return vars(self)[name]

    def __setattr__(self, name: str, value: Any) -> None:
        # Binding a submodule is the last thing for which an import needs the parent in sys.modules.
        if isinstance(value, StandIn) and sys.modules.get(self.__name__) is self:
            del sys.modules[self.__name__]
        super().__setattr__(name, value)

    def __dir__(self) -> List[str]:
        return self._catalogue.submodules(self.__name__) + self._catalogue.names(self.__name__)

    def __repr__(self) -> str:
        return "<module {!r} (torchcompat's stand-in)>".format(self.__name__)


def stand_in(name: str, catalogue: Catalogue) -> StandIn:
    return _made.get(name) or _made.setdefault(name, StandIn(name, catalogue))


class _ForUsers:
    """An attribute of a real package that only the user's code finds. What the package itself binds comes first."""

    def __init__(self, path: str, catalogue: Catalogue, fire: Any):
        self.path = path
        self.catalogue = catalogue
        self.fire = fire

    def __get__(self, module: Any, owner: Any = None) -> StandIn:
        if module is None or not gets_stand_ins(caller()):
            raise AttributeError("module {!r} has no attribute {!r}".format(*self.path.split(".")))
        self.fire()
        return stand_in(self.path, self.catalogue)


def complete(catalogue: Catalogue, fire: Any) -> Iterator[Change]:
    """Give an installed package the parts that it has lost, as TensorFlow 2 lost `contrib`, and apex `amp`."""
    real = sys.modules.get(catalogue.package)
    if real is None or isinstance(real, StandIn):
        return
    base = type(real)

    def __setattr__(self: Any, name: str, value: Any) -> None:
        if not (name in lost and isinstance(value, StandIn)):  # As an import does, for all to see.
            base.__setattr__(self, name, value)

    folders = list(getattr(real, "__path__", ()))
    paths = {name: "{}.{}".format(catalogue.package, name) for name in catalogue.submodules(catalogue.package)}
    lost = {
        name: _ForUsers(path, catalogue, fire)
        for name, path in paths.items()
        if not hasattr(real, name) and PathFinder.find_spec(path, folders) is None
    }
    if lost:
        completed = type(base.__name__, (base,), dict(lost, __setattr__=__setattr__, __slots__=()))
        yield Supply(catalogue.package + ".__class__", value=completed)
