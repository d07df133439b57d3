"""What a repository's files ask for. Nothing in them is run, and no index that they name is used.

This file chooses the lists. `formats`, `conda` and `instructions` turn each into pip's lines, which `lines` reads.
"""

import os
import re
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Iterator, List, Optional, Sequence, Set, Tuple

from packaging.requirements import Requirement
from packaging.tags import sys_tags
from packaging.utils import parse_sdist_filename, parse_wheel_filename

from torchcompat.source import files, layout, lists
from torchcompat.source.distributions import canonical, is_known

from ..errors import InstallError
from . import conda, formats, instructions, lines
from .lines import Entry, requirement

if TYPE_CHECKING:
    from ..imports import Imports

__all__ = ["Declared", "Entry", "entry", "requirement", "text_of"]

_LARGEST_LIST, _LARGEST_NOTEBOOK = 4 << 20, 64 << 20
#: A list in such a folder, or with such a word in its name, is not the program's.
_NOT_THE_PROGRAMS = re.compile(
    r"(?<![a-z])(docs?|tests?|dev|lint|third.?party|vendor|external)(?![a-z])", re.IGNORECASE
)
#: The first of these groups that lists anything decides.
_READ_TOGETHER = [("requirements.txt", lists.SETUP_CFG, lists.SETUP_PY), (lists.PYPROJECT,), (lists.PIPFILE,)]


def text_of(path: Path, limit: int = _LARGEST_LIST) -> str:
    try:
        return files.read(str(path), limit)
    except OSError as error:
        raise InstallError("cannot read {}: {}".format(path, error.strerror or error)) from None


def entry(line: str, source: str, folder: Path) -> Optional[Entry]:
    """One line that names a package. None if its marker is false here."""
    try:
        return lines.parse(lines.split(line.strip()), source, [folder])
    except ValueError:
        raise _not_a_requirement(source, line) from None


def _not_a_requirement(source: object, line: str) -> InstallError:
    return InstallError("{}: {!r} is not a requirement, such as `numpy==1.19`".format(source, line))


