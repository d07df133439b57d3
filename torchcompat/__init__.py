"""Run code written for one torch release on the others.

Importing this package turns the patches on: at once if torch is loaded, else as
soon as it is. It never imports torch itself.
"""

import gc as _gc
import importlib as _importlib
import os as _os
import sys as _sys
import types as _types
import typing as _typing

# A full collection over torch's objects, set off by ours, would take longer than all of our import.
_collecting = _gc.isenabled()
_gc.disable()
try:
    from .engine import settings as _settings
    from .engine.import_hook import when_imported as _when_imported
    from .engine.registry import Registry as _Registry
    from .engine.registry import split_names as _split_names
    from .engine.status import Report as _Report
    from .patches import PATCHES as _PATCHES
finally:
    if _collecting:
        _gc.enable()

if _typing.TYPE_CHECKING:
    from . import ops as ops

__version__ = "0.1.0"
__all__ = ["disable", "enable", "original", "report", "trust", "written_for"]

_registry = _Registry(_PATCHES)


def enable(*names: str) -> None:
    """Turn on these patches or groups; with no name, the default patches.

    A patch that this torch does not need stays out of the way even so.
    """
    _registry.switch(_registry.select(names, "enable()") if names else _registry.defaults, True)


def disable(*names: str) -> None:
    """Turn off these patches or groups; with no name, restore torch whole."""
    _registry.switch(_registry.select(names or ["all"], "disable()"), False)


def report() -> _Report:
    """Each patch's `name`, `group`, `state`, `fired` count and `detail`. It prints as a table."""
    return _registry.report()


def original(obj: _typing.Any) -> _typing.Any:
    """torch's own version of a patched function or method. Anything else comes back as it is.

    Raises LookupError for a function that this torch lacks altogether.
    """
    from .engine.wrapper import unwrap

    return unwrap(obj)


def trust(*names: str) -> None:
    """Let checkpoints hold the classes that a module defines ("glow"), or one global ("pkg.Class")."""
    _settings.trusted.update(_settings.checked_names(names, "trust()"))


def written_for(release: _typing.Optional[str]) -> None:
    """Give your own code this release's meaning, such as "1.2", for calls that changed silently. None undoes it."""
    _settings.written_for = None if release is None else _settings.checked_release(release, "written_for()")
    patches = [patch for patch in _PATCHES if patch.group == _settings.WRITTEN_FOR_GROUP]
    _registry.plan_again(patches, on=release is not None)


def _obey(environment: _typing.Mapping[str, str]) -> None:
    variable = _settings.TRUST_VARIABLE
    trust(*_settings.checked_names(_split_names(environment.get(variable, "")), variable))
    variable = _settings.WRITTEN_FOR_VARIABLE
    if environment.get(variable, "").strip():
        written_for(_settings.checked_release(environment[variable], variable))
    _registry.configure(environment)


class _Package(_types.ModuleType):
    """Loads `torchcompat.ops`, which needs torch, on first use. Python 3.6 has no module `__getattr__`."""

    def __getattr__(self, name: str) -> _types.ModuleType:
        if name != "ops":
            raise AttributeError("module {!r} has no attribute {!r}".format(__name__, name))
        return _importlib.import_module(".ops", __name__)


_sys.modules[__name__].__class__ = _Package
_obey(_os.environ)
_when_imported("torch", _registry.start)
