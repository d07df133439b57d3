"""Wrapping librosa's functions in all of their homes, without loading a module that the user has not asked for."""

import sys
from typing import Any, Callable, Iterator, Optional

from torchcompat.engine.api import Change, Function, Handler, OnceImported, Wrap, find
from torchcompat.engine.wrapper import innermost

#: Where each package has defined its functions, in any release.
_FILES = {
    "core": "audio constantq convert harmonic notation pitch spectrum streaming time_frequency",
    "display": "image signal",
    "feature": "inverse rhythm spectral utils",
    "util": "files utils",
}
_SINGLE = "beat decompose display effects filters onset segment sequence"
MODULES = ["librosa." + name for name in _SINGLE.split()] + [
    "librosa.{}.{}".format(package, name) for package, names in _FILES.items() for name in names.split()
]

#: From a function's package, name and value: its handler, or None to leave it alone.
Chooser = Callable[[str, str, Function], Optional[Handler]]


class Functions(OnceImported):
    """Wraps the chosen functions that a module defines, once it is imported."""

    def __init__(self, module: str, choose: Chooser, counted: bool = True):
        super().__init__(module, self._plan)
        self.choose, self.counted = choose, counted

    def stop(self) -> None:
        super().stop()
        self._spread()

    def _apply(self) -> None:
        super()._apply()
        self._spread()

    def _plan(self) -> Iterator[Change]:
        for name, value in list(vars(sys.modules[self.name]).items()):
            # Asked of the type: a lazily loaded module would load, or raise, at any question put to itself.
            if hasattr(type(value), "__get__") and self._defines(name, innermost(value)):
                handler = self.choose(self.name.split(".")[1], name, innermost(value))
                if handler is not None:
                    yield Wrap("{}.{}".format(self.name, name), handler=handler, counted=self.counted)

    def _defines(self, name: str, function: Any) -> bool:
        """A deprecated alias, such as `beat.tempo`, carries another module's name but is a function of its own."""
        origin = getattr(function, "__module__", None) or ""
        return origin == self.name or (origin in MODULES and innermost(find(origin + "." + name)) is not function)

    def _spread(self) -> None:
        """Imports and lazy look-ups copy a function into other homes at any time. Bring those copies up to date."""
        homes = [vars(home) for name, home in list(sys.modules.items()) if name.partition(".")[0] == "librosa" and home]
        for change in self._changes or ():
            name, current = change.paths[0].rpartition(".")[2], find(change.paths[0])
            for home in homes:
                if name in home and innermost(home[name]) is innermost(current):
                    home[name] = current


def in_every_module(choose: Chooser, counted: bool = True) -> Iterator[Change]:
    return (Functions(module, choose, counted) for module in MODULES)
