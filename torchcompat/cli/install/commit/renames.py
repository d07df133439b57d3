"""The renames of a commit, and the journal from which they are undone.

No file is overwritten or deleted: an old one is renamed into the workspace. The journal is on disk before the first
rename, and the commit counts once the journal is gone. It does not record progress, since the files show that.
"""

import glob
import hashlib
import json
import os
import sys
import sysconfig
from contextlib import suppress
from importlib.util import source_from_cache
from pathlib import Path
from typing import Any, Callable, Dict, Iterable, Iterator, List, Mapping, NamedTuple, Set

from .records import (
    files_in,
    installed_records,
    is_metadata,
    links_in,
    lists_its_files,
    modules_of_an_egg,
    one_spelling,
    package_of,
    reached_by,
)

_JOURNAL, _OLD_FILES = "journal.json", "old"
#: An empty file. If its time has changed, the environment has been copied, and no other time tells anything.
_WITNESS = "witness"
_CHANGED = "{} was changed just now. Run `install` again"


class Journal(NamedTuple):
    #: The files that leave. Each is kept under its number in this list.
    leaving: List[str]
    #: The packages that each of those belonged to.
    owners: Dict[str, List[str]]
    #: The files that arrive, each with its digest, and where in the workspace it was staged.
    arriving: Dict[str, str]
    staged: Dict[str, str]
    #: Those of them that are copies of the user's edited files.
    copies: List[str]
    #: The `stamp_of` each file that leaves, and of each that arrives.
    old_stamps: Dict[str, str]
    new_stamps: Dict[str, str]
    stamp_of_the_witness: str
    new_folders: List[str]
    #: The record of each package that was installed. Any other was installed later, by us or by the user.
    records: Dict[str, str]

    def with_paths(self, convert: Callable[[str], str]) -> "Journal":
        def by_path(table: Dict[str, Any]) -> Dict[str, Any]:
            return {convert(path): value for path, value in table.items()}

        return Journal(
            leaving=list(map(convert, self.leaving)),
            owners=by_path(self.owners),
            arriving=by_path(self.arriving),
            staged=by_path(self.staged),
            old_stamps=by_path(self.old_stamps),
            new_stamps=by_path(self.new_stamps),
            copies=list(map(convert, self.copies)),
            stamp_of_the_witness=self.stamp_of_the_witness,
            new_folders=list(map(convert, self.new_folders)),
            records=by_path(self.records),
        )


def is_unfinished(workspace: Path) -> bool:
    return (workspace / _JOURNAL).exists()


def carry_out(workspace: Path, added: Mapping[Any, Any], removed: Mapping[Any, str], copies: Iterable[Any]) -> None:
    """A package's metadata leaves first and arrives last, so that pip never takes half a package for a whole one."""
    staged = {one_spelling(target): os.fspath(source) for target, source in added.items()}
    stamps = {one_spelling(path): stamp for path, stamp in removed.items()}
    (workspace / _WITNESS).touch()
    journal = _journal_for(workspace, staged, stamps, list(map(one_spelling, copies)))
    (workspace / _OLD_FILES).mkdir()
    _write(journal, workspace)
    for number, path in enumerate(journal.leaving):
        os.rename(path, workspace / _OLD_FILES / str(number))
    _remove_if_empty(_folders_above(journal.leaving) - _folders_above(staged))
    for target in sorted(staged, key=is_metadata):
        os.makedirs(os.path.dirname(target), exist_ok=True)
        if os.path.lexists(target):
            raise OSError(_CHANGED.format(target))
        os.rename(staged[target], target)
    for number, path in enumerate(journal.leaving):  # Last of all, since a program may hold one open.
        if stamp_of(workspace / _OLD_FILES / str(number)) != journal.old_stamps[path] and "__pycache__" not in path:
            raise OSError(_CHANGED.format(path))
    (workspace / _JOURNAL).unlink()


def undo(workspace: Path, set_aside: Path) -> None:
    """It can be killed and run again. What the user has installed or edited since the commit stays.

    An old file that therefore cannot go back may hold an edit, and goes to the folder `set_aside`.
    """
    if is_unfinished(workspace):
        _Undoing(workspace, set_aside).run()
        (workspace / _JOURNAL).unlink()


