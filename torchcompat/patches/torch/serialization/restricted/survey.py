"""Listing the names that a pickle uses, without making any object. It is read only once a name needs trust."""

from typing import IO, Any, Dict, List, Set

from torchcompat.engine.api import Args

from .instructions import Name, Reader
from .limits import Load

#: How a file uses a name: it holds it as a value, calls it, or makes an object of it without a call.
HELD, CALLED, CREATED = "held", "called", "created"
#: It gives such an object the state of an nn.Module.
GIVEN_LAYERS = "given layers"
#: Every release's nn.Module has this attribute, and no other class is likely to.
_KEY_OF_A_LAYER = "_forward_pre_hooks"


class _Made:
    def __init__(self, name: Name):
        self.name = name


class Survey(Reader):
    def __init__(self, file: IO[bytes], this_load: Load):
        super().__init__(file, this_load, encoding="latin1")
        self.uses: Dict[Name, Set[str]] = {}

    def _note(self, name: Name, use: str) -> _Made:
        self.uses.setdefault(name, set()).add(use)
        return _Made(name)

    def reduce(self, maker: Any, args: Any) -> None:
        """The builder refuses a call of what is no name. It is better to say which names are not trusted."""
        super().reduce(maker, args) if type(maker) is Name else self.append(None)

    def value_of(self, name: Name) -> None:
        self._note(name, HELD)

    def call(self, name: Name, args: Args) -> _Made:
        return self._note(name, CALLED)

    def create(self, name: Name, args: Args, keywords: Any) -> _Made:
        if args or keywords:  # The class's own `__new__` gets them.
            self._note(name, CALLED)
        return self._note(name, CREATED)

    def create_on(self, name: Name, base: Name, content: Any) -> _Made:
        return self._note(name, CREATED)

    def storage(self, kind: Name, fields: List[Any]) -> None:
        pass

    def add(self, target: Any, items: List[Any]) -> None:
        pass

    def set_items(self, target: Any, items: List[Any]) -> None:
        """Of a dict it keeps only whether it is empty, and whether it is the state of a layer."""
        if type(target) is dict and items:
            has_layers = any(type(key) is str and key == _KEY_OF_A_LAYER for key in items[::2])
            target[_KEY_OF_A_LAYER if has_layers else "another key"] = None

    def set_state(self, target: Any, state: Any) -> None:
        if type(target) is _Made and type(state) is dict and _KEY_OF_A_LAYER in state:
            self._note(target.name, GIVEN_LAYERS)
