"""Run code written for one torch release on the others.

Importing this package turns the patches on: at once if torch is loaded, else as
soon as it is. It never imports torch itself.
"""

import os as _os
import sys as _sys

from . import patches as _patches
from .engine import settings as _settings
from .engine.registry import Registry as _Registry

TYPE_CHECKING = False  # A process without torch has no time to import `typing`.
if TYPE_CHECKING:
    import typing as _typing

    from . import ops as ops
    from .engine.status import Report as _Report
del TYPE_CHECKING

#: A build puts the commit in the place of "+source".
__version__ = "0.2+source"
__all__ = ["device", "disable", "enable", "original", "own", "report", "trust", "written_for"]

# After importlib.reload, as notebooks do it, only the first registry knows what there is to undo.
_registry: _Registry = globals().get("_registry") or _Registry(package=_patches)
#: Opt-in patches that `run` has made defaults.
_defaults: "_typing.List[str]" = []


def enable(*names: str) -> None:
    """Turn on these patches, groups or libraries; with no name, the default patches.

    A patch that this torch does not need stays out of the way even so.
    """
    chosen = (
        _registry.select(names, "enable()")
        if names
        else [each for each in _registry.patches if each.default or each.name in _defaults]
    )
    _registry.switch(chosen, True, by_name=bool(names))


def disable(*names: str) -> None:
    """Turn off these patches, groups or libraries; with no name, restore torch whole."""
    _registry.switch(_registry.select(names or ["all"], "disable()"), False)


def report() -> "_Report":
    """Each patch's `name`, `group`, `state`, `fired` count and `detail`. It prints as a table."""
    return _registry.report()


def original(obj: "_typing.Any") -> "_typing.Any":
    """torch's own version of a patched function or method. Anything else comes back as it is.

    Raises LookupError for a function that this torch lacks altogether.
    """
    from .engine.wrapper import unwrap

    return unwrap(obj)


def trust(*names: str) -> None:
    """Let checkpoints hold the classes that a module defines ("glow"), or one global ("pkg.Class")."""
    _settings.trusted.update(_settings.checked_names(names, "trust()"))


def own(*packages: str) -> None:
    """Treat these installed packages as your own code, which gets stand-ins, a declared release and the device."""
    _settings.own.update(_settings.checked_packages(packages, "own()"))
    if "torchcompat.engine.callers" in _sys.modules:
        _sys.modules["torchcompat.engine.callers"].is_users.cache_clear()


def written_for(release: "_typing.Optional[str]") -> None:
    """Give your own code this release's meaning, such as "1.2", for calls that changed silently. None undoes it."""
    _settings.written_for = None if release is None else _settings.checked_release(release, "written_for()")
    _registry.follow(_settings.WRITTEN_FOR_VARIABLE, release is not None)


def device(name: "_typing.Optional[str]") -> None:
    """Send hard-coded CUDA to this device, such as "cpu". None undoes it."""
    _settings.device = None if name is None else _settings.checked_device(name, "device()")
    _registry.follow(_settings.DEVICE_VARIABLE, name is not None)


def _obey(environment: "_typing.Mapping[str, str]") -> None:
    variable = _settings.TRUST_VARIABLE
    trust(*_settings.checked_names(_settings.split_names(environment.get(variable, "")), variable))
    variable = _settings.OWN_VARIABLE
    own(*_settings.checked_packages(_settings.split_names(environment.get(variable, "")), variable))
    variable = _settings.WRITTEN_FOR_VARIABLE
    if environment.get(variable, "").strip():
        written_for(_settings.checked_release(environment[variable], variable))
    variable = _settings.DEVICE_VARIABLE
    if environment.get(variable, "").strip():
        device(_settings.checked_device(environment[variable], variable))
    _registry.configure(environment)


class _Package(type(_sys)):  # type: ignore[misc]
    """Loads `torchcompat.ops`, which needs torch, on first use. Python 3.6 has no module `__getattr__`."""

    def __getattr__(self, name: str) -> "_typing.Any":
        if name != "ops":
            raise AttributeError("module {!r} has no attribute {!r}".format(__name__, name))
        return __import__(__name__ + ".ops", fromlist=["snake"])


def _is_the_command() -> bool:
    """Whether `python -m torchcompat` or the `torchcompat` script is importing us."""
    from .engine.callers import caller

    frame = caller("torchcompat")
    script = _os.path.basename("".join(getattr(_sys, "argv", [])[:1]))
    by_name = script in ("torchcompat", "torchcompat.exe", "torchcompat-script.py")
    return by_name or (frame is not None and frame.f_globals.get("__name__") == "runpy")


_sys.modules[__name__].__class__ = _Package
#: A bad variable stops a program's import. The command reports it instead, and `doctor` carries on.
_bad_variable: "_typing.Optional[ValueError]" = None
try:
    _obey(_os.environ)
except ValueError as _error:
    if not _is_the_command():
        raise
    _bad_variable = _error
_registry.start()
if _registry.plans:  # A library was there before us.
    from .engine.stale import warn_of_stale_references as _warn_of_stale_references

    _warn_of_stale_references(_registry.plans)
