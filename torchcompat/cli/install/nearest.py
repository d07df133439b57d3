"""From the author's release of a package to the nearest one that can be had on this Python and platform."""

import re
from typing import Dict, List, NamedTuple, Optional, Sequence, Set

from packaging.specifiers import SpecifierSet
from packaging.tags import sys_tags
from packaging.version import Version

from . import known
from .constraints import Constraint, Priority, allows, bounds_of, firm_bounds, is_met, major_cap, pinned_version
from .errors import Unavailable
from .index import ANY, Index, Release, above, at_least, below, exactly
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
    requirements_from: Optional[Package] = None
    authors_version: Optional[Version] = None
    #: Why it is not the author's release.
    reason: str = ""

    @property
    def has_version(self) -> bool:
        """That of a URL is known only once it is fetched."""
        return self.package is not None or self.how != URL


def no_release(name: str, within: SpecifierSet, index: Index) -> Unavailable:
    pythons = index.pythons_with(name, within)
    if index.has_no(name):
        return Unavailable("your index has no package {}. Check the name, and pip's index settings".format(name))
    text = "your index has no release of {}{} for {} on this platform".format(name, within, PYTHON)
    return Unavailable(text + (". It has one for Python {}".format(", ".join(pythons)) if pythons else ""))


class Nearest:
    """The search for one package. `constraints` are in the order of their priorities."""

    def __init__(
        self, name: str, constraints: Sequence[Constraint], authors_version: Version, index: Index, staging: Staging
    ):
        self._name, self._constraints, self._authors_version, self._index, self._staging = (
            name,
            constraints,
            authors_version,
            index,
            staging,
        )
        repair_pins = [pinned_version(each.specifier) for each in constraints if each.priority == Priority.REPAIR]
        #: Where the search starts: at the author's release, unless a repair has gone back from that.
        self._start = min(filter(None, repair_pins), default=authors_version)
        self._failures: Dict[Version, Unavailable] = {}

    def find(self) -> Choice:
        """A release that cannot be staged is passed over. Raises Unavailable."""
        while True:
            found = self._best()
            if found is None:
                failures = list(self._failures.values())
                raise failures[0] if failures else self._why_none()
            try:
                return self._staged(found)._replace(reason=self._why_moved(found.release.version))
            except Unavailable as failure:
                self._failures[found.release.version] = failure

    def _best(self) -> Optional[Choice]:
        """Lower bounds narrow the choice as far as they leave any, and those that count least give way first."""
        lower_bounds: List[SpecifierSet] = []
        for each in self._constraints:
            lower = bounds_of(each.specifier).lower
            if lower and lower not in lower_bounds:
                lower_bounds.append(lower)
        if self._failures:
            return self._after_a_failure(self._allowed_by(lower_bounds) & at_least(self._start))
        while True:
            allowed = self._allowed_by(lower_bounds)
            found = self._first_of(allowed & at_least(self._start)) or self._last_of(allowed & below(self._start))
            if found or not lower_bounds:
                return found
            lower_bounds.pop()

    def _allowed_by(self, lower_bounds: Sequence[SpecifierSet]) -> SpecifierSet:
        """And by the firm bounds, without the releases that have failed."""
        allowed = firm_bounds(self._name, self._constraints, self._authors_version)
        for version in self._failures:
            allowed = allowed & "!={}".format(version)
        for lower in lower_bounds:
            allowed = allowed & lower
        return allowed

    def _first_of(self, later: SpecifierSet) -> Optional[Choice]:
        """The first release with a wheel, unless an earlier one is worth some trouble."""
        wheel = self._first_wheel(later)
        if wheel and Version(wheel.version.public) == self._start:
            return Choice(wheel, WHEEL)
        yanked = self._yanked_wheel(later)
        if yanked:
            return Choice(yanked, WHEEL)
        if wheel is None:
            return self._without_a_wheel(later)
        if self._is_too_far(wheel.version):
            earlier = self._without_a_wheel(later & below(wheel.version))
            if earlier and (earlier.how == OTHER_WHEEL or self._is_worth_a_build(earlier.release)):
                return earlier
        return Choice(wheel, WHEEL)

    def _yanked_wheel(self, later: SpecifierSet) -> Optional[Release]:
        """Only a pin gets one."""
        is_pinned = any(pinned_version(each.specifier) == self._start for each in self._constraints)
        if not is_pinned or not allows(later, self._start):
            return None
        release = self._index.highest(self._name, exactly(self._start), wheel=True)
        return release if release and release.wheels else None

    def _after_a_failure(self, later: SpecifierSet) -> Optional[Choice]:
        """The next wheel. Without one, only the newest source release is likely to know this Python."""
        wheel = self._first_wheel(later)
        if wheel:
            return Choice(wheel, WHEEL)
        return self._last_of(later & above(max(self._failures)))

    def _last_of(self, within: SpecifierSet) -> Optional[Choice]:
        release = self._index.highest(self._name, within)
        return _as_wheel_or_build(release) if release else None

    def _first_wheel(self, later: SpecifierSet) -> Optional[Release]:
        # The plain question first: its answer mostly holds, and is still there when the bounds change.
        release = self._index.lowest(self._name, at_least(self._start), wheel=True)
        if release and not allows(later, release.version):
            release = self._index.lowest(self._name, later, wheel=True)
        unpatchable = known.UNPATCHABLE.get(self._name)
        if release and unpatchable and release.version in unpatchable and self._start not in unpatchable:
            end = next(each.version for each in unpatchable if each.operator == "<")
            release = self._index.lowest(self._name, later & ">={}".format(end), wheel=True) or release
        return release if release and release.wheels else None

    def _without_a_wheel(self, later: SpecifierSet) -> Optional[Choice]:
        """The release at the start, or else the first that this Python can install. A pure wheel beats a build."""
        if allows(later, self._start):
            listed = self._index.for_any_python(self._name, exactly(self._start))
            if listed and self._has_pure_other_wheel(listed):
                return Choice(listed, OTHER_WHEEL)
            buildable = self._index.highest(self._name, exactly(self._start))
            if buildable:
                return Choice(buildable, BUILD)
        first = self._index.lowest(self._name, later)
        if first is None:
            return None
        if self._has_pure_other_wheel(first):
            return Choice(first, OTHER_WHEEL)
        return _as_wheel_or_build(first)

    def _has_pure_other_wheel(self, release: Release) -> bool:
        other = self._other_wheel(release)
        return other is not None and not other.holds_binaries

    def _is_too_far(self, version: Version) -> bool:
        """Whether an earlier release is worth some trouble. For a pin of the repository's alone it is not."""
        if self._name in known.FRAMEWORKS:
            return True
        others = [each for each in self._constraints if each.priority != Priority.REPOSITORY]
        return any(not allows(bounds_of(each.specifier).upper, version) for each in others)

    def _is_worth_a_build(self, release: Release) -> bool:
        """One that has wheels for other Pythons has compiled code, and would need a compiler."""
        if any(each.is_from_user and pinned_version(each.specifier) for each in self._constraints):
            return True
        listed = self._index.for_any_python(self._name, exactly(release.version))
        return not (listed and listed.wheels)

    def _python_of_other_wheel(self, release: Release) -> str:
        """The latest Python that has a wheel of this release on this platform. Empty if none has."""
        listed = self._index.for_any_python(self._name, exactly(release.version))
        if listed is None:
            return ""
        minors = []
        for wheel in listed.wheels:
            pythons, _, platforms = wheel[: -len(".whl")].split("-")[-3:]
            if _PLATFORMS.intersection(platforms.split(".")):
                minors += [int(minor) for minor in re.findall(r"cp3(\d+)", pythons)]
        return "3.{}".format(max(minors)) if minors else ""

    def _other_wheel(self, release: Release) -> Optional[Package]:
        """Its wheel for another Python, unpacked."""
        python = self._python_of_other_wheel(release)
        if not python:
            return None
        try:
            return self._staging.unpack(Source(self._name, str(release.version), python=python))
        except Unavailable:
            return None

    def _staged(self, choice: Choice) -> Choice:
        release = self._index.with_day(choice.release)
        hashes: Set[str] = set()
        for each in self._constraints:
            if is_met(each, release.version):
                hashes.update(each.hashes)
        python = self._python_of_other_wheel(release) if choice.how == OTHER_WHEEL else ""
        source = Source(self._name, str(release.version), hashes=tuple(sorted(hashes)), python=python)
        if choice.how == BUILD:
            package = self._staging.ready(source)
        else:
            package = self._staging.unpack(source, release.wheel_hashes)
        return Choice(release, choice.how, source, package, package or self._other_wheel(release))

    def _why_moved(self, version: Version) -> str:
        authors_version = self._authors_version
        if Version(version.public) == authors_version:
            return ""
        for constraint in self._constraints:
            if constraint.is_forced and not is_met(constraint, authors_version) and is_met(constraint, version):
                return constraint.origin
        if self._failures:
            return "that release cannot be built or unpacked here"
        if version < authors_version:
            return "your index does not offer it for " + PYTHON
        unbounded = self._first_wheel(at_least(authors_version))
        if unbounded and unbounded.version < version:
            for constraint in self._constraints:
                if not allows(bounds_of(constraint.specifier).lower, unbounded.version):
                    return "{} needs {}".format(constraint.origin, constraint)
        return "no wheel for " + PYTHON

    def _why_none(self) -> Unavailable:
        name, authors_version = self._name, self._authors_version
        if not self._index.highest(name, ANY):
            return no_release(name, at_least(authors_version), self._index)
        text = str(no_release(name, firm_bounds(name, self._constraints, authors_version), self._index))
        for each in self._constraints:
            if each.priority == Priority.HARD and each.specifier:
                text += ". That is since " + each.origin
        if major_cap(name, self._constraints, authors_version):
            text += ". To let it pass that major release, add --with '{}>={}'".format(name, authors_version.major + 1)
        return Unavailable(text)


def _as_wheel_or_build(release: Release) -> Choice:
    return Choice(release, WHEEL if release.wheels else BUILD)
