"""Run code written for one torch release on the others.

Importing this package turns the patches on: at once if torch is loaded, else as
soon as it is. It never imports torch itself.
"""

import atexit as _atexit
import os as _os
import sys as _sys

from .engine import settings as _settings
from .engine import settings_file as _settings_file
from .engine import waiter as _waiter
from .patches import registry as _registry

TYPE_CHECKING = False  # A process without torch has no time to import `typing`.
if TYPE_CHECKING:
    import typing as _typing

    from . import ops as ops
    from .engine.status import Report as _Report
del TYPE_CHECKING

#: A build puts the commit in the place of "+source".
__version__ = "0.3+source"
__all__ = ["device", "disable", "enable", "original", "own", "report", "trust", "written_for"]

#: By `importlib.reload`, as notebooks do it.
_is_reloaded = "enable" in globals()


def enable(*names: str) -> None:
    """Turn on these patches, groups or libraries; with no name, the default patches.

    A patch that this torch does not need stays out of the way even so.
    """
    chosen = _registry.select(names, "enable()") if names else list(filter(_registry.is_default, _registry.patches))
    _registry.switch(chosen, True, by_name=bool(names))
    _follow_the_program(True)


def disable(*names: str) -> None:
    """Turn off these patches, groups or libraries; with no name, restore torch whole."""
    _registry.switch(_registry.select(names or ["all"], "disable()"), False)
    if not names or "all" in names:
        _follow_the_program(False)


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
    _obey({"trust": names}, "trust()")


def own(*packages: str) -> None:
    """Treat these installed packages as your own code, which gets stand-ins, a declared release and the device."""
    _obey({"own": packages}, "own()")


def written_for(release: "_typing.Optional[str]") -> None:
    """Give your own code the meanings of these releases, such as "1.2" or "1.8, librosa=0.8.1". None undoes it."""
    given = _settings.NOTHING if release is None else release
    _obey({"written-for": given.split(",") if isinstance(given, str) else [given]}, "written_for()")


def device(name: "_typing.Optional[str]") -> None:
    """Send hard-coded CUDA to "cpu", or with "auto" do so only where there is no GPU. None undoes it."""
    _obey({"device": [_settings.NOTHING if name is None else name]}, "device()")


def _obey(values: "_typing.Mapping[str, _typing.Sequence[str]]", call: str) -> None:
    from .engine.options import obey

    obey(_registry, values, lambda key: call)


def _obey_file_and_variables() -> None:
    file = _settings_file.in_force()
    if file is not None and not _is_the_command():  # Each command looks for the file of the code that it is given.
        from .engine.options import obey_file

        obey_file(_registry, *file)
    if any(variable in _os.environ for variable in _settings.VARIABLES.values()):
        from .engine.options import obey_variables

        obey_variables(_registry, _os.environ)
    of_packages = _settings_file.of_packages()
    if of_packages:
        from .engine.published import obey_each_on_import

        obey_each_on_import(_registry, of_packages)


def _follow_the_program(on: bool) -> None:
    """Into its spawned workers, and into a kernel's cells, whose shell is made after `run` has imported us."""
    for module, callback in (("multiprocessing.reduction", _reach_workers), ("torch", _watch_cells)):
        _waiter.stop_waiting(module, callback)
        if on:
            _waiter.when_imported(module, callback)


def _reach_workers() -> None:
    from .engine.workers import send_with_each_process

    send_with_each_process(_registry)


def _name_the_cure(cell: "_typing.Any" = None) -> None:
    """At exit, and after each of IPython's cells. Only an error loads the code that words the line."""
    error = getattr(_sys, "last_value", None) if cell is None else cell.error_in_exec
    if isinstance(error, Exception):
        from .cli.program.ending import name_the_option

        name_the_option(None if cell is None else error)


def _watch_cells() -> None:
    shell = getattr(_sys.modules.get("IPython"), "get_ipython", lambda: None)()
    if shell is not None and _name_the_cure not in shell.events.callbacks["post_run_cell"]:
        shell.events.register("post_run_cell", _name_the_cure)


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
#: A bad file or variable stops a program's import. The command reports it instead, and `doctor` carries on.
_bad_variable: "_typing.Optional[ValueError]" = None
try:
    _obey_file_and_variables()
except ValueError as _error:
    if not _is_the_command():
        raise
    _bad_variable = _error
_registry.start()
if not _is_reloaded:
    _atexit.register(_name_the_cure)
    _watch_cells()
    _follow_the_program(True)
if _registry.plans:  # A library was there before us.
    from .engine.stale import warn_of_stale_references as _warn_of_stale_references

    _warn_of_stale_references(_registry.plans)
