"""For one package: whether the user's stays, or which release or named place it comes from."""

import re
from typing import Mapping, Optional, Sequence
from urllib.parse import urlsplit

from packaging.specifiers import SpecifierSet
from packaging.version import Version

from torchcompat.engine.versions import parse
from torchcompat.source.distributions import RESTORED

from . import known
from .asks import Ask, Rank, admits, bounds_of, is_met, major_cap, named_place, pinned_version
from .compare import is_same
from .environment import Environment
from .errors import Unavailable
from .index import ANY, Index, Release, from_on
from .messages import PYTHON
from .nearest import PRESENT, URL, WHEEL, Choice, Nearest, no_release
from .package import Package, name_of
from .staging import Source, Staging
from .uv import Uv

_LOGIN = re.compile(r"(?<=://)[^/]*@")
#: How many releases of torchaudio and its like are read to find the one for this torch.
_TRIES_FOR_TORCH = 4


class Chooser:
    def __init__(self, index: Index, staging: Staging, environment: Environment, uv: Uv):
        self._index, self._staging, self._environment, self._uv = index, staging, environment, uv
        self._torch = parse(str(environment.torch.version))

    def prepare(self, asks_by_name: Mapping[str, Sequence[Ask]]) -> None:
        """Put to the index, for all at once, the two questions that `choose` has about most new packages."""
        new = {
            name: sorted(asks, key=lambda ask: ask.rank)
            for name, asks in asks_by_name.items()
            if name not in self._environment.packages and not named_place(asks)
        }
        unpinned = [name for name, asks in new.items() if not any(pinned_version(ask.specifier) for ask in asks)]
        self._index.prepare_of_day({name: _earliest_day(new[name]) for name in unpinned})
        authors = self._uv.for_each(lambda name: self._authors(name, new[name]), list(new))
        self._index.prepare_lowest_wheels({name: from_on(author) for name, author in zip(new, authors) if author})

    def choose(self, name: str, asks: Sequence[Ask]) -> Choice:
        """It unpacks the wheel that it chooses, and runs no package's code. Raises Unavailable."""
        asks = sorted(asks, key=lambda ask: ask.rank)
        present, place = self._environment.packages.get(name), named_place(asks)
        if present and self._environment.is_users_own(name):
            return self.keep(name, asks, "yours is editable, linked or without a list of its files, so it stays")
        if place:
            return self._from_place(place, present)
        series = known.series_for(name, self._torch)
        if series and not any(ask.rank == Rank.USER and ask.specifier for ask in asks):
            return self._for_torch(name, asks, series, present)
        if present and self._fits(present, asks):
            return self.keep(name, asks, "you have it, and it fits")
        author = self._authors(name, asks)
        try:
            if author is None:
                raise no_release(name, ANY, self._index)
            choice = Nearest(name, asks, author, self._index, self._staging).find()._replace(author=author)
        except Unavailable:
            if present and can_keep(present, asks, author):
                return self.keep(name, asks, "no release that fits can be had for " + PYTHON)
            raise
        return self.keep(name, asks, choice.reason) if present and _is_as_good(present, choice, asks) else choice

    def keep(self, name: str, asks: Sequence[Ask], reason: str) -> Choice:
        """The one that is installed. The index is asked only for what the plan or its report will use."""
        package = self._environment.packages[name]
        choice = _as_installed(package)._replace(reason=reason)
        if package.url:
            return choice
        may_differ = name in known.FRAMEWORKS or any(name == row[0] for row in known.CHANGES_RESULTS)
        if may_differ or not all(is_met(ask, package.version) for ask in asks):
            choice = choice._replace(author=self._authors(name, sorted(asks, key=lambda ask: ask.rank)))
        required = set(map(name_of, package.requires()))
        if required & known.FRAMEWORKS or required.difference(self._environment.packages):  # Its day dates those.
            choice = choice._replace(release=choice.release._replace(day=self._index.day_of(choice.release)))
        return choice

    def name_at(self, ask: Ask) -> Optional[str]:
        """The package at a place that was given without a name, once that is known."""
        try:
            package = self._staging.ready(Source("", url=ask.url, hashes=ask.hashes))
        except Unavailable:
            return None
        installed = (each for each in self._environment.packages.values() if _is_from(each, ask.url))
        package = package or next(installed, None)
        return package.name if package else None

    def _from_place(self, place: Ask, present: Optional[Package]) -> Choice:
        """Nothing is fetched before the user agrees. A place on this machine may have changed, so it is read again."""
        is_local = urlsplit(place.url).scheme.endswith("file")
        if present and _is_from(present, place.url) and not (is_local or place.hashes):
            return _as_installed(present)
        source = Source("", url=place.url, hashes=place.hashes)
        if place.name != place.url and not self._staging.ready(source):
            source = source._replace(name=place.name)
        is_wheel_here = place.url.startswith("file:") and urlsplit(place.url).path.endswith(".whl")
        package = self._staging.unpack(source) if is_wheel_here else self._staging.ready(source)
        if package and present and is_same(package, present):
            return _as_installed(present)
        return Choice(Release(place.name, package.version if package else Version("0")), URL, source, package, package)

    def _authors(self, name: str, asks: Sequence[Ask]) -> Optional[Version]:
        """The pin, or else what pip gave on the earliest day that anyone asked for it."""
        day, wishes = _earliest_day(asks), []
        for ask in sorted(asks, key=lambda ask: bool(ask.parent)):  # The lists come before any package.
            lower, caps = bounds_of(ask.specifier)
            if ask.day or ask.rank not in (Rank.HARD, Rank.REPAIR):
                # The lower bound of a package that moved is a reason to move this one, and not the author's.
                wishes.append(caps if ask.parent and ask.day != day else lower & caps)
        pin = next(filter(None, map(pinned_version, wishes)), None)
        if pin and admits(next(wish for wish in wishes if bounds_of(wish).caps), pin):
            return pin
        release, within = self._index.of_day(name, ANY, day), ANY
        for wish in wishes:
            is_inside = release and admits(wish, release.version)
            narrower = release if is_inside else self._index.of_day(name, within & wish, day)
            if narrower:
                release, within = narrower, within & wish
        return Version(release.version.public) if release else None

    def _fits(self, present: Package, asks: Sequence[Ask]) -> bool:
        if not _meets(present, asks):
            return False
        author = self._authors(present.name, asks) if present.name in known.FRAMEWORKS else None
        return author is None or present.version.release[:2] <= author.release[:2]

    def _for_torch(self, name: str, asks: Sequence[Ask], series: SpecifierSet, present: Optional[Package]) -> Choice:
        """torchaudio and its like are built against one torch, so the author's release does not count."""
        reason, within = "it fits torch {}".format(self._torch), series
        if present and admits(series, present.version) and self._takes_torch(present):
            return self.keep(name, asks, reason)
        for _ in range(_TRIES_FOR_TORCH):
            release = self._index.highest(name, within, wheel=True)
            if release is None:
                break
            release = self._built_like_torch(release)
            release = release._replace(day=self._index.day_of(release))
            source = Source(name, str(release.version))
            package = self._staging.unpack(source)
            if self._takes_torch(package):
                return Choice(release, WHEEL, source, package, package, self._authors(name, asks), reason)
            within = series & "<{}".format(release.version.public)
        if present:
            return self.keep(name, asks, "your index has none that fits your torch better")
        text = "your index has no {0} for torch {1} on {2}. Install the {0} that came with your torch"
        raise Unavailable(text.format(name, self._environment.torch.version, PYTHON))

    def _built_like_torch(self, release: Release) -> Release:
        """The same release with torch's local part, such as +cu132, or else with none."""
        build, public = self._environment.torch.version.local, release.version.public
        wanted = ["{}+{}".format(public, build), public] if build else [public]
        for version in wanted if release.version.local != build else ():
            found = self._index.highest(release.name, SpecifierSet("===" + version), wheel=True)
            if found:
                return found
        return release

    def _takes_torch(self, package: Package) -> bool:
        bounds = [side for each in package.requires() if each.name == "torch" for side in bounds_of(each.specifier)]
        return all(admits(side, self._torch) for side in bounds)


