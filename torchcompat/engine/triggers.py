"""Run a callback when a program first misses something, for libraries whose import cannot be waited for.

Python's own modules are in every process, and a removed package is in none. Loading the engine for them would cost
every program more than our whole import. So a trigger stands in each place, steps aside when hit, and asks again.
"""

import sys

from . import ledger
from .waiter import real_spec, stop_waiting, when_imported, when_sought

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Callable, Dict, List, Sequence


def submodule_in_import(frame: "Any") -> str:
    """The submodule for whose sake the code at `frame` asks for a `__path__`, if it is importlib."""
    return frame.f_locals["name"].rpartition(".")[2] if frame.f_code.co_name == "_find_and_load_unlocked" else ""


class Triggers:
    """Each path is a missing "package", "module.name" or "module.Class.name", or a function that raises.

    That is "module.function()" or "module.Class.method()".
    """

    def __init__(self, paths: "Sequence[str]", callback: "Callable[[], None]"):
        self._callback = callback
        self._packages = [path for path in paths if "." not in path]
        self._entries: List[ledger.Entry] = []
        members: Dict[str, List[str]] = {}
        for path in paths:
            module, _, member = path.partition(".")
            if member:
                members.setdefault(module, []).append(member)
        #: For each module, the callback that places its triggers once it is imported.
        self._waits = {name: lambda name=name: self._place(sys.modules[name], members[name]) for name in members}
        for name, place in self._waits.items():
            when_imported(name, place)
        for package in self._packages:
            when_sought(package, lambda package=package: self._hit_if_missing(package))

    def remove(self) -> None:
        while self._packages:
            when_sought(self._packages.pop(), None)
        for name, place in self._waits.items():
            stop_waiting(name, place)
        entries, self._entries = self._entries, []
        for entry in entries:
            entry.undo()

    def hit(self) -> bool:
        """False for a trigger that could not be removed, since another library holds it."""
        was_armed = bool(self._entries or self._packages)
        if was_armed:
            self.remove()
            self._callback()
        return was_armed

    def _hit_if_missing(self, package: str) -> None:
        if real_spec(package) is None:
            self.hit()

    def _place(self, module: "Any", members: "List[str]") -> None:
        if not getattr(module, "__file__", sys.base_prefix).startswith(sys.base_prefix):
            return  # A file of the user's with the same name.
        names = [member for member in members if member.isidentifier()]
        if names:
            self._put(module, "__getattr__", self._for_names(module, names))
        for member in members:
            is_function = member.endswith("()")
            class_name, _, name = member.rstrip("()").rpartition(".")
            if class_name and hasattr(module, class_name):
                owner = getattr(module, class_name)
                if is_function:
                    self._place_method(module, owner, name)
                elif not hasattr(owner, name):
                    self._put(owner, name, _Member(self, name))
            elif is_function and not class_name and hasattr(module, name):
                self._put(module, name, self._for_errors(module, name))

    def _place_method(self, module: "Any", owner: "Any", name: str) -> None:
        """`random` has each method of one instance as a function too. A copy of that must outlive the trigger."""
        self._put(owner, name, self._for_errors(owner, name))
        bound: Any = vars(module).get(name)
        if type(getattr(bound, "__self__", None)) is owner:
            forward = _named_as(bound.__func__, lambda *args, **kwargs: getattr(owner, name)(*args, **kwargs))
            self._put(module, name, forward.__get__(bound.__self__))

    def _put(self, owner: "Any", name: str, trigger: "Any") -> None:
        self._entries.append(ledger.write(owner, name, trigger))

    def _for_names(self, module: "Any", names: "List[str]") -> "Any":
        earlier = vars(module).get("__getattr__")

        def __getattr__(name: str) -> "Any":
            wanted = submodule_in_import(sys._getframe(1)) if name == "__path__" else name
            if wanted in names and self.hit():
                return getattr(module, name)
            if earlier is None:
                raise AttributeError("module {!r} has no attribute {!r}".format(module.__name__, name))
            return earlier(name)

        return __getattr__

    def _for_errors(self, module: "Any", name: str) -> "Any":
        function = getattr(module, name)

        def call(*args: "Any", **kwargs: "Any") -> "Any":
            try:
                return function(*args, **kwargs)
            except (ValueError, TypeError):
                if not self.hit():
                    raise
            return getattr(module, name)(*args, **kwargs)

        return _named_as(function, call)


def _named_as(function: "Any", other: "Any") -> "Any":
    """What `functools.wraps` does, without its import."""
    other.__name__, other.__doc__, other.__wrapped__ = function.__name__, function.__doc__, function
    return other


class _Member:
    def __init__(self, triggers: Triggers, name: str):
        self._triggers, self._name = triggers, name

    def __get__(self, instance: "Any", owner: "Any" = None) -> "Any":
        if not self._triggers.hit():
            raise AttributeError(self._name)
        return getattr(owner if instance is None else instance, self._name)
