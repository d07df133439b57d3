"""From the command's argument to what the author and the user ask for, and as of when."""

import os
import re
from datetime import date
from pathlib import Path
from typing import Dict, List, NamedTuple, Optional, Set

from packaging.requirements import InvalidRequirement, Requirement

from torchcompat.source.distributions import canonical, distribution_of, package_of

from . import day, known, messages
from .constraints import Constraint, Priority, bounds_of, constraint_from, pinned_version, requests_in
from .declared import Declared, Entry, text_of
from .errors import InstallError
from .imports import Import, Imports
from .index import Index
from .package import Package, module_of, name_of
from .user_options import UserOptions
from .uv import Uv

#: The first line of a file that `--output` wrote, and the line that names what its install left out.
PINS, PINS_LEFT_OUT = "# Exact pins from torchcompat install, as of ", "# Left out: "
SKIPPED = "you asked to skip it"
#: What `pip freeze` lists beside a CUDA build of torch.
_CAME_WITH_TORCH = re.compile(r"nvidia-.*-cu\d+|(pytorch-)?triton(-rocm)?")
#: By the last word of its URL, a package that we would build for hours only to learn that it stays or is not needed.
_NEVER_FETCHED = {"pytorch": "torch", "torchcompat": known.US, "apex": "apex"}


class Inferred(NamedTuple):
    """What the table gives for an import. Any package that has `module` does as well."""

    constraint: Constraint
    module: str


def name_in_url(url: str) -> str:
    """The `whisper` of git+https://host/whisper.git@main. It is often the package's name, and never taken for it."""
    without_query = re.split(r"[#?]", url)[0]
    path = re.sub(r"^.*?://[^/]*", "", without_query)
    without_revision = re.sub(r"(\.git)?(@.*)?/?$", "", path)
    file_name = without_revision.rpartition("/")[2]
    return canonical(re.sub(r"(-\d.*|\.tar\.\w+|\.zip)$", "", file_name))


def code_folder(source: str) -> Optional[Path]:
    """A list that lies in some folder, such as the home folder, does not speak for all the code below it."""
    path = Path(source)
    if path.is_dir():
        return path
    if path.is_file() and not _pins_day(path) and any(path.parent.glob("*.py")):
        return path.parent
    return None


def _pins_day(path: Path) -> Optional[str]:
    """The day in the first line of a file that `--output` wrote. None for any other source."""
    if path.is_dir():
        return None
    header = re.match(re.escape(PINS) + r"(\d{4}-\d\d-\d\d)", text_of(path))
    return header.group(1) if header else None


def is_pins(source: str) -> bool:
    return bool(_pins_day(Path(source)))


def published_name(source: str) -> str:
    """Empty for a folder or a file."""
    return "" if os.path.exists(source) else name_of(_published(source))


def _published(source: str) -> Requirement:
    try:
        wanted = Requirement(source)
    except InvalidRequirement:
        wanted = None
    if wanted is None or wanted.url or re.search(r"\.(txt|in|toml|cfg|ya?ml|py)$", source):
        raise InstallError("{} is no folder or file here, and no package such as TTS==0.22.0".format(source))
    return wanted


