"""Wrapping librosa's functions in all of their homes, without loading a module that the user has not asked for."""

import sys
from collections import defaultdict
from typing import Any, Callable, Dict, Iterator, List, Optional

from torchcompat.engine import Change, Function, Wrap, find
from torchcompat.engine.calls import Handler
from torchcompat.engine.effects import Effect
from torchcompat.engine.import_hook import stop_waiting, when_imported
from torchcompat.engine.ledger import Ledger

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

_ledgers: Dict[str, Ledger] = defaultdict(Ledger)
_layers: Dict[str, List["Functions"]] = defaultdict(list)


class Functions(Effect):
    """Wraps the chosen functions that a module defines, once it is imported. A higher `rank` sees a call earlier."""

    def __init__(self, module: str, choose: Chooser, rank: int):
        super().__init__()
        self.module = module
        self.choose = choose
        self.rank = rank
        self.changes: Optional[List[Change]] = None

    def start(self) -> None:
        when_imported(self.module, self._arrive)

    def stop(self) -> None:
        stop_waiting(self.module, self._arrive)
        if self in _layers[self.module]:
            _restack(self.module, [layer for layer in _layers[self.module] if layer is not self])

    def _arrive(self) -> None:
        try:
            if self.changes is None:
                self.changes = list(self._plan())
            if self.changes:
                _restack(self.module, _layers[self.module] + [self])
        except Exception as error:
            self.patch.skip(error)

    def _plan(self) -> Iterator[Change]:
        for name, value in list(vars(sys.modules[self.module]).items()):
            # Asked of the type: a lazily loaded module would load, or raise, at any question put to itself.
            if hasattr(type(value), "__get__") and self._defines(name, value):
                handler = self.choose(self.module.split(".")[1], name, _bare(value))
                if handler is not None:
                    yield Wrap("{}.{}".format(self.module, name), handler=handler)

    def _defines(self, name: str, function: Any) -> bool:
        """A deprecated alias, such as `beat.tempo`, carries another module's name but is a function of its own."""
        origin = getattr(function, "__module__", None) or ""
        return origin == self.module or (origin in MODULES and _bare(find(origin + "." + name)) is not _bare(function))


def in_every_module(choose: Chooser, rank: int) -> List[Change]:
    return [Functions(module, choose, rank) for module in MODULES]


def _bare(value: Any) -> Any:
    from torchcompat.engine.wrapper import innermost  # Late, since it imports wrapt.

    return innermost(value)


def _restack(module: str, layers: List[Functions]) -> None:
    old, ledger = _layers[module], _ledgers[module]
    for layer in reversed(old):
        ledger.undo(layer.patch)
    _layers[module] = sorted(layers, key=lambda layer: layer.rank)
    for layer in _layers[module]:
        ledger.apply(layer.patch, layer.changes or [])
    _spread({change.paths[0] for layer in old + layers for change in layer.changes or []})


def _spread(paths: Any) -> None:
    """Imports and lazy look-ups copy a function into other homes at any time. Bring those copies up to date."""
    homes = [vars(home) for name, home in list(sys.modules.items()) if name.partition(".")[0] == "librosa" and home]
    for path in paths:
        name, current = path.rpartition(".")[2], find(path)
        for home in homes:
            if name in home and _bare(home[name]) is _bare(current):
                home[name] = current
