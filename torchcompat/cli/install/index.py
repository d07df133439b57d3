"""The questions that we put to the index. uv answers each with a lock file (PEP 751), and builds nothing for it."""

import re
import sys
from datetime import date
from typing import Any, Collection, Dict, List, Mapping, NamedTuple, Optional, Sequence, Set, Tuple
from urllib.parse import unquote, urlsplit

from packaging.specifiers import SpecifierSet
from packaging.version import Version

from .uv import Uv

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib

ANY = SpecifierSet()
_LOWEST: Tuple[str, ...] = ("--resolution", "lowest", "--no-universal")
_HIGHEST: Tuple[str, ...] = ("--resolution", "highest", "--no-universal")
_WHEELS: Tuple[str, ...] = ("--only-binary", ":all:")
_QUESTIONS_PER_RUN = 16
_THIS_PYTHON = sys.version_info[1]
#: The minor numbers of the Pythons that uv resolves for and that a user might turn to.
_PYTHONS = range(6, _THIS_PYTHON + 4)
#: The year in which Python 3.N was the usual one is this plus N.
_YEAR_OF_PYTHON_3 = 2013
_FAR_AHEAD = "2999-01-01"
#: uv reports a login that was refused, and a cache that it may not fill, as a package that does not exist.
_NOT_FOUND, _NOT_REACHED = "was not found in the", ("could not be queried", "403 Forbidden", "network was disabled")
_BLAMED = re.compile(r"you require ([\w.-]+)")


class Release(NamedTuple):
    name: str
    version: Version
    #: As "2020-06-11". Empty if the index does not say, or was not asked.
    day: str = ""
    #: The names of its wheels for the Python that was asked about.
    wheels: Tuple[str, ...] = ()
    has_source: bool = False
    #: Those of its wheels, as "sha256:...", where the index gives them.
    wheel_hashes: Tuple[str, ...] = ()

    def __str__(self) -> str:
        return "{} {}".format(self.name, self.version)


def at_least(version: Version) -> SpecifierSet:
    return SpecifierSet(">={}".format(version.public))


def above(version: Version) -> SpecifierSet:
    return SpecifierSet(">{}".format(version.public))


def below(version: Version) -> SpecifierSet:
    return SpecifierSet("<{}".format(version.public))


def exactly(version: Version) -> SpecifierSet:
    return SpecifierSet("=={}".format(version))


class _Question(NamedTuple):
    name: str
    within: str
    #: For `uv pip compile`.
    options: Tuple[str, ...]


class _Resolution(NamedTuple):
    #: The highest release of each package in the solution. Empty if there is none.
    releases: Dict[str, Release]
    #: If there is none, the packages that uv gives as the cause.
    blamed: Set[str]


