"""For one package: the author's release, and the nearest one that can be had here."""

import re
from typing import Dict, List, NamedTuple, Optional, Sequence, Tuple
from urllib.parse import urlsplit

from packaging.specifiers import SpecifierSet
from packaging.tags import sys_tags
from packaging.version import Version

from torchcompat.engine.versions import parse
from torchcompat.source.distributions import RESTORED

from . import known
from .asks import Ask, Rank, admits, bounds_of, is_met, pinned_version
from .compare import is_same
from .environment import Environment
from .errors import Unavailable
from .index import ANY, Index, Release, exactly
from .messages import PYTHON
from .package import Package, name_of
from .staging import Source, Staging

#: How a package gets into the environment.
PRESENT, WHEEL, OTHER_WHEEL, BUILD, URL = "present", "wheel", "other wheel", "build", "url"
_LOGIN = re.compile(r"(?<=://)[^/]*@")
_PLATFORMS = {tag.platform for tag in sys_tags()}
#: How many releases of torchaudio and its like are read to find the one for this torch.
_TRIES_FOR_TORCH = 4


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


def major_cap(name: str, asks: Sequence[Ask], author: Optional[Version]) -> SpecifierSet:
    """A framework that the repository pins stays inside its major release, unless the user asks for another."""
    if name not in known.FRAMEWORKS or author is None or any(ask.rank == Rank.USER and ask.specifier for ask in asks):
        return ANY
    next_major = Version(str(author.major + 1))
    caps = [bounds_of(ask.specifier).caps for ask in asks if ask.rank in (Rank.PINS, Rank.REPOSITORY)]
    return ANY if all(admits(cap, next_major) for cap in caps) else SpecifierSet("<{}".format(next_major))


def named_place(asks: Sequence[Ask]) -> Optional[Ask]:
    """The ask that gives a file or a URL, unless the user has asked for the index's instead."""
    deciding = [ask for ask in asks if ask.rank == Rank.USER] or asks
    return next((ask for ask in sorted(deciding, key=lambda ask: ask.rank) if ask.url), None)


def is_from(package: Package, url: str) -> bool:
    """Installers record a URL without its login."""
    return bool(package.url) and _LOGIN.sub("", package.url) == _LOGIN.sub("", url)


