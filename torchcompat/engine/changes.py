"""What a plan can ask for: wrap a function that exists, or supply a name."""

import inspect
import sys
from types import ModuleType
from typing import Any, Callable, Dict, List, Optional, Tuple

from .calls import Function, Handler
from .record import Patch

#: The value of a name that does not exist.
MISSING: Any = object()
#: Marks a class whose descriptors only guard the names of its instances.
NO_NAMES = "_torchcompat_holds_no_names"
#: The paths that default patches have added to a library, and what is called with each one more.
new_names: List[str] = []
watchers: List[Callable[[str], None]] = []


def find(path: str) -> Any:
    """The object at a dotted path in what is already imported, or None."""
    if path in sys.modules:
        return sys.modules[path]
    parent, _, name = path.rpartition(".")
    owner = find(parent) if parent else None
    return None if owner is None else look_up(owner, name, None)


def look_up(owner: Any, name: str, default: Any) -> Any:
    """Reads namespaces directly, which triggers neither torch's lazy imports nor its deprecation warnings.

    `inspect.getattr_static` would do, but is slow enough to double the time of our import.
    """
    if name in getattr(owner, "__dict__", ()):
        return owner.__dict__[name]
    for namespace in owner.__mro__ if isinstance(owner, type) else (owner, *type(owner).__mro__):
        names = getattr(namespace, "__dict__", {})
        if name in names and NO_NAMES not in names:
            return names[name]
    return default


class Change:
    """A new value for one object, which may have several homes."""

    def __init__(self, paths: Tuple[str, ...]):
        self.paths = paths
        # Never emptied: TorchScript knows builtins by id(), which must not be reused.
        self._built: Dict[int, Tuple[Any, Any]] = {}

    def over(self, below: Any, patch: Patch) -> Any:
        """What takes the place of `below`. Homes that shared an object still do."""
        if id(below) not in self._built:
            self._built[id(below)] = below, self._build(below, patch)
            if below is MISSING and patch.default:
                self._announce()
        return self._built[id(below)][1]

    def _build(self, below: Any, patch: Patch) -> Any:
        raise NotImplementedError

    def replaced(self) -> List[Any]:
        """Each object that it has taken the place of."""
        return [below for below, _ in self._built.values()]

    def _announce(self) -> None:
        for path in [path for path in self.paths if len(self.paths) == 1 or find(path) is None]:
            new_names.append(path)
            for watcher in watchers:
                watcher(path)


class Wrap(Change):
    """Show each call to `handler(original, args, kwargs)`, which answers it or returns `DECLINED`.

    Each answer counts as the patch firing, unless `counted` is off and the handler does the counting.
    TorchScript never sees the handler: it compiles `script_as` if given, else the original. Set `inlined` for a
    Python function whose body torch.compile reads: it cannot guard on a wrapper, and then reads the original.
    Set `plain` instead for a Python method that compiled code calls on a module or an optimizer.
    With `module`, the function has that module's names too, as `torch.fft` must on the releases where it is a function.
    """

    def __init__(
        self,
        *paths: str,
        handler: Handler,
        script_as: Optional[Function] = None,
        counted: bool = True,
        inlined: bool = False,
        plain: bool = False,
        module: Optional[ModuleType] = None,
    ):
        super().__init__(paths)
        self.handler = handler
        self.script_as = script_as
        self.counted = counted
        self.inlined = inlined
        self.plain = plain
        self.module = module

    def _build(self, below: Any, patch: Patch) -> Any:
        from .wrapper import intercept

        return below if below is MISSING else intercept(below, patch, self)


class Supply(Change):
    """Bind a name that is missing, or that exists only to raise.

    Calls of a supplied function count as the patch firing, unless `counted` is off because its
    identity matters. `native` says that the value is torch's own, found under another name.
    `op` is the operator that TorchScript emits for it.
    """

    def __init__(self, *paths: str, value: Any, native: bool = False, op: Optional[str] = None, counted: bool = True):
        super().__init__(paths)
        self.counted = counted
        self.value = value
        self.native = native
        self.op = op

    def _build(self, below: Any, patch: Patch) -> Any:
        from .wrapper import count_calls

        for _, supplied in self._built.values():
            return supplied  # One object for every home, whatever each held before.
        return count_calls(below, patch, self) if self.counted and inspect.isroutine(self.value) else self.value
