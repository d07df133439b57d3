"""The questions that we put to the index. uv answers each with a lock file (PEP 751), and builds nothing for it."""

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
_WHEELS = "--only-binary", ":all:"
_THIS_PYTHON = sys.version_info[1]
#: The minor numbers of the Pythons that uv resolves for and that a user might turn to.
_PYTHONS = range(6, _THIS_PYTHON + 4)
#: The year in which Python 3.N was the usual one is this plus N.
_YEAR_OF_PYTHON_3 = 2013
_FAR_AHEAD = "2999-01-01"
#: uv reports a login that was refused, and a cache that it may not fill, as a package that does not exist.
_NOT_FOUND, _NOT_ASKED = "was not found in the", ("could not be queried", "403 Forbidden", "network was disabled")


class Release(NamedTuple):
    name: str
    version: Version
    #: As "2020-06-11". Empty if the index does not say, or was not asked.
    day: str = ""
    #: The names of its wheels for the Python that was asked about.
    wheels: Tuple[str, ...] = ()
    has_source: bool = False

    def __str__(self) -> str:
        return "{} {}".format(self.name, self.version)


def exactly(version: Version) -> SpecifierSet:
    return SpecifierSet("=={}".format(version))


class Index:
    def __init__(self, uv: Uv):
        self._uv = uv
        self._answers: Dict[Tuple[str, ...], Optional[Release]] = {}
        self._absent: Set[str] = set()

    def lowest(self, name: str, within: SpecifierSet, wheel: bool = False) -> Optional[Release]:
        """Of the releases that this Python can install, or of those with a wheel for it."""
        return self._find(name, within, "lowest", *(_WHEELS if wheel else ()))

    def highest(self, name: str, within: SpecifierSet, wheel: bool = False, day: str = "") -> Optional[Release]:
        """A day replaces the user's own `exclude-newer`, so nothing is installed on such an answer alone."""
        return self._find(name, within, "highest", *(_WHEELS if wheel else ()), *_until(day))

    def of_day(self, name: str, within: SpecifierSet, day: str) -> Optional[Release]:
        """What pip gave on that day, on any platform. For a package that came later it is the first release."""
        if day >= str(date.today()):
            return self.highest(name, within) or self.for_any_python(name, within)
        for python in dict.fromkeys([min(max(int(day[:4]) - _YEAR_OF_PYTHON_3, 6), _THIS_PYTHON), _THIS_PYTHON]):
            found = self._find(name, within, "highest", *_from_python(python), *_until(day))
            if found:
                return found
        first = self.lowest(name, within)
        return self.highest(name, within) if first and not first.day else first

    def for_any_python(self, name: str, within: SpecifierSet) -> Optional[Release]:
        """The highest release, with its wheels for old Pythons and other platforms too."""
        for python in (*range(_PYTHONS[0], _THIS_PYTHON, 2), _THIS_PYTHON):
            found = self._find(name, within, "highest", *_from_python(python))
            if found:
                return found
        return None

    def day_of(self, release: Release) -> str:
        """Under a limit on the day, uv passes over a copy that has none, as in a local mirror."""
        listed = None if release.day else self.highest(release.name, exactly(release.version), day=_FAR_AHEAD)
        return listed.day if listed else release.day

    def pythons_with(self, name: str, within: SpecifierSet) -> List[str]:
        """Those that could install such a release on this platform."""
        pythons = ["3.{}".format(minor) for minor in _PYTHONS if minor != _THIS_PYTHON]
        return [each for each in pythons if self._find(name, within, "highest", "--python-version", each)]

    def has_no(self, name: str) -> bool:
        """Whether an earlier answer showed that there is no package of this name."""
        return name in self._absent

    def lowest_that_takes(
        self, name: str, within: SpecifierSet, bounds: Mapping[str, SpecifierSet], ignored: Collection[str]
    ) -> Optional[Release]:
        """The first wheel whose own requirements can be met inside `bounds`. Those on `ignored` do not count."""
        lines = [other + str(bound) for other, bound in bounds.items()]
        key = (name, str(within), *lines)
        if key not in self._answers:
            options = ["--resolution", "lowest", *_WHEELS, "--constraints", self._uv.file(lines)]
            options += ["--excludes", self._uv.file(sorted(set(ignored) - {name, *bounds}))]
            self._answers[key] = self._resolve(name, within, options, list(bounds))
        return self._answers[key]

    def _find(self, name: str, within: SpecifierSet, resolution: str, *options: str) -> Optional[Release]:
        key = (name, str(within), resolution, *options)
        if key not in self._answers and name not in self._absent:
            self._answers[key] = self._resolve(
                name, within, ["--no-deps", "--resolution", resolution, *options], [name]
            )
        return self._answers.get(key)

    def _resolve(self, name: str, within: SpecifierSet, options: List[str], unread: Sequence[str]) -> Optional[Release]:
        # uv takes an empty entry for the requirements of every release, so it fetches and builds none of them.
        tables = "".join('[[{{uv}}dependency-metadata]]\nname = "{}"\n'.format(each) for each in unread)
        scope = [] if "--universal" in options else ["--no-universal"]
        reply = self._uv.pip(["compile", "--format", "pylock.toml", *scope, *options], [name + str(within)], tables)
        if reply.succeeded:
            found = [_release(each) for each in tomllib.loads(reply.output).get("packages", []) if each["name"] == name]
            return max(found, key=lambda each: each.version, default=None)
        errors = " ".join(reply.errors.split())
        if "No solution found" not in errors or (_NOT_FOUND in errors and any(each in errors for each in _NOT_ASKED)):
            raise reply.as_error()
        if "Because {} {}".format(name, _NOT_FOUND) in errors:
            self._absent.add(name)
        return None


def _until(day: str) -> List[str]:
    return ["--exclude-newer", day + "T23:59:59Z"] if day else []


def _from_python(minor: int) -> Tuple[str, ...]:
    return "--universal", "--python-version", "3.{}".format(minor)


def _release(package: Dict[str, Any]) -> Release:
    wheels, sources = package.get("wheels", []), [package["sdist"]] if "sdist" in package else []
    days = [str(each["upload-time"])[:10] for each in wheels + sources if "upload-time" in each]
    places = [each.get("name") or each.get("path") or unquote(urlsplit(each["url"]).path) for each in wheels]
    names = tuple(place.rpartition("/")[2] for place in places)
    return Release(package["name"], Version(package["version"]), min(days, default=""), names, bool(sources))
