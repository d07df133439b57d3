"""Run a callback once a module has been imported, without importing it.

wrapt has such a hook, but importing wrapt before torch costs up to 120 ms in every
process that never needs it, and its finder stays on `sys.meta_path` for good.
"""

import importlib
import sys
from types import ModuleType
from typing import Any, Callable, Dict, List

Callback = Callable[[], None]


class _Finder:
    """On `sys.meta_path` for as long as a callback waits."""

    def __init__(self) -> None:
        self.waiting: Dict[str, List[Callback]] = {}

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        finders = list(sys.meta_path) if name in self.waiting else []
        if self not in finders:
            return None
        # Only the finders after us: one before us has declined, or is a hook that called us.
        for finder in finders[finders.index(self) + 1 :]:
            spec = finder.find_spec(name, path, target) if hasattr(finder, "find_spec") else None
            if spec is not None:
                if hasattr(spec.loader, "exec_module"):
                    spec.loader = _Loader(spec.loader, name)  # type: ignore[assignment]
                return spec
        return None


_FINDER = _Finder()


class _Loader:
    def __init__(self, loader: Any, name: str):
        self._loader = loader
        self._name = name

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loader, name)

    def exec_module(self, module: ModuleType) -> None:
        module.__loader__ = module.__spec__.loader = self._loader  # type: ignore[union-attr]
        self._loader.exec_module(module)
        for callback in list(_FINDER.waiting.get(self._name, ())):
            stop_waiting(self._name, callback)
            callback()


def when_imported(name: str, callback: Callback) -> None:
    if sys.modules.get(name) is not None:
        importlib.import_module(name)  # Waits, if another thread is still importing it.
        callback()
        return
    _FINDER.waiting.setdefault(name, []).append(callback)
    if _FINDER not in sys.meta_path:
        sys.meta_path.insert(0, _FINDER)


def stop_waiting(name: str, callback: Callback) -> None:
    others = [each for each in _FINDER.waiting.pop(name, ()) if each != callback]
    if others:
        _FINDER.waiting[name] = others
    if not _FINDER.waiting and _FINDER in sys.meta_path:
        # A new list: an import in another thread may be walking the old one, and would skip a finder.
        sys.meta_path = [finder for finder in sys.meta_path if finder is not _FINDER]
