"""From the author's release of a package to the nearest one that can be had on this Python and platform."""

import re
from typing import Dict, Iterator, NamedTuple, Optional, Sequence

from packaging.specifiers import SpecifierSet
from packaging.tags import sys_tags
from packaging.version import Version

from . import known
from .asks import Ask, Rank, admits, bounds_of, firm_bounds, is_met, major_cap, pinned_version
from .errors import Unavailable
from .index import ANY, Index, Release, exactly, from_on
from .messages import PYTHON
from .package import Package
from .staging import Source, Staging

#: How a package gets into the environment.
PRESENT, WHEEL, OTHER_WHEEL, BUILD, URL = "present", "wheel", "other wheel", "build", "url"
_PLATFORMS = {tag.platform for tag in sys_tags()}


class Choice(NamedTuple):
    #: Its version is 0 while only a build can tell it.
    release: Release
    how: str
    #: None for one that is present.
    source: Optional[Source] = None
    #: As installed or staged. None until it is built.
    package: Optional[Package] = None
    #: Where its requirements are read. Before a build that is its wheel for another Python, if there is one.
    described_by: Optional[Package] = None
    author: Optional[Version] = None
    #: Why it is not the author's release.
    reason: str = ""


def no_release(name: str, within: SpecifierSet, index: Index) -> Unavailable:
    pythons = index.pythons_with(name, within)
    if index.has_no(name):
        return Unavailable("your index has no package {}. Check the name, and pip's index settings".format(name))
    text = "your index has no release of {}{} for {} on this platform".format(name, within, PYTHON)
    return Unavailable(text + (". It has one for Python {}".format(", ".join(pythons)) if pythons else ""))


