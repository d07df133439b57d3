"""Counting each patch's firings by the user's line, for `run --report`."""

import json
import os
import threading
from collections import Counter
from typing import Dict, NamedTuple, Optional

from torchcompat.engine import record
from torchcompat.engine.callers import caller, package_of, users_frame

from .folder import SharedFolder

#: A row of a child's note is a count and then its `Site` as JSON. The count is padded, so that it can be overwritten.
_COUNT_WIDTH = 16


class Site(NamedTuple):
    """Where a patch fired. `through` is the library that made the call, if the line did not make it itself."""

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


class _ProcessCounts:
    """A child may be killed at any time, so it writes each new count to its note at once. The root has no note."""

    def __init__(self, note: Optional[str]):
        self.by_site: Dict[Site, int] = {}
        self._note = note
        self._offsets: Dict[Site, int] = {}
        self._size = 0
        self._lock = threading.RLock()

    def add(self, site: Site) -> None:
        with self._lock:
            self.by_site[site] = self.by_site.get(site, 0) + 1
            if self._note is not None:
                self._write(self._note, site)

    def _write(self, path: str, site: Site) -> None:
        """Append the site's row, or overwrite the count in the row that it has."""
        text = str(self.by_site[site]).ljust(_COUNT_WIDTH)
        if site not in self._offsets:
            text += json.dumps(site) + "\n"
            self._offsets[site] = self._size
            self._size += len(text)
        try:
            # It is opened each time, since a program may close our descriptor and reuse the number for its own file.
            with open(path, "r+b", buffering=0) as note:
                note.seek(self._offsets[site])
                note.write(text.encode())
        except OSError:  # The run has ended, or the disk is full. Neither is a reason to stop this process.
            self._note = None


class FiringCounter:
    def __init__(self, folder: SharedFolder):
        self._folder = folder
        self._started_in = os.path.join(os.getcwd(), "")
        self._by_process: Dict[int, _ProcessCounts] = {}

    def start(self) -> None:
        def count(name: str, remark: str) -> bool:
            process = os.getpid()  # A fork must neither repeat its parent's counts nor inherit a lock that is held.
            if process not in self._by_process:
                note = None if self._folder.is_root() else self._folder.new_note("firings")
                self._by_process.setdefault(process, _ProcessCounts(note))
            self._by_process[process].add(site_of(name)._replace(note=remark))
            return True

        # This is the mark of `torch.compiler.assume_constant_result`. Dynamo then calls it without tracing it.
        setattr(count, "_dynamo_marked_constant", True)

        def observe(patch: record.Patch, note: str) -> None:
            count(patch.name, note)

        record.observers.append(observe)

    def totals(self) -> Dict[Site, int]:
        """The counts of this process and of all its children."""
        ours = self._by_process.get(os.getpid())
        rows = list(ours.by_site.items()) if ours else []
        for note in self._folder.notes("firings"):
            complete_rows = note.split("\n")[:-1]  # A child that was killed may have left half a row.
            for row in complete_rows:
                count_text, site_text = row[:_COUNT_WIDTH], row[_COUNT_WIDTH:]
                rows.append((Site(*json.loads(site_text)), int(count_text)))
        total: Dict[Site, int] = Counter()
        for site, count in rows:
            total[site._replace(file=self._shortened(site.file))] += count
        return total

    def _shortened(self, file: str) -> str:
        """One spelling for a file, which one process may know by a relative path and another by the whole one."""
        file = file and os.path.normpath(file)
        return file[len(self._started_in) :] if file.startswith(self._started_in) else file
