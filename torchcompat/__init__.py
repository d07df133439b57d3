"""Run code written for one torch release on the others.

Importing this package turns the patches on: at once if torch is loaded, else as
soon as it is. It never imports torch itself.
"""

import importlib as _importlib
import os as _os
import sys as _sys
import types as _types
import typing as _typing

from .engine.collector import PausedCollector as _PausedCollector

with _PausedCollector():
    from .engine import settings as _settings
    from .engine.registry import Registry as _Registry
    from .engine.stale import warn_of_stale_references as _warn_of_stale_references
    from .engine.status import Report as _Report
    from .patches import PATCHES as _PATCHES

if _typing.TYPE_CHECKING:
    from . import ops as ops

#: A build puts the commit in the place of "+source".
__version__ = "0.2+source"
__all__ = ["device", "disable", "enable", "original", "report", "trust", "written_for"]

# Opt-in patches come last, so that they wrap the default ones and see each call first.
_patches = sorted(_PATCHES, key=lambda patch: not patch.default)
# After importlib.reload, as notebooks do it, only the first registry knows what there is to undo.
_registry: _Registry = globals().get("_registry") or _Registry(_patches)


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
    _registry.follow(_settings.WRITTEN_FOR_VARIABLE, release is not None)


def device(name: _typing.Optional[str]) -> None:
    """Send hard-coded CUDA to this device, such as "cpu". None undoes it."""
    _settings.device = None if name is None else _settings.checked_device(name, "device()")
    _registry.follow(_settings.DEVICE_VARIABLE, name is not None)


def _obey(environment: _typing.Mapping[str, str]) -> None:
    variable = _settings.TRUST_VARIABLE
    trust(*_settings.checked_names(_settings.split_names(environment.get(variable, "")), variable))
    variable = _settings.WRITTEN_FOR_VARIABLE
    if environment.get(variable, "").strip():
        written_for(_settings.checked_release(environment[variable], variable))
    variable = _settings.DEVICE_VARIABLE
    if environment.get(variable, "").strip():
        device(_settings.checked_device(environment[variable], variable))
    _registry.configure(environment)


class _Package(_types.ModuleType):
    """Loads `torchcompat.ops`, which needs torch, on first use. Python 3.6 has no module `__getattr__`."""

    def __getattr__(self, name: str) -> _types.ModuleType:
        if name != "ops":
            raise AttributeError("module {!r} has no attribute {!r}".format(__name__, name))
        return _importlib.import_module(".ops", __name__)


def _is_the_command() -> bool:
    """Whether `python -m torchcompat` or the `torchcompat` script is importing us."""
    frame: _typing.Any = _sys._getframe(2)
    while frame is not None and frame.f_code.co_filename.startswith("<frozen importlib"):
        frame = frame.f_back
    script = _os.path.basename("".join(getattr(_sys, "argv", [])[:1]))
    by_name = script in ("torchcompat", "torchcompat.exe", "torchcompat-script.py")
    return by_name or (frame is not None and frame.f_globals.get("__name__") == "runpy")


_sys.modules[__name__].__class__ = _Package
#: A bad variable stops a program's import. The command reports it instead, and `doctor` carries on.
_bad_variable: _typing.Optional[ValueError] = None
try:
    _obey(_os.environ)
except ValueError as _error:
    if not _is_the_command():
        raise
    _bad_variable = _error
_registry.start()
_warn_of_stale_references(_registry.plans)