class Declared:
    """What a list asks for, or a repository's folder. `imports` is of the code in that folder."""

    def __init__(self, path: Path, imports: Optional["Imports"] = None):
        self.entries: List[Entry] = []
        #: What was passed over or taken from elsewhere, and why.
        self.notes: List[str] = []
        #: Each file that gave requirements, or could have.
        self.files: List[Path] = []
        self._root = Path(os.path.abspath(path if path.is_dir() else path.parent))
        self._imports = imports
        self._seen: Set[Tuple[Path, bool, Tuple[str, ...]]] = set()
        self._archives: List[Path] = []
        self._built_by_conda: List[str] = []
        if path.is_dir():
            self._read_repository()
        else:
            self._read_file(path)
        self.entries = list(map(self._from_archives, self.entries))
        if self._built_by_conda:
            text = "Taken from the index, since their paths are folders in which conda built them: {}."
            self._note(text.format(", ".join(self._built_by_conda)))

    def _read_repository(self) -> None:
        """The first folder that lists anything decides. The others are mostly for other platforms, or other tools."""
        paths = [Path(os.path.abspath(each)) for each in files.walk([str(self._root)], [], [])]
        paths.sort(key=lambda each: len(each.parts))
        all_lists = [each for each in paths if lists.kind_of(str(each)) in (lists.PIP, lists.CONDA)]
        commands = self._instructions(paths)

        for folder in [self._root, *self._folders_above_entry()]:
            if not self.entries:
                self._read_folder(folder)
        for path, texts in commands:
            if not self.entries and lists.is_instructions(str(path)):
                self._read_named_lists(path, texts)
        for path in all_lists:
            if not self.entries and not _NOT_THE_PROGRAMS.search(self._name(path)):
                self._read_if_valid(path)
        self._note_what_was_read(all_lists)
        for path, texts in commands:
            self._read_suggestions(path, texts)

    def _folders_above_entry(self) -> List[Path]:
        if self._imports is None or not self._imports.entry:
            return []
        return [Path(each) for each in layout.folders_above(str(self._root / self._imports.entry), str(self._root))]

    def _note_what_was_read(self, all_lists: List[Path]) -> None:
        sources = list(dict.fromkeys(each.source for each in self.entries))
        if sources and all("/" in source for source in sources):
            self._note("The requirements are read from {}.".format(" and ".join(sources)))
        unread = [self._name(each) for each in all_lists if each not in self.files]
        near_the_top = [name for name in unread if name.count("/") <= 1]
        if near_the_top:
            self._note("Not read: {}. To use one, name it in place of the folder.".format(", ".join(near_the_top)))

    def _read_folder(self, folder: Path) -> None:
        """The first kind of file that lists anything decides."""
        found = [Path(each) for each in lists.in_folder(str(folder))]
        by_name = {str(each.relative_to(folder)).lower(): each for each in found}
        for group in _READ_TOGETHER:
            for name in group:
                if name in by_name:
                    self._read_file(by_name[name])
            if self.entries:
                return
        pip_lists = [each for each in found if lists.kind_of(str(each)) == lists.PIP]
        conda_lists = [each for each in found if lists.kind_of(str(each)) == lists.CONDA]
        conda_lists.sort(key=lambda each: len(each.name))
        for paths in pip_lists, conda_lists:
            for path in sorted(paths, key=lambda each: bool(_NOT_THE_PROGRAMS.search(each.name))):
                if not self.entries:
                    self._read_if_valid(path)

    def _read_if_valid(self, path: Path) -> None:
        """Only its name suggests that it is a list."""
        count = len(self.entries)
        try:
            self._read_file(path)
        except InstallError as error:
            if lists.is_surely_one(str(path)):
                raise
            del self.entries[count:]
            self._note("Passed over: {}.".format(error))

    def _read_file(self, path: Path, is_constraint: bool = False, extras: Sequence[str] = ()) -> None:
        key = Path(os.path.realpath(path)), is_constraint, tuple(extras)
        if key in self._seen:
            return
        self._seen.add(key)
        text = text_of(path)
        path = Path(os.path.abspath(path))
        if path not in self.files:
            self.files.append(path)
        try:
            found = formats.lines_of(path, text, extras, self._note)
        except ValueError as error:
            raise InstallError("cannot read {}: {}".format(path, error)) from None
        for line in found:
            self._read_line(line, path, is_constraint)

    def _read_line(self, text: str, path: Path, is_constraint: bool) -> None:
        source, folders = self._name(path), [path.parent, self._root]
        try:
            line = lines.split(text)
            found = lines.parse(line, source, folders) if line.wanted else None
        except ValueError:
            raise _not_a_requirement(path, text) from None
        remote = list(line.indexes)
        for name in line.find_links:
            folder = lines.located(name, folders)
            if folder.is_dir():
                self._archives += sorted(folder.iterdir())
            else:
                remote.append(name)
        for name, of_constraints in line.includes:
            if lines.is_url(name) and not lines.local_path(name):
                self._note("{} names the list {}, which is not fetched. Install it by itself.".format(source, name))
            else:
                self._read_file(lines.located(name, folders), is_constraint or of_constraints)
        if remote:
            self._note(
                "{} names `{}`, which is not followed. If you trust it, add it to pip's settings.".format(source, text)
            )
        if line.ignored:
            self._note("{}: `{}` is ignored.".format(source, " ".join(line.ignored)))
        if found:
            self._add(found._replace(is_constraint=is_constraint), path)

    def _add(self, found: Entry, path: Path) -> None:
        local = lines.local_path(found.url)
        if local and (local == self._root or local in path.parents):
            self._read_own_package(local, found.extras)
        elif local and found.requirement and self._was_built_by_conda(found.requirement.name, found.url, local):
            self._built_by_conda.append(found.requirement.name)
            self.entries.append(found._replace(url="", written="", hashes=()))
        elif found not in self.entries:
            self.entries.append(found)

    def _read_own_package(self, folder: Path, extras: Sequence[str]) -> None:
        """`-e .` names the repository itself. It runs from where it is, and needs only its requirements."""
        for name in lists.SETUP_CFG, lists.SETUP_PY, lists.PYPROJECT:
            if (folder / name).is_file():
                self._read_file(folder / name, extras=extras)

    @staticmethod
    def _was_built_by_conda(name: str, url: str, local: Path) -> bool:
        return conda.is_build_folder(url) and not os.path.exists(local) and is_known(name)

    def _from_archives(self, found: Entry) -> Entry:
        """A package that lies in a folder of `--find-links` is the repository's own copy, whatever the index has."""
        wanted = found.requirement
        if wanted is None or found.url or found.is_constraint or not self._archives:
            return found
        best = _best_archive(wanted, self._archives)
        return found._replace(url=best.as_uri(), written=best.as_uri()) if best else found

    def _instructions(self, paths: List[Path]) -> List[Tuple[Path, List[str]]]:
        """Each README and then each notebook, the topmost first, with the lines that its commands amount to."""
        texts = [
            each for each in paths if lists.is_instructions(str(each)) and each.suffix in ("", ".md", ".rst", ".txt")
        ]
        found = []
        for path in texts + [each for each in paths if each.suffix == ".ipynb"]:
            with suppress(InstallError, ValueError):
                if path.suffix == ".ipynb":
                    found.append((path, instructions.in_notebook(text_of(path, _LARGEST_NOTEBOOK))))
                else:
                    found.append((path, instructions.in_readme(text_of(path))))
        return found

    def _read_named_lists(self, path: Path, texts: List[str]) -> None:
        for line in self._valid_lines(texts):
            for name, is_constraint in line.includes:
                included = lines.located(name, [path.parent, self._root])
                if included.is_file() and not self.entries and not is_constraint:
                    self._read_if_valid(included)

    def _read_suggestions(self, path: Path, texts: List[str]) -> None:
        """With nothing else to go by, the commands are the list. Else they add only what the code imports."""
        is_the_list = all(each.is_constraint for each in self.entries)
        imported = self._imports.distributions if self._imports else set()
        own = {canonical(name) for name in self._imports.own_packages} if self._imports else set()
        count = len(self.entries)
        for line in self._valid_lines(texts):
            with suppress(ValueError):
                found = lines.parse(line, self._name(path), [path.parent, self._root]) if line.wanted else None
                if found is None or self._is_this_repository(found, path):
                    continue
                name = _probable_name(found)
                is_new = all(name != _probable_name(each) for each in self.entries if not each.is_constraint)
                if is_new and name not in own and (is_the_list or name in imported):
                    self.entries.append(found._replace(is_suggested=True))
        if len(self.entries) > count:
            self.files.append(path)
            names = ", ".join(map(_probable_name, self.entries[count:]))
            self._note("From `pip install` in {}: {}.".format(self._name(path), names))

    def _is_this_repository(self, found: Entry, path: Path) -> bool:
        """Or a path that starts where an earlier `cd` or `git clone` led."""
        local = lines.local_path(found.url)
        return local is not None and (local == self._root or local in path.parents or not os.path.exists(local))

    @staticmethod
    def _valid_lines(texts: List[str]) -> Iterator[lines.Line]:
        for text in texts:
            with suppress(ValueError):
                yield lines.split(text)

    def _name(self, path: Path) -> str:
        return path.relative_to(self._root).as_posix() if self._root in path.parents else path.name

    def _note(self, text: str) -> None:
        if text not in self.notes:
            self.notes.append(text)


def _best_archive(wanted: Requirement, archives: List[Path]) -> Optional[Path]:
    """The highest release that fits, and of that a wheel."""
    supported_tags = set(sys_tags())
    fitting = []
    for path in archives:
        is_wheel = path.suffix == ".whl"
        with suppress(ValueError):
            if is_wheel:
                name, version, _, tags = parse_wheel_filename(path.name)
                if supported_tags.isdisjoint(tags):
                    continue
            else:
                name, version = parse_sdist_filename(path.name)
            if name == canonical(wanted.name) and wanted.specifier.contains(version, prereleases=True):
                fitting.append((version, is_wheel, path))
    if not fitting:
        return None
    _, _, best = max(fitting)
    return best


def _probable_name(found: Entry) -> str:
    """Only to compare lines. A URL's last word need not be its package."""
    if found.requirement:
        return canonical(found.requirement.name)
    path = re.sub(r"(\.git)?(@[^@]*)?/?$", "", re.sub(r"^.*?://[^/]*", "", found.written.partition("#")[0]))
    return canonical(path.rpartition("/")[2])