class Chooser:
    def __init__(self, index: Index, staging: Staging, environment: Environment):
        self._index, self._staging, self._environment = index, staging, environment
        self._torch = parse(str(environment.torch.version))

    def choose(self, name: str, asks: Sequence[Ask]) -> Choice:
        """It unpacks the wheel that it chooses, and runs no package's code. Raises Unavailable."""
        asks = sorted(asks, key=lambda ask: ask.rank)
        present, place = self._environment.packages.get(name), named_place(asks)
        if present and self._environment.is_users_own(name):
            return self.keep(name, asks, "yours is editable, linked or without a list of its files, so it stays")
        if place:
            return self._from_place(place, present)
        series = known.series_for(name, self._torch)
        if present and self._fits(present, asks, series):
            return self.keep(name, asks, "you have it, and it fits")
        author = self._authors(name, asks)
        if author is None:
            if present and not any(ask.rank == Rank.USER for ask in asks):
                return self.keep(name, asks, "your index has no other")
            raise self._no_release(name, ANY)
        try:
            choice = self._for_torch(name, series) if series else self._nearest(name, asks, author.version)
        except Unavailable:
            if present and not series and can_keep(present, asks, author.version):
                return self.keep(name, asks, "no release that fits can be had for " + PYTHON)
            raise
        choice = choice._replace(author=author.version)
        if present and not series and self._is_as_good(present, choice, asks):
            return self.keep(name, asks, choice.reason)
        return choice

    def keep(self, name: str, asks: Sequence[Ask], reason: str) -> Choice:
        """The one that is installed. The index is asked only for what the plan or its report will use."""
        package = self._environment.packages[name]
        release, author = Release(name, package.version), None
        may_differ = name in known.FRAMEWORKS or any(name == row[0] for row in known.CHANGES_RESULTS)
        if not package.url and (may_differ or not all(is_met(ask, package.version) for ask in asks)):
            author = self._authors(name, sorted(asks, key=lambda ask: ask.rank))
        needs = {name_of(each) for each in package.requires()}
        if not package.url and any(
            each in known.FRAMEWORKS or each not in self._environment.packages for each in needs
        ):
            listed = self._index.highest(name, exactly(package.version))
            release = release._replace(day=listed.day if listed else "")
        return Choice(release, PRESENT, None, package, package, author.version if author else None, reason)

    def name_at(self, ask: Ask) -> Optional[str]:
        """The package at a place that was given without a name, once that is known."""
        try:
            package = self._staging.ready(Source("", url=ask.url, hashes=ask.hashes))
        except Unavailable:
            return None
        installed = (each for each in self._environment.packages.values() if is_from(each, ask.url))
        package = package or next(installed, None)
        return package.name if package else None

    def _from_place(self, place: Ask, present: Optional[Package]) -> Choice:
        """Nothing is fetched before the user agrees. A place on this machine may have changed, so it is read again."""
        is_local = "file:" in place.url.partition("//")[0]
        if present and is_from(present, place.url) and not (is_local or place.hashes):
            return Choice(Release(present.name, present.version), PRESENT, None, present, present)
        nameless = Source("", url=place.url, hashes=place.hashes)
        source = (
            nameless if place.name == place.url or self._staging.ready(nameless) else nameless._replace(name=place.name)
        )
        if place.url.startswith("file:") and urlsplit(place.url).path.endswith(".whl"):
            self._staging.unpack(source)
        package = self._staging.ready(source)
        if package and present and is_same(package, present):
            return Choice(Release(present.name, present.version), PRESENT, None, present, present)
        return Choice(Release(place.name, package.version if package else Version("0")), URL, source, package, package)

    def _authors(self, name: str, asks: Sequence[Ask]) -> Optional[Release]:
        """The pin, or else what pip gave on the earliest day that anyone asked for it."""
        day = min(ask.day for ask in asks if ask.day)
        wishes = []
        for ask in asks:
            lower, caps = bounds_of(ask.specifier)
            if ask.rank not in (Rank.HARD, Rank.REPAIR) or ask.day:
                wishes.append(caps if ask.parent and ask.day != day else lower & caps)
        pin = next(filter(None, map(pinned_version, wishes)), None)
        first_cap = next((wish for wish in wishes if bounds_of(wish).caps), ANY)
        if pin and admits(first_cap, pin):
            return Release(name, pin)
        release, within = self._index.of_day(name, ANY, day), ANY
        for wish in wishes:
            narrower = (
                release if release and admits(wish, release.version) else self._index.of_day(name, within & wish, day)
            )
            if narrower:
                release, within = narrower, within & wish
        return release

    def _fits(self, present: Package, asks: Sequence[Ask], series: Optional[SpecifierSet]) -> bool:
        if series:
            chosen = all(is_met(ask, present.version) for ask in asks if ask.rank == Rank.USER)
            return chosen and admits(series, present.version) and self._takes_torch(present)
        if not _meets(present, asks):
            return False
        author = self._authors(present.name, asks) if present.name in known.FRAMEWORKS else None
        return author is None or present.version.release[:2] <= author.version.release[:2]

    def _is_as_good(self, present: Package, choice: Choice, asks: Sequence[Ask]) -> bool:
        """Where the author's release is out of reach anyway, a later one that the user has will do."""
        version = choice.release.version
        if Version(present.version.public) == Version(version.public):
            return True
        is_later_series = present.version.release[:2] > version.release[:2]
        if (
            version == choice.author
            or present.version < version
            or (is_later_series and present.name in known.FRAMEWORKS)
        ):
            return False
        return _meets(present, [ask for ask in asks if is_met(ask, version)])

    def _takes_torch(self, package: Package) -> bool:
        bounds = [side for each in package.requires() if each.name == "torch" for side in bounds_of(each.specifier)]
        return all(admits(side, self._torch) for side in bounds)

    def _for_torch(self, name: str, series: SpecifierSet) -> Choice:
        build, within = self._environment.torch.version.local, series
        for _ in range(_TRIES_FOR_TORCH):
            release = self._index.highest(name, within, wheel=True)
            if release is None:
                break
            public = release.version.public
            if release.version.local != build:
                builds = ["==={}+{}".format(public, build)] * bool(build) + ["===" + public]
                found = (self._index.highest(name, SpecifierSet(each), wheel=True) for each in builds)
                release = next(filter(None, found), release)
            choice = self._staged(release, WHEEL, ())
            if choice.package and self._takes_torch(choice.package):
                return choice._replace(reason="it fits torch {}".format(self._torch))
            within = series & "<{}".format(public)
        text = "your index has no {0} for torch {1} on {2}. Install the {0} that came with your torch"
        raise Unavailable(text.format(name, self._environment.torch.version, PYTHON))

    def _nearest(self, name: str, asks: Sequence[Ask], author: Version) -> Choice:
        """A release that could not be staged is passed over."""
        failures: Dict[Version, Unavailable] = {}
        while True:
            found = self._best(name, asks, author, list(failures))
            if found is None:
                raise next(iter(failures.values()), None) or self._nothing_inside(name, asks, author)
            release, how = found
            try:
                choice = self._staged(release, how, asks)
            except Unavailable as failure:
                failures[release.version] = failure
                continue
            return choice._replace(reason=self._why_moved(name, asks, author, release.version, bool(failures)))

    def _best(
        self, name: str, asks: Sequence[Ask], author: Version, failed: Sequence[Version]
    ) -> Optional[Tuple[Release, str]]:
        """Lower bounds narrow the choice as far as they leave any, and those that count least yield first."""
        firm = _firm_bounds(name, asks, author) & ",".join("!={}".format(each) for each in failed)
        lower = list(dict.fromkeys(filter(None, (bounds_of(ask.specifier).lower for ask in asks))))
        earlier = (pinned_version(ask.specifier) for ask in asks if ask.rank == Rank.REPAIR)
        start = min(filter(None, earlier), default=author)
        for count in range(len(lower), -1, -1):
            within = firm & ",".join(map(str, lower[:count]))
            found = self._from_on(name, asks, start, within, failed)
            if found is None and not failed:
                found = self._last_before(name, within & "<{}".format(start.public))
            if found or failed:
                return found
        return None

    def _from_on(
        self, name: str, asks: Sequence[Ask], start: Version, within: SpecifierSet, failed: Sequence[Version]
    ) -> Optional[Tuple[Release, str]]:
        later = within & ">={}".format(start.public)
        wheel = self._first_wheel(name, start, later)
        if wheel and Version(wheel.version.public) == start:
            return wheel, WHEEL
        if failed and not wheel:  # Only the newest source release is likely to know this Python.
            newest = self._index.highest(name, later)
            return (newest, BUILD) if newest and newest.version > max(failed) else None
        if wheel and (failed or not (_insists(name, asks, wheel.version) or _is_pinned_to(asks, start))):
            return wheel, WHEEL
        # Only a pin gets a release that was yanked.
        exact = self._index.highest(name, exactly(start)) if admits(within, start) else None
        if exact and exact.wheels:
            return exact, WHEEL
        if wheel and not _insists(name, asks, wheel.version):
            return wheel, WHEEL
        first = exact or (self._index.for_any_python(name, exactly(start)) if admits(within, start) else None)
        for release in filter(None, [first, self._index.lowest(name, later)]):
            if wheel and release.version >= wheel.version:
                break
            other = self._other_wheel(release)
            if other and not other.holds_binaries:
                return release, OTHER_WHEEL
            # A project that publishes wheels for some Pythons alone has compiled code, which a later wheel spares us.
            is_exact = any(ask.rank <= Rank.PINS and ask.day and is_met(ask, release.version) for ask in asks)
            can_build = release.has_source and (release is exact or release is not first)
            if can_build and (not wheel or is_exact or not self._has_wheels(release)):
                return release, BUILD
            if wheel:
                break
        return (wheel, WHEEL) if wheel else None

    def _first_wheel(self, name: str, start: Version, later: SpecifierSet) -> Optional[Release]:
        release = self._index.lowest(name, ANY & ">={}".format(start.public), wheel=True)
        if release and not admits(later, release.version):
            release = self._index.lowest(name, later, wheel=True)
        unpatchable = known.UNPATCHABLE.get(name)
        if release and unpatchable and release.version in unpatchable and start not in unpatchable:
            end = next(each.version for each in unpatchable if each.operator == "<")
            release = self._index.lowest(name, later & ">={}".format(end), wheel=True) or release
        return release if release and release.wheels else None

    def _last_before(self, name: str, within: SpecifierSet) -> Optional[Tuple[Release, str]]:
        release = self._index.highest(name, within)
        return (release, WHEEL if release.wheels else BUILD) if release else None

    def _has_wheels(self, release: Release) -> bool:
        listed = self._index.for_any_python(release.name, exactly(release.version))
        return bool(listed and listed.wheels)

    def _python_of_other_wheel(self, release: Release) -> str:
        """The latest Python that has a wheel of this release on this platform. Empty if none has."""
        listed = self._index.for_any_python(release.name, exactly(release.version))
        minors = []
        for wheel in listed.wheels if listed else ():
            pythons, _, platforms = wheel[: -len(".whl")].split("-")[-3:]
            if _PLATFORMS.intersection(platforms.split(".")):
                minors += map(int, re.findall(r"cp3(\d+)", pythons))
        return "3.{}".format(max(minors)) if minors else ""

    def _other_wheel(self, release: Release, hashes: Tuple[str, ...] = ()) -> Optional[Package]:
        python = self._python_of_other_wheel(release)
        try:
            return (
                self._staging.unpack(Source(release.name, str(release.version), "", hashes, python)) if python else None
            )
        except Unavailable:
            return None

    def _staged(self, release: Release, how: str, asks: Sequence[Ask]) -> Choice:
        hashes = {each for ask in asks if is_met(ask, release.version) for each in ask.hashes}
        python = self._python_of_other_wheel(release) if how == OTHER_WHEEL else ""
        source = Source(release.name, str(release.version), "", tuple(sorted(hashes)), python)
        package = self._staging.ready(source) if how == BUILD else self._staging.unpack(source)
        return Choice(release, how, source, package, package or self._other_wheel(release))

    def _why_moved(self, name: str, asks: Sequence[Ask], author: Version, version: Version, has_failed: bool) -> str:
        if Version(version.public) == author:
            return ""
        for ask in asks:
            is_firm = ask.rank in (Rank.HARD, Rank.REPAIR)
            if is_firm and not is_met(ask, author) and is_met(ask, version):
                return ask.by
        if has_failed:
            return "that release cannot be built or unpacked here"
        if version < author:
            return "your index does not offer it for " + PYTHON
        nearest = self._first_wheel(name, author, ANY & ">={}".format(author))
        for ask in asks if nearest and nearest.version < version else ():
            if nearest and not admits(bounds_of(ask.specifier).lower, nearest.version):
                return "{} needs {}".format(ask.by, ask)
        return "no wheel for " + PYTHON

    def _nothing_inside(self, name: str, asks: Sequence[Ask], author: Version) -> Unavailable:
        if not self._index.highest(name, ANY):
            return self._no_release(name, ANY & ">={}".format(author))
        cap, hard = major_cap(name, asks, author), [ask for ask in asks if ask.rank == Rank.HARD and ask.specifier]
        firm = _firm_bounds(name, asks, author)
        text = str(self._no_release(name, firm)) + "".join(", and " + ask.by for ask in hard)
        if cap:
            text += ". To let it pass that major release, add --with '{}>={}'".format(name, author.major + 1)
        return Unavailable(text)

    def _no_release(self, name: str, within: SpecifierSet) -> Unavailable:
        pythons = self._index.pythons_with(name, within)
        if self._index.has_no(name):
            return Unavailable("your index has no package {}. Check the name, and pip's index settings".format(name))
        text = "your index has no release of {}{} for {} on this platform".format(name, within, PYTHON)
        return Unavailable(text + (". It has one for Python {}".format(", ".join(pythons)) if pythons else ""))