class Project:
    def __init__(self, source: str, user_options: UserOptions, index: Index, uv: Uv):
        self.source, self.user_options = source, user_options
        self.day, self.dated_by = user_options.day, user_options.dated_by
        #: Whether the day is known, and no guess from the pins or the calendar.
        self.is_dated = True
        self.notes: List[str] = []
        self.constraints: List[Constraint] = []
        self.inferred: List[Inferred] = []
        #: What the install fails without, whatever the entry script imports.
        self.required: Set[str] = set()
        #: What is never taken from the index, and why.
        self.not_on_index = dict(known.LEFT_OUT)
        #: What the code can do without, and why. It comes after all if a package that is needed imports it.
        self.not_needed: Dict[str, str] = {}
        self.lists: List[Path] = []
        self.folder = code_folder(source)
        self.published = published_name(source)
        self.imports: Optional[Imports] = Imports(str(self.folder)) if self.folder else None
        #: The published package, once its code has been read.
        self.package: Optional[Package] = None
        #: The imports that mean a listed package, though some subfolder has a module of that name.
        self._listed_namesakes: List[Import] = []
        self._index, self._uv = index, uv
        if self.published:
            self._from_index(_published(source))
        else:
            self._from_files(Path(source))
        for each in user_options.added:
            self._add_from_user(each)
        self._read_imports()
        if not (self.constraints or self.needed):
            raise InstallError("{} lists no requirement, and has no code that imports any".format(source))

    @property
    def key(self) -> str:
        return self.published or os.path.realpath(self.source)

    @property
    def entry(self) -> Optional[str]:
        return self.imports.entry if self.imports and not self.published else None

    @property
    def needed(self) -> List[Import]:
        """The code's imports from outside itself, but for those that a stand-in of `run` answers."""
        if self.imports is None:
            return []
        needed = []
        for each in [*self.imports.needed, *self._listed_namesakes]:
            by_entry = each.by_entry and bool(self.entry)
            top_module = each.path.partition(".")[0]
            if by_entry or not (top_module in self.not_needed or top_module in self.not_on_index):
                needed.append(each._replace(by_entry=by_entry))
        return needed

    @property
    def own_modules(self) -> List[str]:
        """The top modules of the published package."""
        return sorted({each.partition(".")[0] for each in self.package.main_modules()}) if self.package else []

    @property
    def run_options(self) -> List[str]:
        """Those that the printed command will run under, and that bear on an import."""
        return self.user_options.run_options + (["--own", ",".join(self.own_modules)] if self.own_modules else [])

    def is_skipped(self, name: str) -> bool:
        """`name` may be a URL."""
        skipped = self.user_options.skipped
        return name in skipped or ("://" in name and name_in_url(name) in skipped)

    def read_package(self, package: Package) -> None:
        """The code of a published package is there to read only once that is staged."""
        self.package = package
        self.folder = self._uv.scratch / "code"  # An installed one lies among others.
        self.folder.mkdir()
        for file in filter(module_of, package.files):
            if (package.site / file).is_file():
                (self.folder / file).parent.mkdir(parents=True, exist_ok=True)
                # Of a compiled module only the name counts.
                (self.folder / file).write_bytes((package.site / file).read_bytes() if file.endswith(".py") else b"")
        self.imports = Imports(str(self.folder))
        self._read_imports()

    def _from_files(self, path: Path) -> None:
        declared = Declared(path, self.imports)
        self.notes += declared.notes
        self.lists = declared.files
        pins_day = _pins_day(path)
        if pins_day and not self.day:
            self.day, self.dated_by = pins_day, path.name
        if not self.day:
            self._find_day(path if path.is_dir() else path.parent, declared)
        for entry in declared.entries:
            constraint = self._constraint_for(entry, Priority.PINS if pins_day else Priority.REPOSITORY)
            self.constraints.append(constraint)
            if not (self.entry or entry.is_constraint or entry.is_suggested):
                self.required.add(constraint.name)
        if pins_day:
            self._leave_out_as_the_pins_did(path)
        else:
            self._pass_over_cuda_pins()

    def _leave_out_as_the_pins_did(self, path: Path) -> None:
        for line in text_of(path).split("\n"):
            if line.startswith(PINS_LEFT_OUT):
                for name in line[len(PINS_LEFT_OUT) :].split():
                    self.not_needed[name] = "the install that wrote these pins left it out"

    def _pass_over_cuda_pins(self) -> None:
        """Beside a pinned torch they come from `pip freeze`, and fit only that torch."""
        pinned = [each.name for each in self.constraints if pinned_version(each.specifier) and not each.url]
        if "torch" not in pinned:
            return
        for name in pinned:
            if _CAME_WITH_TORCH.fullmatch(name):
                self.constraints = [each for each in self.constraints if each.name != name]
                self.notes.append("{} came with the author's torch, and is passed over.".format(name))

    def _constraint_for(self, entry: Entry, priority: Priority) -> Constraint:
        messages.show_as_written(entry.url, entry.written)
        requirement = entry.requirement or Requirement("unnamed[{}]".format(",".join(entry.extras)))
        constraint = constraint_from(requirement, priority, entry.source, "" if entry.is_constraint else self.day)
        if not entry.url:
            return constraint._replace(hashes=entry.hashes)
        if entry.requirement:
            name = canonical(entry.requirement.name)
        else:
            name = _NEVER_FETCHED.get(name_in_url(entry.url), entry.url)
        return constraint._replace(name=name, url=entry.url, hashes=entry.hashes)

    def _add_from_user(self, entry: Entry) -> None:
        added = self._constraint_for(entry, Priority.USER)
        self.constraints = [each for each in self.constraints if not _replaces(added, each)]
        self.constraints.append(added)
        self.required.add(added.name)
        self.not_on_index.pop(added.name, None)
        self.not_needed.pop(added.name, None)

    def _from_index(self, wanted: Requirement) -> None:
        name = self.published
        if name in self.not_on_index or name in ("torch", known.US):
            raise InstallError("{} is not for us to install: {}".format(name, self.not_on_index.get(name, "it stays")))
        bounds = bounds_of(wanted.specifier)
        within = bounds.lower & bounds.upper
        if self.day and not pinned_version(bounds.upper):
            release = self._index.of_day(name, within, self.day)
        else:
            release = self._index.highest(name, within) or self._index.for_any_python(name, within)
        if release is None:
            raise InstallError("{} is no folder or file here, and your index has no such release".format(self.source))
        if not self.day:
            release_day = self._index.day_of(release)
            if release_day:
                self.day, self.dated_by = release_day, "the release of {}".format(release)
            else:
                self.day, self.dated_by, self.is_dated = str(date.today()), "today", False
        wanted.specifier &= "=={}".format(release.version.public)
        self.constraints.append(constraint_from(wanted, Priority.USER, "the command line", self.day))
        self.required.add(name)

    def _find_day(self, folder: Path, declared: Declared) -> None:
        from_git = day.of_repository(folder, declared.files)
        if from_git:
            self.day, self.dated_by = from_git
            return
        from_index = [each.requirement for each in declared.entries if each.requirement and not each.url]
        pins = [each for each in from_index if "==" in str(each.specifier)]
        newest = max(self._uv.for_each(self._day_of_pin, pins), default="")
        if newest:
            self.day, self.dated_by = newest, "its newest pin"
        else:
            self.day, self.dated_by = str(date.today()), "today"
        self.is_dated = False
        self.notes.append("It has no git history to date it by. If you know the author's day, pass --as-of.")

    def _day_of_pin(self, pin: Requirement) -> str:
        name = name_of(pin)
        if name in self.not_on_index:
            return ""
        bounds = bounds_of(pin.specifier)
        within = bounds.lower & bounds.upper
        release = self._index.lowest(name, within) or self._index.for_any_python(name, within)
        return self._index.day_of(release) if release else ""

    def _read_imports(self) -> None:
        if self.imports is None:
            return
        self._leave_to_stand_ins(self.imports)
        listed = {each.name for each in requests_in(self.constraints)}
        listed.update(name_in_url(each.url) for each in self.constraints if each.url)
        for each in self.imports.namesakes() if self.entry else ():
            row = package_of(each.path)
            if canonical(row.name if row else each.path.partition(".")[0]) in listed:
                self._listed_namesakes.append(each)
        needed = sorted(self.needed, key=lambda each: not each.by_entry)
        if self.imports.has_notebooks and not self.published:
            needed.append(Import("IPython", "its notebooks", by_entry=False))
        for each in needed:
            row, line = package_of(each.path), distribution_of(each.path)
            if row and line and listed.isdisjoint([canonical(row.name), canonical(row.module)]):
                listed.add(canonical(row.name))
                constraint = constraint_from(
                    Requirement(line), Priority.REPOSITORY, "an import in " + each.file, self.day
                )
                self.inferred.append(Inferred(constraint, row.module))

    def _leave_to_stand_ins(self, imports: Imports) -> None:
        listed = {each.name for each in requests_in(self.constraints)}
        named_by_user = {each.name for each in self.constraints if each.priority == Priority.USER}
        by_entry = {each.path.partition(".")[0] for each in imports.needed if each.by_entry and self.entry}
        for name in sorted(set(imports.stand_ins) - named_by_user):
            if name not in imports.exceeds_stand_in:
                self.not_needed[name] = "the code uses nothing of it that the stand-in of `run` lacks"
            elif listed and name not in {*listed, *by_entry, *self.not_on_index}:
                # A list without TensorFlow is no oversight: the file that imports it is a leftover.
                self.not_needed[name] = "nothing lists it, and the entry script does not need it"
                self.notes.append("Some file imports {}, which nothing lists. It is left out.".format(name))


def _replaces(added: Constraint, listed: Constraint) -> bool:
    """A bare name of `--with` leaves the repository's pin as it is, but not its URL."""
    if added.name not in (listed.name, name_in_url(listed.url)):
        return False
    return bool(listed.url or added.url or added.specifier)
