"""Run a callback once a module has been imported. It never imports the module, and never waits for it.

wrapt has such a hook, but importing wrapt before torch costs up to 120 ms in every process that never needs it, and
its finder stays on `sys.meta_path` for good.
"""

import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Callable, Dict, List

    Callback = Callable[[], None]

_waiting: "Dict[str, List[Callback]]" = {}
_before: "Dict[str, Callback]" = {}
#: The modules whose callbacks are running. Their code has run to its end, though Python still calls them unfinished.
_finished: "List[str]" = []


def set_finder(finder: "Any", present: bool) -> None:
    """Put a finder first on `sys.meta_path`, or take it off."""
    if present and finder not in sys.meta_path:
        sys.meta_path.insert(0, finder)
    elif not present and finder in sys.meta_path:
        # A new list: an import in another thread may be walking the old one, and would skip a finder.
        sys.meta_path = [each for each in sys.meta_path if each is not finder]


def spec_behind(finder: "Any", name: str, path: "Any", target: "Any" = None) -> "Any":
    """What the finders after this one say. One before it has declined, or is a hook that has called it."""
    finders = list(sys.meta_path)
    later = finders[finders.index(finder) + 1 :] if finder in finders else []
    specs = (each.find_spec(name, path, target) for each in later if hasattr(each, "find_spec"))
    return next((spec for spec in specs if spec is not None), None)


class _Finder:
    def find_spec(self, name: str, path: "Any" = None, target: "Any" = None) -> "Any":
        spec = spec_behind(self, name, path, target) if name in _waiting else None
        if spec is not None and hasattr(spec.loader, "exec_module"):
            spec.loader = _Loader(spec.loader, name)
        return spec


_FINDER = _Finder()


class _Loader:
    def __init__(self, loader: "Any", name: str):
        self._loader, self._name = loader, name

    def __getattr__(self, name: str) -> "Any":
        return getattr(self._loader, name)

    def exec_module(self, module: "Any") -> None:
        module.__loader__ = module.__spec__.loader = self._loader
        _before.pop(self._name, lambda: None)()
        self._loader.exec_module(module)
        _arrive(self._name)


def _arrive(name: str) -> None:
    _finished.append(name)
    try:
        for callback in _waiting.pop(name, ()):
            callback()
    finally:
        _finished.remove(name)
        set_finder(_FINDER, bool(_waiting))


def _watch_to_the_end(name: str, spec: "Any") -> None:
    """For an import that began before us, here or in another thread. Python clears this flag as its last step."""
    plain = type(spec)

    def __setattr__(self: "Any", field: str, value: "Any") -> None:
        if field == "_initializing" and not value:
            object.__setattr__(self, "__class__", plain)
            if name in sys.modules:
                _arrive(name)
        object.__setattr__(self, field, value)

    spec.__class__ = type(plain.__name__, (plain,), {"__setattr__": __setattr__, "__slots__": ()})


def when_imported(name: str, callback: "Callback") -> None:
    _waiting.setdefault(name, []).append(callback)
    set_finder(_FINDER, True)
    module = sys.modules.get(name)
    if module is not None:
        spec = object.__getattribute__(module, "__dict__").get("__spec__")  # `getattr` would wake a lazy module.
        if getattr(spec, "_initializing", False) and name not in _finished:
            _watch_to_the_end(name, spec)
        if not getattr(spec, "_initializing", False) or name in _finished:  # It may have ended meanwhile.
            _arrive(name)


def before_import(name: str, callback: "Callback") -> None:
    """Just before the module's code runs, or at once if it has."""
    if name in sys.modules:
        callback()
    else:
        _before[name] = callback
        when_imported(name, lambda: None)


def stop_waiting(name: str, callback: "Callback") -> None:
    others = [each for each in _waiting.pop(name, ()) if each != callback]
    if others:
        _waiting[name] = others
    set_finder(_FINDER, bool(_waiting))
