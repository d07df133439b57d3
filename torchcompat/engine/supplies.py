"""Classes and modules to supply, which count their uses as a supplied function does."""

import builtins
import functools
import importlib
import re
import sys
from importlib.machinery import ModuleSpec
from operator import attrgetter
from types import ModuleType
from typing import Any, Iterator, List, Mapping, Optional, Tuple

from .changes import Change, Rebinding, Supply
from .lookup import find
from .probes import caller_has_fallback
from .record import Patch

_SUPPLIED = "Supplied by torchcompat."


class SupplyClass(Rebinding):
    """Bind a class of ours. Each instance counts as the patch firing.

    The class is pickled under its first path, where a release that has it natively finds its own.
    """

    def __init__(self, *paths: str, value: type):
        super().__init__(*paths)
        self.value: Any = value

    def _build(self, below: Any) -> Any:
        initialize, patch = self.value.__init__, self.patch

        @functools.wraps(initialize)
        def __init__(*args: Any, **kwargs: Any) -> None:
            patch.fire()
            initialize(*args, **kwargs)

        self.value.__init__ = __init__
        self.value.__module__, _, self.value.__name__ = self.paths[0].rpartition(".")
        self.value.__qualname__ = self.value.__name__
        return self.value


def module_of(path: str) -> str:
    """Of a name in a module, or in one of its classes."""
    return without_classes(path.rpartition(".")[0] or path)


def without_classes(path: str) -> str:
    """The module of a class such as torch.nn.Module. A module's path stays as it is."""
    return re.sub(r"(\.[A-Z]\w*)+$", "", path)


def resolve(path: str) -> Any:
    """A builtin, a module, or a name in a module or class. After a leading dot, the module is under `patches`."""
    if "." not in path:
        return getattr(builtins, path) if hasattr(builtins, path) else importlib.import_module(path)
    home = module_of(path)
    return attrgetter(path[len(home) + 1 :])(importlib.import_module(home, "torchcompat.patches"))


class SuppliedModule(ModuleType):
    """A module of ours that loads its members on first use. A look-up counts as the patch firing.

    `source` is a dict, or the path of a module that is imported on first use. It gives `names`, or else all.
    Without a `patch`, look-ups are neither counted nor hidden from probes.
    """

    def __init__(self, name: str, patch: Optional[Patch], source: Any, names: str = ""):
        super().__init__(name, _SUPPLIED)
        self.__spec__ = ModuleSpec(name, None)
        self._patch, self._source, self._names = patch, source, names.split()

    def _values(self) -> Mapping[str, Any]:
        is_path = isinstance(self._source, str)
        return vars(importlib.import_module(self._source, "torchcompat.patches")) if is_path else self._source

    @property
    def __all__(self) -> List[str]:
        return self._names or sorted(name for name in self._values() if not name.startswith("_"))

    def __dir__(self) -> List[str]:
        return self.__all__

    def __getattr__(self, name: str) -> Any:
        is_listed = not name.startswith("__") and name in (self._names or self._values())
        if not is_listed:
            return self._unlisted(name)
        if self._patch is not None:
            if caller_has_fallback(self._patch, name, sys._getframe(1)):
                return self._unlisted(name)
            self._patch.fire()
        return self._values()[name]

    def _unlisted(self, name: str) -> Any:
        raise AttributeError("module {!r} has no attribute {!r}".format(self.__name__, name))

    def __reduce__(self) -> Tuple[Any, ...]:
        return importlib.import_module, (self.__name__,)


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
