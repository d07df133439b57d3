"""What a repository's files ask for. Nothing in them is run, and no index that they name is used.

This file chooses the lists. `formats`, `conda` and `instructions` turn each into pip's lines, which `lines` reads.
"""

import os
import re
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Iterator, List, Optional, Sequence, Set, Tuple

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
        self._leftovers: List[str] = []
        if path.is_dir():
            self._read_repository()
        else:
            self._read_file(path)
        self.entries = list(map(self._from_archives, self.entries))
        if self._leftovers:
            text = "Taken from the index, since their paths are folders in which conda built them: {}."
            self._note(text.format(", ".join(self._leftovers)))

    def _read_repository(self) -> None:
        """The first folder that lists anything decides. The others are mostly for other platforms, or other tools."""
        others = [Path(os.path.abspath(each)) for each in files.walk([str(self._root)], [], [])]
        others.sort(key=lambda each: len(each.parts))
        script = self._imports.entry if self._imports else None
        above_script = layout.folders_above(str(self._root / script), str(self._root)) if script else []
        texts = self._instructions(others)
        for folder in [self._root, *map(Path, above_script)]:
            if not self.entries:
                self._read_folder(folder)
        for path, text in texts:
            if not self.entries and lists.is_instructions(str(path)):
                self._read_named_lists(path, text)
        listing = [each for each in others if lists.kind_of(str(each)) in (lists.PIP, lists.CONDA)]
        for path in listing:
            if not self.entries and not _NOT_THE_PROGRAMS.search(self._name(path)):
                self._read_if_valid(path)

        sources = list(dict.fromkeys(each.source for each in self.entries))
        if sources and all("/" in source for source in sources):
            self._note("The requirements are read from {}.".format(" and ".join(sources)))
        unread = [
            self._name(each) for each in listing if each not in self.files and len(self._name(each).split("/")) < 3
        ]
        if unread:
            self._note("Not read: {}. To use one, name it in place of the folder.".format(", ".join(unread)))
        for path, text in texts:
            self._read_suggestions(path, text)

    def _read_folder(self, folder: Path) -> None:
        """The first kind of file that lists anything decides."""
        found = [Path(each) for each in lists.in_folder(str(folder))]
        named = {str(each.relative_to(folder)).lower(): each for each in found}
        count = len(self.entries)
        for group in ("requirements.txt", lists.SETUP_CFG, lists.SETUP_PY), (lists.PYPROJECT,), (lists.PIPFILE,):
            for name in group if len(self.entries) == count else ():
                if name in named:
                    self._read_file(named[name])
        for kind in lists.PIP, lists.CONDA:
            others = [each for each in found if lists.kind_of(str(each)) == kind]
            if kind == lists.CONDA:
                others.sort(key=lambda each: len(each.name))
            for path in sorted(others, key=lambda each: bool(_NOT_THE_PROGRAMS.search(each.name))):
                if len(self.entries) == count:
                    self._read_if_valid(path)

    def _read_if_valid(self, path: Path) -> None:
        """Only its name suggests that it is a list. `dependencies.txt` may as well be prose."""
        count = len(self.entries)
        try:
            self._read_file(path)
        except InstallError as error:
            if path.name.lower().startswith(("requirements", "environment")):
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
        self.files += [path] if path not in self.files else []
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
        elif local and found.requirement and self._is_leftover(found.requirement.name, found.url, local):
            self._leftovers.append(found.requirement.name)
            self.entries.append(found._replace(url="", written="", hashes=()))
        elif found not in self.entries:
            self.entries.append(found)

    def _read_own_package(self, folder: Path, extras: Sequence[str]) -> None:
        """`-e .` names the repository itself. It runs from where it is, and needs only its requirements."""
        for name in lists.SETUP_CFG, lists.SETUP_PY, lists.PYPROJECT:
            if (folder / name).is_file():
                self._read_file(folder / name, extras=extras)

    @staticmethod
    def _is_leftover(name: str, url: str, local: Path) -> bool:
        return conda.is_build_folder(url) and not os.path.exists(local) and is_known(name)

    def _from_archives(self, found: Entry) -> Entry:
        """A package that lies in a folder of `--find-links` is the repository's own copy, whatever the index has."""
        wanted = found.requirement
        if wanted is None or found.url or found.is_constraint or not self._archives:
            return found
        fitting, tags = [], set(sys_tags())
        for path in self._archives:
            with suppress(ValueError):
                if path.suffix == ".whl":
                    name, version, _, its_tags = parse_wheel_filename(path.name)
                    if tags.isdisjoint(its_tags):
                        continue
                else:
                    name, version = parse_sdist_filename(path.name)
                if name == canonical(wanted.name) and wanted.specifier.contains(version, prereleases=True):
                    fitting.append((version, path.suffix == ".whl", path.as_uri()))
        return found._replace(url=max(fitting)[2], written=max(fitting)[2]) if fitting else found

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
        is_the_list = not any(not each.is_constraint for each in self.entries)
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


def _probable_name(found: Entry) -> str:
    """Only to compare lines. A URL's last word need not be its package."""
    if found.requirement:
        return canonical(found.requirement.name)
    path = re.sub(r"(\.git)?(@[^@]*)?/?$", "", re.sub(r"^.*?://[^/]*", "", found.written.partition("#")[0]))
    return canonical(path.rpartition("/")[2])
