"""What `torchcompat run` adds to the plain import, in the program and in every Python that it starts.

Python imports this file at start-up, because `run` puts its folder first on PYTHONPATH. Where a script has replaced
PYTHONPATH, torchcompat-run.pth puts the folder back.

Every child process pays for what happens here. So this file only sets hooks, and those load `torchcompat.cli.program`
when they have work for it. A child may be any Python, so the file must parse on Python 2 as well.
"""

import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:  # Only type comments use these, which ruff does not read.
    from typing import Any, NoReturn, Optional  # noqa: F401

    from torchcompat.cli.program.firings import FiringCounter  # noqa: F401
    from torchcompat.cli.program.folder import SharedFolder  # noqa: F401

_HERE = os.path.dirname(os.path.abspath(__file__))
# `torchcompat.cli.run` sets these, and says what each holds.
_PATH_VARIABLE = "_TORCHCOMPAT_RUN_PATH"
_FOLDER_VARIABLE = "_TORCHCOMPAT_RUN_FOLDER"
_ROOT_VARIABLE = "_TORCHCOMPAT_RUN_ROOT"
_REPORT_VARIABLE = "_TORCHCOMPAT_RUN_REPORT"


class _Exit:
    """Takes the place of `sys.exit`, to remember the error that was being handled when the program gave up.

    Many a train.py ends in `except Exception: traceback.print_exc(); sys.exit(1)`.
    """

    def __init__(self):
        # type: () -> None
        self.__wrapped__ = sys.exit
        self.__module__ = "sys"
        self.__name__ = self.__qualname__ = "exit"
        self.__doc__ = sys.exit.__doc__
        #: It is kept as text, since the error itself would keep the tensors of its frames alive.
        self.handled_traceback = None  # type: Optional[str]

    def __call__(self, *status):
        # type: (*Any) -> NoReturn
        self.handled_traceback = None
        error = sys.exc_info()[1]
        is_a_failure = any(each is not None and each != 0 for each in status)
        if is_a_failure and isinstance(error, Exception):
            from torchcompat.cli.program.ending import traceback_text

            self.handled_traceback = traceback_text(error)
        self.__wrapped__(*status)

    def __reduce__(self):
        # type: () -> str
        return "exit"  # It is pickled by name, as the builtin is.


class _Hooks:
    """It reads the variables at start-up, since the program may change its environment later."""

    def __init__(self):
        # type: () -> None
        # The root is known by its process id. So a fork is no root, and a program that execs itself still is.
        self._root_id = os.environ.setdefault(_ROOT_VARIABLE, str(os.getpid()))
        # Each Python that a shell script starts is a root. They may run side by side, so each has its own folder.
        prefix = os.environ.get(_FOLDER_VARIABLE)
        self._folder_path = None if prefix is None else prefix + "-" + self._root_id
        self._counter = None  # type: Optional[FiringCounter]
        self._exit = _Exit()

    def install(self):
        # type: () -> None
        import atexit

        from torchcompat import _name_the_cure
        from torchcompat.engine import ledger, waiter

        # The engine loads its records with the first library that it patches.
        waiter.when_imported("torchcompat.engine.record", self._start_notices)
        if os.environ.get(_REPORT_VARIABLE):
            from torchcompat.cli.program.firings import FiringCounter

            self._counter = FiringCounter(self._shared_folder())
            self._counter.start()
        ledger.write(sys, "exit", self._exit)
        atexit.unregister(_name_the_cure)  # That is the plain import's last line, which ours replaces.
        atexit.register(self._at_exit)  # It is registered before the program's handlers, so it runs after them.

    def _shared_folder(self):
        # type: () -> SharedFolder
        from torchcompat.cli.program.folder import SharedFolder

        return SharedFolder(self._folder_path, self._root_id)

    def _start_notices(self):
        # type: () -> None
        from torchcompat.cli.program import notices

        notices.start(self._shared_folder())

    def _at_exit(self):
        # type: () -> None
        has_failed = hasattr(sys, "last_value") or self._exit.handled_traceback is not None
        folder_is_in_use = self._folder_path is not None and os.path.isdir(self._folder_path)
        if has_failed or folder_is_in_use or self._counter is not None:
            from torchcompat.cli.program.ending import finish

            finish(self._shared_folder(), self._counter, self._exit.handled_traceback)


def _run_the_shadowed_sitecustomize():
    # type: () -> None
    ours = sys.modules.pop("sitecustomize")
    try:
        __import__("sitecustomize")
    except ImportError as error:
        if getattr(error, "name", "sitecustomize") != "sitecustomize":
            raise
    finally:
        sys.modules.setdefault("sitecustomize", ours)


def _import_torchcompat():
    # type: () -> None
    """It is imported by its location, since this may be a checkout, or the Python of another environment."""
    if "torchcompat" in sys.modules:
        return
    import importlib.util

    package = os.path.dirname(os.path.dirname(_HERE))
    spec = importlib.util.spec_from_file_location("torchcompat", os.path.join(package, "__init__.py"))
    assert spec is not None and spec.loader is not None
    module = sys.modules["torchcompat"] = importlib.util.module_from_spec(spec)
    try:
        spec.loader.exec_module(module)
    except ValueError as error:  # A bad setting. Python would print it, and run the program without us.
        sys.stderr.write("torchcompat: {}\n".format(error))
        sys.stderr.flush()
        os._exit(2)
    except BaseException:
        del sys.modules["torchcompat"]
        raise


def _obey_the_file_of_the_importer(importer):
    # type: (Any) -> bool
    """The program's own `import torchcompat` runs no code of ours, and so would find no file of settings."""
    path = importer.get("__file__")
    if str(importer.get("__name__")).startswith("torchcompat") or not path or not os.path.isfile(path):
        return False
    from torchcompat.engine import settings_file

    file = settings_file.nearest(path)
    if not file or not settings_file.is_users_code(path):
        return False
    from torchcompat.cli.program import late_file

    late_file.obey(file)
    return True


def _apply_the_settings_of_run():
    # type: () -> None
    from torchcompat.engine import settings, settings_file, waiter
    from torchcompat.patches import STAND_INS, registry

    registry.make_default("stand-ins", STAND_INS)
    if settings.file is not None:
        os.environ[settings_file.INHERITED] = settings.file
    else:
        waiter.when_imported_again("torchcompat", _obey_the_file_of_the_importer)
    # `--path` has added these folders to PYTHONPATH too, but a shell script may have replaced that since.
    folders = os.environ.get(_PATH_VARIABLE, "").split(os.pathsep)
    sys.path[:0] = [folder for folder in folders if folder and folder not in sys.path]


sys.path[:] = [path for path in sys.path if os.path.normcase(os.path.abspath(path)) != os.path.normcase(_HERE)]
try:
    _run_the_shadowed_sitecustomize()
finally:
    if sys.version_info >= (3, 6):
        _import_torchcompat()
        _apply_the_settings_of_run()
        _Hooks().install()