def can_keep(present: Package, asks: Sequence[Ask], author: Optional[Version]) -> bool:
    """Whether the user's release may stand in for one that cannot be had or imported."""
    chosen = all(is_met(ask, present.version) for ask in asks if ask.rank in (Rank.USER, Rank.PINS))
    return chosen and not named_place(asks) and admits(major_cap(present.name, asks, author), present.version)


def _meets(present: Package, asks: Sequence[Ask]) -> bool:
    """We restore the past of some libraries, so an old cap on one of those need not hold."""
    for ask in asks:
        lower, caps = bounds_of(ask.specifier)
        cap_yields = present.name in RESTORED and ask.rank >= Rank.REPOSITORY
        if not (admits(lower, present.version) and (cap_yields or admits(caps, present.version))):
            return False
    return True


def _firm_bounds(name: str, asks: Sequence[Ask], author: Version) -> SpecifierSet:
    """What never yields."""
    sides: List[SpecifierSet] = [side for ask in asks if ask.rank <= Rank.USER for side in bounds_of(ask.specifier)]
    return major_cap(name, asks, author) & ",".join(map(str, sides))


def _is_pinned_to(asks: Sequence[Ask], version: Version) -> bool:
    return any(pinned_version(ask.specifier) == version for ask in asks)


def _insists(name: str, asks: Sequence[Ask], wheel: Version) -> bool:
    """Whether a release before this wheel is worth having, if it needs no compiler. A repository's pin alone is not."""
    caps = [bounds_of(ask.specifier).caps for ask in asks if ask.rank != Rank.REPOSITORY]
    return name in known.FRAMEWORKS or not all(admits(cap, wheel) for cap in caps)
