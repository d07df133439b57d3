"""What a process says last: the report, then the option that cures the error that it died of.

It is an exit handler and no `sys.excepthook`, so the traceback, the exit code and the user's own hook stay as they are.
"""

import sys

from .folder import Folder

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, NoReturn, Optional

    from .firings import Tally

#: How subprocess, torchrun and mp.spawn say that a child died, without saying of what.
_CHILD_DIED = {"CalledProcessError", "ChildFailedError", "ProcessExitedException"}


class Exit:
    """Stands for `sys.exit`. Many a train.py ends in `except Exception: traceback.print_exc(); sys.exit(1)`."""

    def __init__(self) -> None:
        self.__wrapped__ = sys.exit
        self.__module__, self.__name__, self.__qualname__, self.__doc__ = "sys", "exit", "exit", sys.exit.__doc__
        #: The traceback being handled at a failing exit. As text, since the error would keep its frames' tensors.
        self.handled: "Optional[str]" = None

    def __call__(self, *status: "Any") -> "NoReturn":
        error, self.handled = sys.exc_info()[1], None
        if isinstance(error, Exception) and any(each is not None and each != 0 for each in status):
            self.handled = as_text(error)
        self.__wrapped__(*status)

    def __reduce__(self) -> str:
        return "exit"  # Pickled by name, as the builtin is.


def as_text(error: BaseException) -> str:
    import traceback

    return "".join(traceback.format_exception(type(error), error, error.__traceback__))


def _fatal_error() -> "Optional[BaseException]":
    """Python keeps the error that ended the program in `last_value`. At a prompt that is merely the latest one."""
    return None if hasattr(sys, "ps1") else getattr(sys, "last_value", None)


def name_the_option(error: "Optional[BaseException]" = None) -> None:
    """The last line after a plain import: of this error in a cell, or of the one that ended the program."""
    error = error or _fatal_error()
    if isinstance(error, Exception):
        from .hints import hint_without_run

        hint = hint_without_run(as_text(error))
        if hint:
            say(hint + "\n")


def finish(folder: Folder, tally: "Optional[Tally]", leaving: Exit) -> None:
    error = _fatal_error()
    lines = []
    try:
        if tally is not None and folder.is_root():
            from .report import render

            lines.append(render(tally.merged()))
        text = as_text(error) if isinstance(error, Exception) else leaving.handled
        if text is not None:
            from .hints import hint_for

            hint = hint_for(text)
            if hint is None and type(error).__name__ in _CHILD_DIED:
                hint = next(folder.notes("hint"), None)
            elif hint is not None and not folder.is_root():
                folder.new_note("hint", hint)
            lines += [hint] if hint else []
    finally:
        if folder.is_root():
            folder.remove()
    if lines:
        say("\n".join(lines) + "\n")


def say(text: str) -> None:
    # Where both streams go to one file, what stdout still holds would otherwise come after us.
    for stream, addition in ((sys.stdout, ""), (sys.stderr, text)):
        try:
            stream.write(addition)
            stream.flush()
        except (AttributeError, OSError, ValueError):  # Closed, or absent as under pythonw.
            continue