class _Undoing:
    def __init__(self, workspace: Path, set_aside: Path):
        self._workspace, self._set_aside = workspace, set_aside
        self._journal = journal = _read(workspace)
        #: Where the user has since put a link in the place of a folder, the files behind it are theirs.
        self._behind_links = {path for path in [*journal.leaving, *journal.staged] if one_spelling(path) != path}
        self._kept = {path: workspace / _OLD_FILES / str(number) for number, path in enumerate(journal.leaving)}
        #: The old files that have not left yet, or are back already.
        self._still_here = {path for path, kept in self._kept.items() if not os.path.lexists(kept)}
        unstaged = {path for path, source in journal.staged.items() if not os.path.lexists(workspace / source)}
        self._arrived = unstaged - self._still_here - self._behind_links
        later = [record for record in installed_records() if not self._is_known(record)]
        self._users_files = self._behind_links.union(*map(files_in, later))
        self._users_packages = set(map(package_of, later))
        self._users_files.update(self._in_the_modules_of([each for each in later if not lists_its_files(each)]))
        if stamp_of(workspace / _WITNESS) == journal.stamp_of_the_witness:
            self._users_files.update(self._written_since())
        self._users_files.update(self._linked_to_by_others())
        for path in self._behind_links:
            self._users_packages.update(journal.owners.get(path, ()))

    def _is_known(self, record: str) -> bool:
        """Whether it was there before the commit, or came with it."""
        journal = self._journal
        if record in self._arrived:
            return _digest(record) == journal.arriving[record]
        has_stayed = record in self._still_here or record not in self._kept
        return has_stayed and _digest(record) == journal.records.get(record)

    def _written_since(self) -> Iterator[str]:
        """As by hand, or by an install that lists no files. They may have the very content of ours."""
        for paths, stamps in (self._arrived, self._journal.new_stamps), (self._still_here, self._journal.old_stamps):
            yield from (path for path in paths if stamp_of(path) != stamps[path])

    def _in_the_modules_of(self, eggs: List[str]) -> List[str]:
        """setuptools does not write a file again that is newer than its source, and so may have taken ours."""
        modules = [module for record in eggs for module in modules_of_an_egg(record)]
        starts = tuple(module + separator for module in modules for separator in (os.sep, "."))
        return [path for path in self._arrived if path.startswith(starts) and not is_metadata(path)]

    def _linked_to_by_others(self) -> Set[str]:
        """Where an old file is to come back, such a link will lead to that."""
        others = set(links_in(os.path.realpath(self._workspace.parent))) - self._arrived
        return {target for path in others for target in reached_by(path)[1:]}.difference(self._kept)

    def run(self) -> None:
        if self._users_packages or any(map(self._has_been_filled, self._kept)):
            self._save_the_copies_of_edits()
        self._delete_what_arrived()
        for path in reversed(self._journal.leaving):
            if path not in self._still_here:
                self._put_back(path)
            elif self._is_superseded(path) and os.path.lexists(path) and path not in self._users_files:
                self._put_aside(Path(path), path)  # The user's installer did not know of it, since its RECORD had left.

    def _has_been_filled(self, path: str) -> bool:
        """Whether the place of an old file that has left holds anything but our new one."""
        has_left = path not in self._still_here and "__pycache__" not in path
        return has_left and _digest(path) not in ("", self._journal.arriving.get(path))

    def _save_the_copies_of_edits(self) -> None:
        """An edited file may have been overwritten, or be unable to go back. Its copy is then the only one."""
        for path in self._journal.copies:
            for place in self._workspace / self._journal.staged[path], Path(path):  # It is at one of the two.
                if os.path.lexists(place):
                    _move(place, _place_in(self._set_aside, path))

    def _delete_what_arrived(self) -> None:
        journal = self._journal
        for path in sorted(self._arrived - self._users_files, key=is_metadata, reverse=True):
            if _digest(path) == journal.arriving[path]:
                os.unlink(path)
        gone = [path for path in journal.arriving if not os.path.lexists(path) and path not in self._behind_links]
        for path in _bytecode_of(gone):
            if path not in self._still_here:  # Python has compiled one of our files since.
                os.unlink(path)
        _remove_if_empty([*journal.new_folders, *(os.path.join(each, "__pycache__") for each in journal.new_folders)])

    def _is_superseded(self, path: str) -> bool:
        """Whether the user has since installed every package that had this old file."""
        owners = self._journal.owners.get(path)
        return self._users_packages.issuperset(owners) if owners else False

    def _put_back(self, path: str) -> None:
        kept = self._kept[path]
        is_free = not os.path.lexists(path) and path not in self._behind_links
        if is_free and not self._is_superseded(path):
            _move(kept, Path(path))
        elif _digest(str(kept)) != _digest(path):
            self._put_aside(kept, path)

    def _put_aside(self, file: Path, path: str) -> None:
        """Not bytecode, nor metadata, of which an edited file has a copy."""
        if not is_metadata(path) and "__pycache__" not in path:
            _move(file, _place_in(self._set_aside, path))
            _remove_if_empty(_folders_above([path]))


