"""Classes and modules to supply, which count their uses as a supplied function does."""

import functools
import importlib
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any, Dict, Iterator, List, Tuple

from .changes import MISSING, Change, Supply, find
from .record import Patch

_SUPPLIED = "Supplied by torchcompat."


class SupplyClass(Change):
    """Bind a class of ours. Each instance counts as the patch firing.

    The class is pickled under its first home, where a release that has it natively finds its own.
    """

    def __init__(self, *paths: str, value: type):
        super().__init__(paths)
        self.value: Any = value

    def _build(self, below: Any, patch: Patch) -> Any:
        initialize = self.value.__init__

        @functools.wraps(initialize)
        def __init__(*args: Any, **kwargs: Any) -> None:
            patch.fire()
            initialize(*args, **kwargs)

        self.value.__init__ = __init__
        self.value.__module__, _, self.value.__name__ = self.paths[0].rpartition(".")
        self.value.__qualname__ = self.value.__name__
        return self.value


class CountingModule(ModuleType):
    """A module that holds no function of ours to count calls, so a look-up counts as the patch firing."""

    def __init__(self, name: str, patch: Patch):
        super().__init__(name, _SUPPLIED)
        self.__spec__ = ModuleSpec(name, None)
        self._patch = patch

    def _look_up(self, name: str) -> Any:
        """The value, or MISSING."""
        raise NotImplementedError

    def __getattr__(self, name: str) -> Any:
        value = self._look_up(name)
        if value is MISSING:
            raise AttributeError("module {!r} has no attribute {!r}".format(self.__name__, name))
        self._patch.fire()
        return value

    def __reduce__(self) -> Tuple[Any, ...]:
        return importlib.import_module, (self.__name__,)


class ListedModule(CountingModule):
    """A module of constants and aliases."""

    def __init__(self, name: str, names: Dict[str, Any], patch: Patch):
        super().__init__(name, patch)
        self._names = names
        self.__all__ = sorted(names)

    def _look_up(self, name: str) -> Any:
        return self._names.get(name, MISSING)

    def __dir__(self) -> List[str]:
        return self.__all__


def new_module(name: str) -> ModuleType:
    """Libraries ask `importlib.util.find_spec` about a module, which raises for an imported one without a spec."""
    module = ModuleType(name, _SUPPLIED)
    module.__spec__ = ModuleSpec(name, None)
    return module


def supply_missing(home: str, **values: Any) -> Iterator[Change]:
    """The functions and classes that the module `home` lacks, and the module too if need be."""
    if find(home) is None:
        yield Supply(home, value=new_module(home))
    for name, value in values.items():
        path = "{}.{}".format(home, name)
        if find(path) is None:
            yield SupplyClass(path, value=value) if isinstance(value, type) else Supply(path, value=value)


def parameters_of(function: Any) -> Tuple[str, ...]:
    """The named parameters of a Python function. `inspect.signature` is too slow to call often at import."""
    while hasattr(function, "__wrapped__"):
        function = function.__wrapped__
    code = function.__code__
    return code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]
