"""The folder in which a run's child processes leave notes for the first one. It is made by the first note."""

import os

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Dict, Iterator, Optional

_PATH_VARIABLE = "_TORCHCOMPAT_RUN_FOLDER"
_ROOT_VARIABLE = "_TORCHCOMPAT_RUN_ROOT"
REPORT_VARIABLE = "_TORCHCOMPAT_RUN_REPORT"


def prepare(environment: "Dict[str, str]", report: bool) -> None:
    """Name a folder for a new run. A run inside another one has its own, unless the outer one is to report on it."""
    import tempfile

    if environment.get(REPORT_VARIABLE) and not report:
        return
    try:
        environment[_PATH_VARIABLE] = os.path.join(tempfile.gettempdir(), "torchcompat-" + os.urandom(12).hex())
    except OSError:  # Nowhere is writable, so each process speaks for itself.
        environment.pop(_PATH_VARIABLE, None)
    environment.pop(_ROOT_VARIABLE, None)
    if report:
        environment[REPORT_VARIABLE] = "1"


class Folder:
    """Made at start-up, since the program may change its environment later."""

    def __init__(self) -> None:
        # By process id: a fork is then no root, and a program that execs itself still is.
        self._root = os.environ.setdefault(_ROOT_VARIABLE, str(os.getpid()))
        # Each Python that a shell script starts is a root, and they may run side by side.
        self._path = os.environ[_PATH_VARIABLE] + "-" + self._root if _PATH_VARIABLE in os.environ else None

    def is_root(self) -> bool:
        return self._root == str(os.getpid())

    def new_note(self, kind: str, text: str = "") -> "Optional[str]":
        """The path of a new file, or None if it cannot be written."""
        if self._path is None:
            return None
        path = os.path.join(self._path, "{}-{}".format(kind, os.urandom(8).hex()))
        try:
            os.makedirs(self._path, 0o700, exist_ok=True)
            with open(path, "x", encoding="utf-8") as note:
                note.write(text)
        except OSError:
            return None
        return path

    def is_first_to_say(self, subject: str) -> bool:
        """Among the processes of this run. Where nothing can be written, each is."""
        if self._path is not None:
            try:
                os.makedirs(self._path, 0o700, exist_ok=True)
                open(os.path.join(self._path, "said-" + subject), "x").close()
            except OSError as error:
                return not isinstance(error, FileExistsError)
        return True

    def notes(self, kind: str) -> "Iterator[str]":
        if self._path and os.path.isdir(self._path):
            for name in sorted(os.listdir(self._path)):
                if name.startswith(kind + "-"):
                    with open(os.path.join(self._path, name), encoding="utf-8") as note:
                        yield note.read()

    def remove(self) -> None:
        if self._path and os.path.isdir(self._path):
            import shutil

            shutil.rmtree(self._path, ignore_errors=True)
