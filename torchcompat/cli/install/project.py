"""From the command's argument to what the author and the user ask for, and as of when."""

import os
import re
from datetime import date
from pathlib import Path
from typing import Dict, List, NamedTuple, Optional, Sequence, Set

from packaging.requirements import InvalidRequirement, Requirement

from torchcompat.source.distributions import canonical, distribution_of, package_of

from . import day, known, messages
from .asks import Ask, Rank, ask_for, bounds_of, pinned_version
from .declared import Declared, Entry, text_of
from .errors import InstallError
from .imports import Import, Imports
from .index import Index
from .package import Package, module_of, name_of
from .uv import Uv
from .wishes import Wishes

#: The first line of a file that `--output` wrote, and the line that names what its install left out.
PINS, PINS_LEFT_OUT = "# Exact pins from torchcompat install, as of ", "# Left out: "
SKIPPED = "you asked to skip it"
#: What `pip freeze` lists beside a CUDA build of torch.
_CAME_WITH_TORCH = re.compile(r"nvidia-.*-cu\d+|(pytorch-)?triton(-rocm)?")
#: By the last word of its URL, a package that we would build for hours only to learn that it stays or is not needed.
_NEVER_FETCHED = {"pytorch": "torch", "torchcompat": known.US, "apex": "apex"}


class Inferred(NamedTuple):
    """What the table gives for an import. Any package that has `module` does as well."""

    ask: Ask
    module: str


def last_word(url: str) -> str:
    """The `whisper` of git+https://host/whisper.git@main. It is often the package's name, and never taken for it."""
    path = re.sub(r"^.*?://[^/]*", "", re.split(r"[#?]", url)[0])
    word = re.sub(r"(\.git)?(@.*)?/?$", "", path).rpartition("/")[2]
    return canonical(re.sub(r"(-\d.*|\.tar\.\w+|\.zip)$", "", word))


def code_folder(source: str) -> Optional[Path]:
    """A list that lies in some folder, such as the home folder, does not speak for all the code below it."""
    path = Path(source)
    if path.is_dir():
        return path
    return path.parent if path.is_file() and not _pins_day(path) and any(path.parent.glob("*.py")) else None


