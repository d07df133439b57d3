"""What a process prints last: the report, and then a hint about the error that ended it.

This runs in an exit handler and not in `sys.excepthook`, so the traceback, the exit code and the user's own hook stay
as they are. The modules that word the report and the hint are large, and are imported only when there is one.
"""

import sys
from contextlib import suppress
from typing import TYPE_CHECKING, Optional

from .folder import SharedFolder

if TYPE_CHECKING:
    from .firings import FiringCounter

#: The errors with which subprocess, torchrun and mp.spawn say that a child died, without saying why.
_CHILD_DIED = {"CalledProcessError", "ChildFailedError", "ProcessExitedException"}
#: What a stream raises if it is closed, or is None as under pythonw.
_STREAM_ERRORS = AttributeError, OSError, ValueError


def traceback_text(error: BaseException) -> str:
    import traceback

    return "".join(traceback.format_exception(type(error), error, error.__traceback__))


def _fatal_error() -> Optional[BaseException]:
    """Python keeps the error that ended the program in `last_value`. At a prompt that is merely the latest one."""
    return None if hasattr(sys, "ps1") else getattr(sys, "last_value", None)


def name_the_option(error: Optional[BaseException] = None) -> None:
    """After a plain import, print the hint for a notebook cell's error, or else for the one that ended the program."""
    error = error or _fatal_error()
    if isinstance(error, Exception):
        from .hints import hint_without_run

        hint = hint_without_run(traceback_text(error))
        if hint:
            print_to_stderr(hint + "\n")


def finish(folder: SharedFolder, counter: "Optional[FiringCounter]", handled_traceback: Optional[str]) -> None:
    """The end of a process under `run`. `handled_traceback` is that of an error whose handler called `sys.exit(1)`."""
    lines = []
    try:
        if counter is not None and folder.is_root():
            from .report import render

            lines.append(render(counter.totals()))
        hint = _hint(folder, handled_traceback)
        if hint:
            lines.append(hint)
    finally:
        if folder.is_root():
            folder.remove()
    if lines:
        print_to_stderr("\n".join(lines) + "\n")


def _hint(folder: SharedFolder, handled_traceback: Optional[str]) -> Optional[str]:
    """A child also leaves its hint in the folder, so that a parent which fails because of it can repeat the hint."""
    error = _fatal_error()
    traceback = traceback_text(error) if isinstance(error, Exception) else handled_traceback
    if traceback is None:
        return None
    from .hints import hint_for

    hint = hint_for(traceback)
    if hint is None and type(error).__name__ in _CHILD_DIED:
        return next(folder.notes("hint"), None)
    if hint is not None and not folder.is_root():
        folder.new_note("hint", hint)
    return hint


def print_to_stderr(text: str) -> None:
    # Where both streams go to one file, what stdout still holds would otherwise come after our text.
    with suppress(*_STREAM_ERRORS):
        sys.stdout.flush()
    with suppress(*_STREAM_ERRORS):
        sys.stderr.write(text)
        sys.stderr.flush()
