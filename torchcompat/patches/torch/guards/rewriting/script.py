"""Rewriting the script of `python script.py`, when the guard is on before it starts.

Python compiles that script in C. First, though, it asks `sys.path_hooks` whether the file is an archive, and if a
hook says yes it calls `runpy._run_module_as_main` instead. Options, arguments and the exit stay Python's own.
"""

import os
import runpy
import sys
from functools import partial
from importlib.machinery import SourceFileLoader
from types import CodeType, TracebackType
from typing import Any, Optional

from torchcompat.engine import ledger
from torchcompat.engine.api import Change
from torchcompat.engine.callers import is_users

from .syntax import compile_watched


class MainScript(Change):
    def start(self) -> None:
        if not hasattr(sys.modules.get("__main__"), "__file__"):  # Else it is running already.
            sys.path_hooks.append(_claim)

    def stop(self) -> None:
        _withdraw()


def _withdraw() -> None:
    if _claim in sys.path_hooks:
        sys.path_hooks.remove(_claim)


def _claim(path: str) -> Any:
    """The interpreter's own question is the only one with no Python caller."""
    if sys._getframe().f_back is not None or not os.path.isfile(path) or not is_users(path):
        raise ImportError("not the user's main script")
    try:
        with open(path, "rb") as file:
            code = compile_watched(file.read(), path)
    except (OSError, SyntaxError, ValueError) as error:  # Python reports these itself, or runs the file as bytecode.
        raise ImportError("not Python source") from error
    entry = ledger.Entry(runpy, "_run_module_as_main")
    entry.put(partial(_run, entry, path, code))
    return code  # Anything but None.


def _run(entry: ledger.Entry, path: str, code: CodeType, *_: Any) -> None:
    entry.undo()
    while _claim in sys.path_hooks:  # Two patches may have asked.
        _withdraw()
    sys.path_importer_cache[path] = None
    # Python has put the supposed archive where a script's folder belongs.
    del sys.path[0]
    if not getattr(sys.flags, "safe_path", False):
        sys.path.insert(0, os.path.dirname(os.path.abspath(path) if os.name == "nt" else os.path.realpath(path)))
    namespace = vars(sys.modules["__main__"])
    namespace.update(__file__=path, __cached__=None, __loader__=SourceFileLoader("__main__", path))
    try:
        exec(code, namespace)
    except SystemExit:
        raise
    except BaseException:
        hook = ledger.Entry(sys, "excepthook")
        hook.put(partial(_report_without_our_frame, hook))
        raise


def _report_without_our_frame(
    hook: ledger.Entry, kind: type, error: BaseException, trace: Optional[TracebackType]
) -> None:
    hook.undo()
    trace = trace and trace.tb_next
    hook.earlier(kind, error.with_traceback(trace), trace)