def _pins_day(path: Path) -> Optional[str]:
    header = None if path.is_dir() else re.match(re.escape(PINS) + r"(\d{4}-\d\d-\d\d)", text_of(path))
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
    def __init__(self, source: str, wishes: Wishes, index: Index, uv: Uv):
        self.source, self.wishes = source, wishes
        self.day, self.dated_by = wishes.day, wishes.dated_by
        #: Whether the day is known, and no guess from the pins or the calendar.
        self.is_dated = True
        self.notes: List[str] = []
        self.asks: List[Ask] = []
        self.inferred: List[Inferred] = []
        #: What the install fails without, whatever the entry script imports.
        self.required: Set[str] = set()
        #: What is never taken from the index, and why.
        self.not_on_index = dict(known.LEFT_OUT)
        #: What the code can do without, and why. It comes after all if a package that is needed imports it.
        self.needless: Dict[str, str] = {}
        self.lists: List[Path] = []
        self.folder = code_folder(source)
        self.published = published_name(source)
        self.imports: Optional[Imports] = Imports(str(self.folder)) if self.folder else None
        #: The published package, once its code has been read.
        self.package: Optional[Package] = None
        self._index, self._uv = index, uv
        if self.published:
            self._from_index(_published(source))
        else:
            self._from_files(Path(source))
        for each in wishes.added:
            self._add_wish(each)
        self._read_imports()
        if not (self.asks or self.needed):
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
        found = self.imports.needed if self.imports else []
        found = found if self.entry else [each._replace(by_entry=False) for each in found]
        covered = {*self.needless, *self.not_on_index}
        return [each for each in found if each.by_entry or each.path.partition(".")[0] not in covered]

    @property
    def own_modules(self) -> List[str]:
        """The top modules of the published package."""
        return sorted({each.partition(".")[0] for each in self.package.main_modules()}) if self.package else []

    @property
    def run_options(self) -> List[str]:
        """Those that the printed command will run under, and that bear on an import."""
        return self.wishes.run_options + (["--own", ",".join(self.own_modules)] if self.own_modules else [])

    def is_skipped(self, name: str) -> bool:
        names = {name, last_word(name)} if "://" in name else {name}
        return not names.isdisjoint(self.wishes.skipped)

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
        declared, pins_day = Declared(path, self.imports), _pins_day(path)
        self.notes += declared.notes
        self.lists = declared.files
        if pins_day and not self.day:
            self.day, self.dated_by = pins_day, path.name
        if not self.day:
            self._date(path if path.is_dir() else path.parent, declared)
        for each in declared.entries:
            self.asks.append(self._ask(each, Rank.PINS if pins_day else Rank.REPOSITORY))
            if not (self.entry or each.is_constraint or each.is_suggested):
                self.required.add(self.asks[-1].name)
        for names in re.findall("(?m)^{}(.*)".format(PINS_LEFT_OUT), text_of(path)) if pins_day else ():
            self.needless.update(dict.fromkeys(names.split(), "the install that wrote these pins left it out"))
        pinned = [ask.name for ask in self.asks if pinned_version(ask.specifier) and not (ask.url or pins_day)]
        for name in filter(_CAME_WITH_TORCH.fullmatch, pinned) if "torch" in pinned else ():
            self.asks = [ask for ask in self.asks if ask.name != name]
            self.notes.append("{} came with the author's torch, and is passed over.".format(name))

    def _ask(self, entry: Entry, rank: Rank) -> Ask:
        messages.show_as_written(entry.url, entry.written)
        wanted = entry.requirement or Requirement("unnamed[{}]".format(",".join(entry.extras)))
        ask = ask_for(wanted, rank, entry.source, "" if entry.is_constraint else self.day)
        if entry.url:
            ask = ask._replace(name=canonical(wanted.name) if entry.requirement else entry.url, url=entry.url)
        if ask.name == ask.url and last_word(ask.url) in _NEVER_FETCHED:
            ask = ask._replace(name=_NEVER_FETCHED[last_word(ask.url)])
        return ask._replace(hashes=entry.hashes)

    def _add_wish(self, entry: Entry) -> None:
        ask = self._ask(entry, Rank.USER)
        replaced = [each for each in self.asks if ask.name in (each.name, last_word(each.url))]
        # A bare name leaves the repository's pin as it is, but not its URL.
        self.asks = [each for each in self.asks if each not in replaced or not (each.url or ask.url or ask.specifier)]
        self.asks.append(ask)
        self.required.add(ask.name)
        self.not_on_index.pop(ask.name, None)
        self.needless.pop(ask.name, None)

    def _from_index(self, wanted: Requirement) -> None:
        name = self.published
        if name in self.not_on_index or name in ("torch", known.US):
            raise InstallError("{} is not for us to install: {}".format(name, self.not_on_index.get(name, "it stays")))
        lower, caps = bounds_of(wanted.specifier)
        if self.day and not pinned_version(caps):
            release = self._index.of_day(name, lower & caps, self.day)
        else:
            release = self._index.highest(name, lower & caps) or self._index.for_any_python(name, lower & caps)
        if release is None:
            raise InstallError("{} is no folder or file here, and your index has no such release".format(self.source))
        if not self.day:
            release = release._replace(day=self._index.day_of(release))
            self.day, self.is_dated = release.day or str(date.today()), bool(release.day)
            self.dated_by = "the release of {}".format(release) if release.day else "today"
        wanted.specifier &= "=={}".format(release.version.public)
        self.asks.append(ask_for(wanted, Rank.USER, "the command line", self.day))
        self.required.add(name)

    def _date(self, folder: Path, declared: Declared) -> None:
        found = day.of_repository(folder, declared.files)
        if found:
            self.day, self.dated_by = found
            return
        wanted = [each.requirement for each in declared.entries if each.requirement and not each.url]
        days = self._uv.for_each(self._day_of_pin, [each for each in wanted if "==" in str(each.specifier)])
        newest = max(days, default="")
        self.day, self.dated_by, self.is_dated = (
            newest or str(date.today()),
            "its newest pin" if newest else "today",
            False,
        )
        self.notes.append("It has no git history to date it by. If you know the author's day, pass --as-of.")

    def _day_of_pin(self, wanted: Requirement) -> str:
        name, (lower, caps) = name_of(wanted), bounds_of(wanted.specifier)
        if name in self.not_on_index:
            return ""
        release = self._index.lowest(name, lower & caps) or self._index.for_any_python(name, lower & caps)
        return self._index.day_of(release) if release else ""

    def _read_imports(self) -> None:
        if self.imports is None:
            return
        self._leave_to_stand_ins(self.imports)
        listed = {ask.name for ask in self.asks if ask.day}
        listed.update(last_word(ask.url) for ask in self.asks if ask.url)
        needed: Sequence[Import] = sorted(self.needed, key=lambda each: not each.by_entry)
        if self.imports.has_notebooks and not self.published:
            needed = [*needed, Import("IPython", "its notebooks", False)]
        for each in needed:
            row, line = package_of(each.path), distribution_of(each.path)
            if row and line and listed.isdisjoint([canonical(row.name), canonical(row.module)]):
                listed.add(canonical(row.name))
                ask = ask_for(Requirement(line), Rank.REPOSITORY, "an import in " + each.file, self.day)
                self.inferred.append(Inferred(ask, row.module))

    def _leave_to_stand_ins(self, imports: Imports) -> None:
        listed = {ask.name for ask in self.asks if ask.day}
        chosen = {ask.name for ask in self.asks if ask.rank == Rank.USER}
        by_entry = {each.path.partition(".")[0] for each in imports.needed if each.by_entry and self.entry}
        for name in sorted(set(imports.stand_ins) - chosen):
            if name not in imports.beyond_stand_in:
                self.needless[name] = "the code uses nothing of it that the stand-in of `run` lacks"
            elif listed and name not in {*listed, *by_entry, *self.not_on_index}:
                # A list without TensorFlow is no oversight: the file that imports it is a leftover.
                self.needless[name] = "nothing lists it, and the entry script does not need it"
                self.notes.append("Some file imports {}, which nothing lists. It is left out.".format(name))
