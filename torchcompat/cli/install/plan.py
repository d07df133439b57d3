"""The plan: each package gets the release of its day as a lower bound, and uv finds the lowest set that agrees."""

import re
import zipfile
from concurrent.futures import ThreadPoolExecutor
from importlib import metadata
from pathlib import Path
from typing import Dict, Iterator, List, Sequence

from packaging.requirements import Requirement
from packaging.version import Version

from torchcompat.engine.versions import parse

from . import known
from .choice import HARD, PACKAGE, PYTHON, STRICT, Ask, Choice, Chooser, admits
from .contents import PRESENT, URL, WHEEL, Contents, Reader, of_installed
from .errors import InstallError
from .index import TAGS, Index
from .project import Project, applies, name_of
from .uv import Uv

_PASSES = 40


def bound(text: str, reason: str, day: str = "") -> Ask:
    return Ask(Requirement(text), HARD, reason, day)


class Plan:
    def __init__(self, project: Project, repairs: Sequence[Ask], installed: Dict[str, metadata.Distribution],
                 uv: Uv, index: Index, reader: Reader):  # fmt: skip
        self.project, self.installed = project, installed
        self._uv, self._index, self._reader = uv, index, reader
        self._chooser = Chooser(index, reader, installed)
        self.choices: Dict[str, Choice] = {}
        self.asks: Dict[str, List[Ask]] = {}
        self._given = [*project.asks, *repairs, *self._always()]
        moves: List[Ask] = []
        for _ in range(_PASSES):
            self._date(moves)
            resolved = self._resolve()
            moved = [
                name for name, each in self.choices.items() if resolved.get(name, Version("0")) > each.release.version
            ]
            if not moved:
                return
            moves += [bound("{}>={}".format(name, resolved[name]), self._why_moved(name)) for name in moved]
        raise InstallError("no solution: the packages keep moving each other. Try a later day with --as-of.")

    @property
    def changes(self) -> Dict[str, Choice]:
        return {name: each for name, each in sorted(self.choices.items()) if each.how != PRESENT}

    def contents(self, name: str) -> Contents:
        release, how = self.choices[name][:2]
        if how in (PRESENT, URL):
            return of_installed(self.installed[name]) if how == PRESENT else Contents(None, False)
        return self._reader.contents(release, how)

    def is_fixed(self, name: str) -> bool:
        return name == known.US or (name in self.installed and bool(known.PART_OF_TORCH.fullmatch(name)))

    def unmet(self) -> Iterator[Ask]:
        """What packages ask for and do not get."""
        for name, choice in sorted(self.choices.items()):
            for ask in self.asks[name] if choice.how != URL else ():
                if ask.rank in (STRICT, PACKAGE) and not admits(ask.requirement.specifier, choice.release.version):
                    yield ask

    def _always(self) -> Iterator[Ask]:
        for name in {"torch", known.US} & set(self.installed):
            for each in of_installed(self.installed[name]).requires or ():
                if applies(each, "install"):
                    yield Ask(each, HARD, "{} needs {}{}".format(name, each.name, each.specifier))
        for each in map(Requirement, known.FIRST_THAT_RUNS):
            if applies(each):
                yield Ask(each, HARD, "earlier releases fail on " + PYTHON)
        if parse(self.installed["torch"].version).release < (2, 3):
            yield bound("numpy<2", "torch before 2.3 needs NumPy 1")

    def _date(self, moves: List[Ask]) -> None:
        """Follow the requirements outwards. A later ask may change an earlier choice, so repeat until none does."""
        for _ in range(_PASSES):
            asks = self._gather(self._given + moves)
            stale = [name for name in asks if self._is_wanted(name, asks[name]) and asks[name] != self.asks.get(name)]
            self.asks = asks
            self.choices = {
                name: each for name, each in self.choices.items() if self._is_wanted(name, asks.get(name, []))
            }
            if not stale:
                return
            with ThreadPoolExecutor(8) as pool:
                list(pool.map(self._index.releases, stale))
            self.choices.update((name, self._chooser.choose(name, asks[name])) for name in stale)
            self._reader.wheels(each.release for each in self.choices.values() if each.how == WHEEL)

    def _is_wanted(self, name: str, asks: List[Ask]) -> bool:
        return any(ask.day for ask in asks) and not self._is_absent(name)

    def _is_absent(self, name: str) -> bool:
        return self.is_fixed(name) or name in self.project.left_out

    def _gather(self, given: List[Ask]) -> Dict[str, List[Ask]]:
        asks: Dict[str, List[Ask]] = {}
        pending, followed = list(given), set()
        for ask in pending:
            name = name_of(ask.requirement)
            if ask not in asks.setdefault(name, []):
                asks[name].append(ask)
            extras = tuple(sorted(ask.requirement.extras))
            if ask.day and name in self.choices and (name, extras) not in followed:
                followed.add((name, extras))
                release, _, author = self.choices[name][:3]
                # What only a moved package needs is taken from that package's day.
                day = max(ask.day, release.day) if release.version != author else ask.day
                rank = STRICT if self._is_strict(name) else PACKAGE
                by = "{} {}".format(name, release.version)
                pending += [
                    Ask(each, rank, by, day) for each in self.contents(name).requires or () if applies(each, *extras)
                ]
        return asks

    def _is_strict(self, name: str) -> bool:
        """A compiled package's caps stand for a binary interface. Other caps mostly mean "not tried"."""
        contents = self.contents(name)
        return name in known.CHECKS_ITS_REQUIREMENTS or (
            contents.is_compiled and self.choices[name].how in (WHEEL, PRESENT)
        )

    def _resolve(self) -> Dict[str, Version]:
        """uv may not build, and must see past the caps that we waive. So each choice is a wheel of metadata alone."""
        folder = Path(self._uv.file([]) + ".d")
        folder.mkdir()
        for name, choice in self.choices.items():
            strict = [ask.requirement for asks in self.asks.values() for ask in asks
                      if ask.rank == STRICT and ask.by == "{} {}".format(name, choice.release.version)]  # fmt: skip
            _write_wheel(folder, name, choice.release.version, [name_of(each) + str(each.specifier) for each in strict])
        lines = ["{}>={}".format(name, each.release.version.public) for name, each in self.choices.items()]
        for name in self.choices:
            lines += [name + str(ask.requirement.specifier) for ask in self.asks[name] if ask.rank == HARD]
        absent = [name for name in {*self.installed, *self.project.left_out} if self._is_absent(name)]
        options = ["--resolution", "lowest", "--no-build", "--no-annotate", "--no-header", "--find-links", str(folder)]
        options += [word for option, place in self._uv.places if option == "--find-links" for word in (option, place)]
        try:
            text = self._uv.pip("compile", lines, *options, "--excludes", self._uv.file(absent))
        except InstallError as error:
            if "No solution" not in str(error):
                raise
            text = "no solution for {} and your torch. Try a later day with --as-of, or an older Python. uv says:\n{}"
            raise InstallError(text.format(PYTHON, str(error)[-1500:])) from None
        return {name: Version(Version(version).public) for name, version in re.findall(r"(?m)^([\w.-]+)==(\S+)", text)}

    def _why_moved(self, name: str) -> str:
        for ask in self.unmet():
            if ask.rank == STRICT and ask.by.split()[0] == name:
                wanted = ask.requirement.name + str(ask.requirement.specifier)
                return "{} needs {}, which cannot be had".format(ask.by, wanted)
        return "a package that moved needs it"


def _write_wheel(folder: Path, name: str, version: Version, requires: List[str]) -> None:
    """With the best tag and a build number, uv prefers it to the index's wheel of that release."""
    stem = "{}-{}".format(name.replace("-", "_"), version)
    fields = ["Metadata-Version: 2.1", "Name: " + name, "Version: {}".format(version)]
    with zipfile.ZipFile(folder / "{}-9999-{}.whl".format(stem, TAGS[0]), "w") as wheel:
        wheel.writestr(
            stem + ".dist-info/METADATA", "\n".join(fields + ["Requires-Dist: " + each for each in requires]) + "\n"
        )