def _place_in(folder: Path, path: str) -> Path:
    """The whole absolute path, repeated under the folder, and made longer while another file has that place."""
    place = folder.joinpath(*Path(path).parts[1:])
    while os.path.lexists(place):
        place = place.with_name(place.name + "~")
    return place


def _move(source: Path, target: Path) -> None:
    os.makedirs(target.parent, exist_ok=True)
    os.rename(source, target)


def _journal_for(workspace: Path, staged: Dict[str, str], removed: Dict[str, str], copies: List[str]) -> Journal:
    leaving = {path for path in removed if os.path.islink(path) or os.path.isfile(path)}
    records = installed_records()
    owners: Dict[str, List[str]] = {}
    for record in leaving.intersection(records):
        for path in files_in(record):
            owners.setdefault(path, []).append(package_of(record))
    for path in _bytecode_of(leaving.union(staged)):
        leaving.add(path)
        owners[path] = owners.get(source_from_cache(path), [])
    return Journal(
        leaving=sorted(sorted(leaving), key=is_metadata, reverse=True),
        owners=owners,
        arriving={target: _digest(source) for target, source in staged.items()},
        staged={target: os.path.relpath(source, workspace) for target, source in staged.items()},
        old_stamps={**{path: stamp_of(path) for path in leaving}, **removed},
        new_stamps={target: stamp_of(source) for target, source in staged.items()},
        copies=copies,
        stamp_of_the_witness=stamp_of(workspace / _WITNESS),
        new_folders=[folder for folder in _folders_above(staged) if not os.path.isdir(folder)],
        records={record: _digest(record) for record in records},
    )


def _write(journal: Journal, workspace: Path) -> None:
    """Its paths start at the workspace, so that a copied or moved environment undoes its own files."""
    start = os.path.realpath(workspace)
    draft = workspace / (_JOURNAL + ".draft")
    with open(draft, "w", encoding="utf-8") as file:
        json.dump(journal.with_paths(lambda path: os.path.relpath(path, start))._asdict(), file)
        file.flush()
        os.fsync(file.fileno())
    os.rename(draft, workspace / _JOURNAL)


def _read(workspace: Path) -> Journal:
    start = os.path.realpath(workspace)
    journal = Journal(**json.loads((workspace / _JOURNAL).read_text(encoding="utf-8")))
    return journal.with_paths(lambda path: os.path.normpath(os.path.join(start, path)))


def _digest(path: str) -> str:
    """By this we know a file again, also in a copy of the environment. It is empty if there is none."""
    if os.path.islink(path):
        return "link to " + os.readlink(path)
    return hash_of(path, "sha256").hex() if os.path.isfile(path) else ""


def stamp_of(path: Any) -> str:
    """It changes when the file is written, and not when it is renamed. It is empty if there is no file."""
    if not os.path.lexists(path):
        return ""
    status = os.lstat(path)
    return "{} bytes at {}".format(status.st_size, status.st_mtime_ns)


def hash_of(path: Any, algorithm: str) -> bytes:
    digest = hashlib.new(algorithm)
    with open(path, "rb") as file:
        for block in iter(lambda: file.read(1 << 20), b""):
            digest.update(block)
    return digest.digest()


def _bytecode_of(paths: Iterable[str]) -> Iterator[str]:
    """Left behind, it would keep a removed package's folder, which Python imports as an empty package."""
    sources = {path for path in paths if path.endswith(".py")}
    for folder in set(map(os.path.dirname, sources)):
        for cached in glob.glob(os.path.join(glob.escape(folder), "__pycache__", "*.pyc")):
            with suppress(ValueError):  # pytest's caches have other names.
                if source_from_cache(cached) in sources:
                    yield cached


def _folders_above(paths: Iterable[str]) -> Set[str]:
    """Without the environment's own, such as bin and site-packages, which stay even when they are empty."""
    fixed = {os.path.realpath(folder) for folder in (sys.prefix, *sysconfig.get_paths().values())}
    folders: Set[str] = set()
    for folder in map(os.path.dirname, paths):
        while folder not in fixed and folder not in folders:
            folders.add(folder)
            folder = os.path.dirname(folder)
    return folders


def _remove_if_empty(folders: Iterable[str]) -> None:
    for folder in sorted(folders, reverse=True):  # A folder's children come before it.
        if os.path.isdir(folder) and os.path.realpath(folder) == folder and not os.listdir(folder):
            os.rmdir(folder)
