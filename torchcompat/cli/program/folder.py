"""The temporary folder in which the child processes of a run leave notes for the first process, which is the root."""

import os
from typing import Iterator, Optional


class SharedFolder:
    """The folder is made when the first note is written. `path` is None if there is nowhere to write."""

    def __init__(self, path: Optional[str], root_id: str):
        self._path = path
        self._root_id = root_id

    def is_root(self) -> bool:
        """Whether this process is the root."""
        return self._root_id == str(os.getpid())

    def new_note(self, kind: str, text: str = "") -> Optional[str]:
        """Write a new file, and return its path. None if it cannot be written."""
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
        """Whether no process of this run has asked about the subject before. If nothing can be written, it is True."""
        if self._path is None:
            return True
        try:
            os.makedirs(self._path, 0o700, exist_ok=True)
            open(os.path.join(self._path, "said-" + subject), "x").close()
        except OSError as error:
            return not isinstance(error, FileExistsError)
        return True

    def notes(self, kind: str) -> Iterator[str]:
        """The text of each note of this kind."""
        if self._path and os.path.isdir(self._path):
            for name in sorted(os.listdir(self._path)):
                if name.startswith(kind + "-"):
                    with open(os.path.join(self._path, name), encoding="utf-8") as note:
                        yield note.read()

    def remove(self) -> None:
        if self._path and os.path.isdir(self._path):
            import shutil

            shutil.rmtree(self._path, ignore_errors=True)