def can_keep(present: Package, asks: Sequence[Ask], author: Optional[Version]) -> bool:
    """Whether the user's release may stand in for one that cannot be had or imported."""
    chosen = all(is_met(ask, present.version) for ask in asks if ask.rank in (Rank.USER, Rank.PINS))
    return chosen and not named_place(asks) and admits(major_cap(present.name, asks, author), present.version)


def _earliest_day(asks: Sequence[Ask]) -> str:
    return min(ask.day for ask in asks if ask.day)


def _as_installed(package: Package) -> Choice:
    return Choice(Release(package.name, package.version), PRESENT, None, package, package)


def _is_from(package: Package, url: str) -> bool:
    """Installers record a URL without its login."""
    return bool(package.url) and _LOGIN.sub("", package.url) == _LOGIN.sub("", url)


def _meets(present: Package, asks: Sequence[Ask]) -> bool:
    """We restore the past of some libraries, so an old cap on one of those need not hold."""
    for ask in asks:
        lower, caps = bounds_of(ask.specifier)
        cap_yields = present.name in RESTORED and ask.rank >= Rank.REPOSITORY
        if not (admits(lower, present.version) and (cap_yields or admits(caps, present.version))):
            return False
    return True


def _is_as_good(present: Package, choice: Choice, asks: Sequence[Ask]) -> bool:
    """Where the author's release is out of reach anyway, a later one that the user has will do."""
    version = Version(choice.release.version.public)
    if Version(present.version.public) == version:
        return True
    if version == choice.author or present.version < version:
        return False
    if present.name in known.FRAMEWORKS and present.version.release[:2] > version.release[:2]:
        return False
    return _meets(present, [ask for ask in asks if is_met(ask, version)])
