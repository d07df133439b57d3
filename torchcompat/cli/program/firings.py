"""Counting each patch's firings by the user's line, for `run --report`."""

import json
import os
import threading
from collections import Counter
from typing import Dict, NamedTuple, Optional

from torchcompat.engine import record
from torchcompat.engine.callers import caller, package_of, users_frame

from .folder import Folder

_WIDTH = 16


class Site(NamedTuple):
    """`through` is the library that made the call, if the line did not make it itself."""

    patch: str
    file: str
    line: int
    through: str
    note: str = ""


def site_of(patch: str) -> Site:
    """The user's innermost line, or failing that the innermost that is not ours."""
    nearest = caller("torchcompat")
    frame = users_frame() or nearest
    if frame is None:
        return Site(patch, "", 0, "")
    return Site(patch, frame.f_code.co_filename, frame.f_lineno or 0, "" if frame is nearest else package_of(nearest))


class _Counts:
    """Those of one process. A child may be killed at any time, so it writes each count through to its note."""

    def __init__(self, note: Optional[str]):
        self.by_site: Dict[Site, int] = {}
        self._note = note
        self._offsets: Dict[Site, int] = {}
        self._size = 0
        self._lock = threading.RLock()

    def add(self, site: Site) -> None:
        with self._lock:
            count = self.by_site[site] = self.by_site.get(site, 0) + 1
            if self._note is None:
                return
            text = str(count).ljust(_WIDTH)
            if site not in self._offsets:
                text += json.dumps(site) + "\n"
                self._offsets[site], self._size = self._size, self._size + len(text)
            try:
                # Opened each time: a program may close our descriptor, and get its number for a file of its own.
                with open(self._note, "r+b", buffering=0) as note:
                    note.seek(self._offsets[site])
                    note.write(text.encode())
            except OSError:  # The run has ended, or the disk is full. Neither is a reason to stop this process.
                self._note = None


class Tally:
    def __init__(self, folder: Folder):
        self._folder = folder
        self._started_in = os.path.join(os.getcwd(), "")
        self._by_process: Dict[int, _Counts] = {}

    def start(self) -> None:
        def count(name: str, remark: str) -> bool:
            process = os.getpid()  # A fork starts from nothing, and with a lock that nobody holds.
            if process not in self._by_process:
                note = None if self._folder.is_root() else self._folder.new_note("firings")
                self._by_process.setdefault(process, _Counts(note))
            self._by_process[process].add(site_of(name)._replace(note=remark))
            return True

        # What `torch.compiler.assume_constant_result` does: dynamo calls it as it traces, and does not read it.
        setattr(count, "_dynamo_marked_constant", True)

        def observe(patch: record.Patch, note: str) -> None:
            count(patch.name, note)

        record.observers.append(observe)

    def merged(self) -> Dict[Site, int]:
        ours = self._by_process.get(os.getpid())
        rows = list(ours.by_site.items()) if ours else []
        for note in self._folder.notes("firings"):
            whole = note.split("\n")[:-1]  # A row without its end was cut short.
            rows += [(Site(*json.loads(row[_WIDTH:])), int(row[:_WIDTH])) for row in whole]
        total: Dict[Site, int] = Counter()
        for site, count in rows:
            total[site._replace(file=self._shortened(site.file))] += count
        return total

    def _shortened(self, file: str) -> str:
        """One spelling for a file, which one process may know by a relative path and another by the whole one."""
        file = file and os.path.normpath(file)
        return file[len(self._started_in) :] if file.startswith(self._started_in) else file