class Index:
    def __init__(self, uv: Uv):
        self._uv = uv
        self._answers: Dict[_Question, Optional[Release]] = {}
        self._absent: Set[str] = set()

    def lowest(self, name: str, within: SpecifierSet, wheel: bool = False) -> Optional[Release]:
        """Of the releases that this Python can install, or of those with a wheel for it."""
        return self._find(name, within, _LOWEST + _only_wheels_if(wheel))

    def highest(self, name: str, within: SpecifierSet, wheel: bool = False, day: str = "") -> Optional[Release]:
        """A day replaces the user's own `exclude-newer`, so nothing is installed on such an answer alone."""
        return self._find(name, within, _HIGHEST + _only_wheels_if(wheel) + _until(day))

    def of_day(self, name: str, within: SpecifierSet, day: str) -> Optional[Release]:
        """What pip gave on that day, on any platform. For a package that came later it is the first release."""
        for options in _ways_to_ask_about(day):
            found = self._find(name, within, options)
            if found:
                return found
        first = self.lowest(name, within)
        if first and not self.day_of(first):  # The index gives no days.
            return self.highest(name, within)
        return first

    def for_any_python(self, name: str, within: SpecifierSet) -> Optional[Release]:
        """The highest release, with its wheels for old Pythons and other platforms too."""
        for python in (*range(_PYTHONS[0], _THIS_PYTHON, 2), _THIS_PYTHON):
            found = self._find(name, within, _from_python(python))
            if found:
                return found
        return None

    def day_of(self, release: Release) -> str:
        """Under a limit on the day, uv passes over a copy that has none, as in a local mirror."""
        if release.day:
            return release.day
        listed = self.highest(release.name, exactly(release.version), day=_FAR_AHEAD)
        return listed.day if listed else ""

    def with_day(self, release: Release) -> Release:
        return release._replace(day=self.day_of(release))

    def pythons_with(self, name: str, within: SpecifierSet) -> List[str]:
        """Those that could install such a release on this platform."""
        pythons = ["3.{}".format(minor) for minor in _PYTHONS if minor != _THIS_PYTHON]
        return [each for each in pythons if self._find(name, within, (*_HIGHEST, "--python-version", each))]

    def has_no(self, name: str) -> bool:
        """Whether an earlier answer showed that there is no package of this name."""
        return name in self._absent

    def lowest_that_takes(
        self, name: str, within: SpecifierSet, bounds: Mapping[str, SpecifierSet], ignored: Collection[str]
    ) -> Optional[Release]:
        """The first wheel whose own requirements can be met inside `bounds`. Those on `ignored` do not count."""
        lines = [other + str(bound) for other, bound in bounds.items()]
        question = _Question(name, str(within), tuple(lines))
        if question not in self._answers:
            options = [*_LOWEST, *_WHEELS, "--constraints", self._uv.file(lines)]
            options += ["--excludes", self._uv.file(sorted(set(ignored) - {name, *bounds}))]
            self._answers[question] = self._resolve([question], options, list(bounds)).releases.get(name)
        return self._answers[question]

    def prepare_of_day(self, days: Mapping[str, str]) -> None:
        """Ask about many packages in one run of uv. That only saves time: a start costs more than an answer."""
        self._prepare([_Question(name, "", _ways_to_ask_about(day)[0]) for name, day in days.items()])

    def prepare_lowest_wheels(self, bounds: Mapping[str, SpecifierSet]) -> None:
        self._prepare([_Question(name, str(within), _LOWEST + _WHEELS) for name, within in bounds.items()])

    def _prepare(self, questions: Sequence[_Question]) -> None:
        groups: Dict[Tuple[str, ...], List[_Question]] = {}
        for each in questions:
            if each not in self._answers and each.name not in self._absent:
                groups.setdefault(each.options, []).append(each)
        parts = []
        for group in groups.values():
            for start in range(0, len(group), _QUESTIONS_PER_RUN):
                parts.append(group[start : start + _QUESTIONS_PER_RUN])
        self._uv.for_each(self._answer, parts)

    def _find(self, name: str, within: SpecifierSet, options: Tuple[str, ...]) -> Optional[Release]:
        question = _Question(name, str(within), options)
        if question not in self._answers and name not in self._absent:
            self._answer([question])
        return self._answers.get(question)

    def _answer(self, questions: Sequence[_Question]) -> None:
        """They have the same options. One without an answer fails them all, so the others are then asked again."""
        names = [each.name for each in questions]
        resolution = self._resolve(questions, ["--no-deps", *questions[0].options], names)
        if resolution.releases or len(questions) == 1:
            self._answers.update({each: resolution.releases.get(each.name) for each in questions})
            return
        blamed = [each for each in questions if each.name in resolution.blamed]
        if len(blamed) == 1:
            self._answers[blamed[0]] = None
            self._answer([each for each in questions if each != blamed[0]])
        else:
            self._answer(questions[: len(questions) // 2])
            self._answer(questions[len(questions) // 2 :])

    def _resolve(self, questions: Sequence[_Question], options: List[str], unread: Sequence[str]) -> _Resolution:
        """The requirements of the packages in `unread` do not count."""
        # uv takes an empty entry for the requirements of every release, so it fetches and builds none of them.
        tables = "".join('[[{{uv}}dependency-metadata]]\nname = "{}"\n'.format(each) for each in unread)
        lines = [each.name + each.within for each in questions]
        reply = self._uv.pip(["compile", "--format", "pylock.toml", *options], lines, tables)
        if reply.succeeded:
            found = [_release(each) for each in tomllib.loads(reply.output).get("packages", []) if "version" in each]
            return _Resolution({each.name: each for each in sorted(found, key=lambda each: each.version)}, set())
        errors = " ".join(reply.errors.split())
        was_not_reached = _NOT_FOUND in errors and any(each in errors for each in _NOT_REACHED)
        if was_not_reached or "No solution found" not in errors:
            raise reply.as_error()
        self._absent.update(each.name for each in questions if "Because {} {}".format(each.name, _NOT_FOUND) in errors)
        return _Resolution({}, set(_BLAMED.findall(errors)))


def _only_wheels_if(wheel: bool) -> Tuple[str, ...]:
    return _WHEELS if wheel else ()


def _until(day: str) -> Tuple[str, ...]:
    return ("--exclude-newer", day + "T23:59:59Z") if day else ()


def _from_python(minor: int) -> Tuple[str, ...]:
    return "--resolution", "highest", "--universal", "--python-version", "3.{}".format(minor)


def _ways_to_ask_about(day: str) -> List[Tuple[str, ...]]:
    """For the Python of that day and all later ones, and if the package had no release for the first, for this one."""
    if day >= str(date.today()):
        return [_HIGHEST, _from_python(_PYTHONS[0])]
    python_of_day = int(day[:4]) - _YEAR_OF_PYTHON_3
    python = min(max(python_of_day, _PYTHONS[0]), _THIS_PYTHON)
    return [_from_python(each) + _until(day) for each in (python, _THIS_PYTHON)]


def _release(package: Dict[str, Any]) -> Release:
    """From one entry of the lock file."""
    wheels = package.get("wheels", [])
    files = [*wheels, package["sdist"]] if "sdist" in package else wheels
    days = [str(file["upload-time"])[:10] for file in files if "upload-time" in file]
    hashes = [wheel["hashes"]["sha256"] for wheel in wheels if "sha256" in wheel.get("hashes", {})]
    return Release(
        name=package["name"],
        version=Version(package["version"]),
        day=min(days, default=""),
        wheels=tuple(map(_file_name, wheels)),
        has_source="sdist" in package,
        wheel_hashes=tuple("sha256:" + each for each in hashes) if len(hashes) == len(wheels) else (),
    )


def _file_name(wheel: Dict[str, Any]) -> str:
    path: str = wheel.get("name") or wheel.get("path") or unquote(urlsplit(wheel["url"]).path)
    return path.rpartition("/")[2]
