"""Run a callback once a module has been imported, without importing it.

wrapt has such a hook, but importing wrapt before torch costs up to 120 ms in every
process that never needs it, and its finder stays on `sys.meta_path` for good.
"""

import importlib
import sys
from types import ModuleType
from typing import Any, Callable


def when_imported(name: str, callback: Callable[[], None]) -> None:
    if sys.modules.get(name) is None:
        sys.meta_path.insert(0, _Finder(name, callback))
    else:
        importlib.import_module(name)  # Waits, if another thread is still importing it.
        callback()


class _Finder:
    def __init__(self, name: str, callback: Callable[[], None]):
        self.name = name
        self.callback = callback

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        if name != self.name or self not in sys.meta_path:
            return None
        # Only the finders after us: one before us has declined, or is a hook that called us.
        for finder in sys.meta_path[sys.meta_path.index(self) + 1 :]:
            spec = finder.find_spec(name, path, target) if hasattr(finder, "find_spec") else None
            if spec is not None:
                if hasattr(spec.loader, "exec_module"):
                    spec.loader = _Loader(spec.loader, self)  # type: ignore[assignment]
                return spec
        return None

    def finish(self) -> None:
        if self in sys.meta_path:
            sys.meta_path.remove(self)
            self.callback()


class _Loader:
    def __init__(self, loader: Any, finder: _Finder):
        self._loader = loader
        self._finder = finder

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loader, name)

    def exec_module(self, module: ModuleType) -> None:
        module.__loader__ = module.__spec__.loader = self._loader  # type: ignore[union-attr]
        self._loader.exec_module(module)
        self._finder.finish()
