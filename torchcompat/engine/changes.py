"""What a plan can ask for: wrap a function that exists, supply a name, or wait for a module."""

import inspect
from types import ModuleType
from typing import Any, Callable, Dict, List, Optional, Tuple

from . import ledger
from .calls import Function, Handler
from .lookup import MISSING
from .record import Plan
from .slots import Slot, slot_at
from .waiter import stop_waiting, when_imported


class Change:
    """Something that can be done and undone. `patch` is set before it starts."""

    paths: Tuple[str, ...] = ()
    patch: Any = None

    def start(self) -> None:
        raise NotImplementedError

    def stop(self) -> None:
        raise NotImplementedError

    def is_displaced(self) -> bool:
        return False

    def replaced(self) -> List[Tuple[str, Any]]:
        """Each object that it has taken the place of, after its path."""
        return []


class Rebinding(Change):
    """A new value for one object, which may stand at several paths."""

    def __init__(self, *paths: str):
        self.paths = paths
        self._slots: List[Slot] = []
        # Never emptied: TorchScript knows builtins by id(), which must not be reused.
        self._built: Dict[int, Tuple[Any, Any]] = {}

    def start(self) -> None:
        if self._makes_a_wrapper():
            from . import wrapper  # Late, since it imports wrapt, and yet before a slot takes its lock.

            self._wrapper = wrapper
        for path in self.paths:
            slot = slot_at(path)
            self._slots.append(slot)
            slot.add(self)

    def stop(self) -> None:
        while self._slots:
            self._slots.pop().remove(self)

    def is_displaced(self) -> bool:
        return any(slot.is_displaced() for slot in self._slots)

    def replaced(self) -> List[Tuple[str, Any]]:
        return [(self.paths[0], below) for below, _ in self._built.values()]

    def over(self, below: Any) -> Any:
        """What takes the place of `below`. Aliases such as torch.stft and torch.functional.stft get one wrapper."""
        if id(below) not in self._built:
            self._built[id(below)] = below, self._build(below)
        return self._built[id(below)][1]

    def _makes_a_wrapper(self) -> bool:
        return True

    def _build(self, below: Any) -> Any:
        raise NotImplementedError


class Wrap(Rebinding):
    """Show each call to `handler(original, args, kwargs)`, which answers it or returns `DECLINED`.

    counted     Each answer counts as the patch firing. Turn it off if the handler does the counting.
    fast_path   For a model's inner loop, where the way to a handler is too slow. `fast_path(original, handle)` gives
                a function, named `fast_call`, that sends the usual call straight to the original.
    script_as   TorchScript never sees the handler. It compiles this if given, else the original.
    inlined     For a Python function whose body torch.compile reads. It cannot guard on a wrapper, and so is told
                to read the same function as TorchScript.
    plain       Use a plain function and no proxy: for a method that compiled code calls on a module or an optimizer.
                With a `fast_path` it is the quickest kind, but no `__torch_function__` table can find it.
    module      The function has this module's names too, as `torch.fft` must where it is a function.
    """

    def __init__(
        self, *paths: str, handler: Handler, fast_path: Optional[Callable[[Function, Function], Function]] = None,
        script_as: Optional[Function] = None, counted: bool = True, inlined: bool = False, plain: bool = False,
        module: Any = None,
    ):  # fmt: skip
        super().__init__(*paths)
        self.handler, self.fast_path, self.script_as = handler, fast_path, script_as
        self.counted, self.inlined, self.plain, self.module = counted, inlined, plain, module

    def _build(self, below: Any) -> Any:
        if type(below) is classmethod:
            return classmethod(self._build(below.__func__))
        return below if below is MISSING else self._wrapper.intercept(below, self)


class Supply(Rebinding):
    """Bind a name that is missing, or that exists only to raise.

    Calls of a supplied function count as the patch firing, unless `counted` is off because its identity matters.
    `native` says that the value is torch's own, found under another name. `op` is what TorchScript emits for it.
    """

    def __init__(self, *paths: str, value: Any, native: bool = False, op: Optional[str] = None, counted: bool = True):
        super().__init__(*paths)
        self.value, self.native, self.op, self.counted = value, native, op, counted

    def _makes_a_wrapper(self) -> bool:
        return self.counted or isinstance(self.value, property)

    def _build(self, below: Any) -> Any:
        for _, supplied in self._built.values():
            return supplied  # One object for every path, whatever each held before.
        if isinstance(self.value, property):
            return self._wrapper.SuppliedProperty(self.value, self)
        return self._wrapper.count_calls(below, self) if self.counted and inspect.isroutine(self.value) else self.value


class Importable(Change):
    """Let `from <module> import ...` work, while the parent's attribute of that name stays what it is."""

    def __init__(self, module: ModuleType):
        self.module = module

    def start(self) -> None:
        ledger.announce(self.module.__name__, self.patch, self.module)

    def stop(self) -> None:
        ledger.announce(self.module.__name__, self.patch, MISSING)


class OnceImported(Change):
    """Make the changes of `plan` when the module `name` is there, for a library that loads its parts late."""

    def __init__(self, name: str, plan: Plan):
        self.name, self.plan = name, plan
        self._changes: Optional[List[Change]] = None
        self._made: List[Change] = []

    def start(self) -> None:
        when_imported(self.name, self._apply)

    def stop(self) -> None:
        stop_waiting(self.name, self._apply)
        made, self._made = self._made, []
        self.patch.stop(made)

    def is_displaced(self) -> bool:
        return any(change.is_displaced() for change in self._made)

    def replaced(self) -> List[Tuple[str, Any]]:
        return [each for change in self._made for each in change.replaced()]

    def _apply(self) -> None:
        try:
            if self._changes is None:
                self._changes = list(self.plan())
            self.patch.start(self._changes)
            self._made = self._changes
        except Exception as error:
            self.patch.skip(error)
