"""Our one import finder. It runs callbacks as a module is looked for or imported, and answers for supplied modules.

It never imports a module, and never waits for one. wrapt has such a hook, but importing wrapt before torch costs up to
120 ms in every process that never needs it, and its finder stays on `sys.meta_path` for good.
"""

import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Callable, Dict, List

    Callback = Callable[[], None]
    #: It takes a module's name and its parent's path, and gives the spec of a module of ours, or None.
    Supplier = Callable[[str, Any], Any]

#: By the name of a module: the callbacks for after its code has run, for just before, and for each search for it.
_waiting: "Dict[str, List[Callback]]" = {}
_before: "Dict[str, Callback]" = {}
_sought: "Dict[str, Callback]" = {}
_suppliers: "List[Supplier]" = []
#: The modules whose callbacks are running. Their code has run to its end, though Python still calls them unfinished.
_finished: "List[str]" = []


def real_spec(name: str, path: "Any" = None, target: "Any" = None) -> "Any":
    """What the finders after ours say. One before it has declined, or is a hook that has called it."""
    finders: Any = list(sys.meta_path)
    later = finders[finders.index(_FINDER) + 1 :] if _FINDER in finders else []
    specs = (each.find_spec(name, path, target) for each in later if hasattr(each, "find_spec"))
    return next((spec for spec in specs if spec is not None), None)


class _Finder:
    def find_spec(self, name: str, path: "Any" = None, target: "Any" = None) -> "Any":
        if name in _sought:
            _sought[name]()
        for supplier in _suppliers[::-1]:
            spec = supplier(name, path)
            if spec is not None:
                return spec
        spec = real_spec(name, path, target) if name in _waiting else None
        if spec is not None and hasattr(spec.loader, "exec_module"):
            spec.loader = _Loader(spec.loader, name)
        return spec


_FINDER: "Any" = _Finder()


def _place_the_finder() -> None:
    """It is first on `sys.meta_path` while it has work, and off it otherwise."""
    has_work = bool(_waiting or _sought or _suppliers)
    if has_work and _FINDER not in sys.meta_path:
        sys.meta_path.insert(0, _FINDER)
    elif not has_work and _FINDER in sys.meta_path:
        # A new list: an import in another thread may be walking the old one, and would skip a finder.
        sys.meta_path = [each for each in sys.meta_path if each is not _FINDER]


def set_supplier(supplier: "Supplier", present: bool) -> None:
    """Add or remove one. The latest is asked first."""
    others = [each for each in _suppliers if each != supplier]
    _suppliers[:] = [*others, supplier] if present else others
    _place_the_finder()


def when_sought(name: str, callback: "Any") -> None:
    """Each time that the module is looked for, whether or not it is installed. None ends that."""
    if callback is None:
        _sought.pop(name, None)
    else:
        _sought[name] = callback
    _place_the_finder()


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
        _place_the_finder()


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
    _place_the_finder()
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


def when_imported_again(name: str, callback: "Callable[[Dict[str, Any]], bool]") -> None:
    """At each import of a module that is loaded, with the importer's globals, until the callback returns True.

    Each import statement asks the module's spec whether the module is still loading. That is the only sign of it.
    """
    spec: Any = sys.modules[name].__spec__
    plain = type(spec)

    def is_loading(self: "Any") -> bool:
        if callback(sys._getframe(1).f_globals):
            spec.__class__ = plain
        return False

    spec.__class__ = type(plain.__name__, (plain,), {"_initializing": property(is_loading), "__slots__": ()})


def stop_waiting(name: str, callback: "Callback") -> None:
    others = [each for each in _waiting.pop(name, ()) if each != callback]
    if others:
        _waiting[name] = others
    _place_the_finder()