class Nearest:
    """The search for one package. `asks` are in the order of their ranks."""

    def __init__(self, name: str, asks: Sequence[Ask], author: Version, index: Index, staging: Staging):
        self._name, self._asks, self._author, self._index, self._staging = name, asks, author, index, staging
        stepped_back = (pinned_version(ask.specifier) for ask in asks if ask.rank == Rank.REPAIR)
        self._start = min(filter(None, stepped_back), default=author)
        self._failures: Dict[Version, Unavailable] = {}

    def find(self) -> Choice:
        """A release that cannot be staged is passed over. Raises Unavailable."""
        while True:
            found = self._best()
            if found is None:
                raise next(iter(self._failures.values()), None) or self._why_none()
            try:
                return self._staged(found)._replace(reason=self._why_moved(found.release.version))
            except Unavailable as failure:
                self._failures[found.release.version] = failure

    def _best(self) -> Optional[Choice]:
        """Lower bounds narrow the choice as far as they leave any, and those that count least yield first."""
        firm = firm_bounds(self._name, self._asks, self._author) & ",".join(map("!={}".format, self._failures))
        lower = list(dict.fromkeys(filter(None, (bounds_of(ask.specifier).lower for ask in self._asks))))
        for count in range(len(lower), -1, -1):
            within = firm & ",".join(map(str, lower[:count]))
            later = within & from_on(self._start)
            if self._failures:
                return self._after_a_failure(later)
            found = self._from_the_start_on(later) or self._last_of(within & "<{}".format(self._start.public))
            if found:
                return found
        return None

    def _from_the_start_on(self, later: SpecifierSet) -> Optional[Choice]:
        wheel = self._first_wheel(later)
        if wheel and Version(wheel.version.public) == self._start:
            return Choice(wheel, WHEEL)
        if admits(later, self._start) and any(pinned_version(ask.specifier) == self._start for ask in self._asks):
            yanked = self._index.highest(self._name, exactly(self._start), wheel=True)  # Only a pin gets one.
            if yanked and yanked.wheels:
                return Choice(yanked, WHEEL)
        if wheel is None:
            return next(self._without_a_wheel(later), None)
        if self._is_too_far(wheel.version):
            earlier = next(self._without_a_wheel(later & "<{}".format(wheel.version.public)), None)
            if earlier and (earlier.how == OTHER_WHEEL or self._is_worth_a_build(earlier.release)):
                return earlier
        return Choice(wheel, WHEEL)

    def _after_a_failure(self, later: SpecifierSet) -> Optional[Choice]:
        """The next wheel. Without one, only the newest source release is likely to know this Python."""
        wheel = self._first_wheel(later)
        if wheel:
            return Choice(wheel, WHEEL)
        return self._last_of(later & ">{}".format(max(self._failures).public))

    def _last_of(self, within: SpecifierSet) -> Optional[Choice]:
        release = self._index.highest(self._name, within)
        return Choice(release, WHEEL if release.wheels else BUILD) if release else None

    def _first_wheel(self, later: SpecifierSet) -> Optional[Release]:
        # The plain question first: its answer mostly holds, and is still there when the bounds change.
        release = self._index.lowest(self._name, from_on(self._start), wheel=True)
        if release and not admits(later, release.version):
            release = self._index.lowest(self._name, later, wheel=True)
        unpatchable = known.UNPATCHABLE.get(self._name)
        if release and unpatchable and release.version in unpatchable and self._start not in unpatchable:
            end = next(each.version for each in unpatchable if each.operator == "<")
            release = self._index.lowest(self._name, later & ">={}".format(end), wheel=True) or release
        return release if release and release.wheels else None

    def _without_a_wheel(self, later: SpecifierSet) -> Iterator[Choice]:
        """The ways to have the first release, and failing that the first that has a source."""
        if admits(later, self._start):
            listed = self._index.for_any_python(self._name, exactly(self._start))
            yield from self._as_pure_wheel(listed) if listed else ()
            buildable = self._index.highest(self._name, exactly(self._start))
            yield from [Choice(buildable, BUILD)] if buildable else ()
        first = self._index.lowest(self._name, later)
        if first:
            yield from self._as_pure_wheel(first)
            yield Choice(first, WHEEL if first.wheels else BUILD)

    def _as_pure_wheel(self, release: Release) -> Iterator[Choice]:
        other = self._other_wheel(release)
        if other and not other.holds_binaries:
            yield Choice(release, OTHER_WHEEL)

    def _is_too_far(self, wheel: Version) -> bool:
        """Whether an earlier release is worth some trouble. For a pin of the repository's alone it is not."""
        caps = [bounds_of(ask.specifier).caps for ask in self._asks if ask.rank != Rank.REPOSITORY]
        return self._name in known.FRAMEWORKS or not all(admits(cap, wheel) for cap in caps)

    def _is_worth_a_build(self, release: Release) -> bool:
        """One that has wheels for other Pythons has compiled code, and would need a compiler."""
        if any(ask.rank in (Rank.USER, Rank.PINS) and pinned_version(ask.specifier) for ask in self._asks):
            return True
        listed = self._index.for_any_python(self._name, exactly(release.version))
        return not (listed and listed.wheels)

    def _python_of_other_wheel(self, release: Release) -> str:
        """The latest Python that has a wheel of this release on this platform. Empty if none has."""
        listed = self._index.for_any_python(self._name, exactly(release.version))
        minors = []
        for wheel in listed.wheels if listed else ():
            pythons, _, platforms = wheel[: -len(".whl")].split("-")[-3:]
            if _PLATFORMS.intersection(platforms.split(".")):
                minors += [int(minor) for minor in re.findall(r"cp3(\d+)", pythons)]
        return "3.{}".format(max(minors)) if minors else ""

    def _other_wheel(self, release: Release) -> Optional[Package]:
        source = Source(self._name, str(release.version), python=self._python_of_other_wheel(release))
        try:
            return self._staging.unpack(source) if source.python else None
        except Unavailable:
            return None

    def _staged(self, choice: Choice) -> Choice:
        release = choice.release._replace(day=self._index.day_of(choice.release))
        hashes = sorted({each for ask in self._asks if is_met(ask, release.version) for each in ask.hashes})
        python = self._python_of_other_wheel(release) if choice.how == OTHER_WHEEL else ""
        source = Source(self._name, str(release.version), hashes=tuple(hashes), python=python)
        if choice.how == BUILD:
            package = self._staging.ready(source)
        else:
            package = self._staging.unpack(source, release.wheel_hashes)
        return Choice(release, choice.how, source, package, package or self._other_wheel(release))

    def _why_moved(self, version: Version) -> str:
        author = self._author
        if Version(version.public) == author:
            return ""
        for ask in self._asks:
            if ask.rank in (Rank.HARD, Rank.REPAIR) and not is_met(ask, author) and is_met(ask, version):
                return ask.by
        if self._failures:
            return "that release cannot be built or unpacked here"
        if version < author:
            return "your index does not offer it for " + PYTHON
        unbounded = self._first_wheel(from_on(author))
        if unbounded and unbounded.version < version:
            for ask in self._asks:
                if not admits(bounds_of(ask.specifier).lower, unbounded.version):
                    return "{} needs {}".format(ask.by, ask)
        return "no wheel for " + PYTHON

    def _why_none(self) -> Unavailable:
        name, author = self._name, self._author
        if not self._index.highest(name, ANY):
            return no_release(name, from_on(author), self._index)
        text = str(no_release(name, firm_bounds(name, self._asks, author), self._index))
        text += "".join(". That is since " + ask.by for ask in self._asks if ask.rank == Rank.HARD and ask.specifier)
        if major_cap(name, self._asks, author):
            text += ". To let it pass that major release, add --with '{}>={}'".format(name, author.major + 1)
        return Unavailable(text)
