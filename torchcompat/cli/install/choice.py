"""For one package: the author's release, and the nearest one that can be had here."""

import platform
from importlib import metadata
from typing import Dict, List, NamedTuple, Optional, Sequence, Tuple

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.version import Version

from torchcompat.engine.versions import parse
from torchcompat.source.distributions import RESTORED

from . import known
from .contents import BUILD, OTHER_WHEEL, PRESENT, URL, WHEEL, Reader
from .errors import InstallError
from .index import Index, Release

#: Who asks, from the one that always wins to the one that yields first. An exact ask is from the command line or from
#: a file of ours, and a strict one from a package that cannot run beside anything else.
HARD, EXACT, STRICT, REPOSITORY, PACKAGE = range(5)
PYTHON = "Python {}.{}".format(*platform.python_version_tuple())


class Ask(NamedTuple):
    requirement: Requirement
    rank: int
    #: A file or a package. For a hard ask, the whole reason.
    by: str
    #: The day whose release it means. Empty for a mere bound.
    day: str = ""


class Choice(NamedTuple):
    release: Release
    how: str
    #: The author's release, where the index tells it.
    author: Optional[Version] = None
    reason: str = ""
    url: str = ""


def admits(specifier: SpecifierSet, version: Version) -> bool:
    return specifier.contains(version, prereleases=True)


def split(specifier: SpecifierSet) -> Tuple[SpecifierSet, SpecifierSet]:
    """The lower bounds, and the caps. A pin is both, and its local part, such as +cu111, is the author's machine."""
    lower: List[str] = []
    caps: List[str] = []
    for each in specifier:
        version = each.version.partition("+")[0]
        if each.operator in ("==", "===", "~="):
            lower.append(">=" + version.rstrip(".*"))
        (lower if each.operator in (">", ">=", "!=") else caps).append(each.operator.replace("===", "==") + version)
    return SpecifierSet(",".join(lower)), SpecifierSet(",".join(caps))


class Chooser:
    def __init__(self, index: Index, reader: Reader, installed: Dict[str, metadata.Distribution]):
        self._index, self._reader, self._installed = index, reader, installed
        self._torch = parse(installed["torch"].version)

    def choose(self, name: str, asks: Sequence[Ask]) -> Choice:
        asks = sorted(asks, key=lambda ask: ask.rank)
        present = Release(name, parse(self._installed[name].version)) if name in self._installed else None
        series = known.series_for(name, self._torch)
        url = next((ask.requirement.url for ask in asks if ask.requirement.url), None)
        if url and series is None:
            return Choice(present, PRESENT) if present else Choice(Release(name, Version("0")), URL, url=url)
        releases = self._index.releases(name)
        author = _authors(releases, asks)
        if present:
            present.day = next((each.day for each in releases if each.version == present.version), "")
            if self._fits(present, asks, author, series):
                return Choice(present, PRESENT, author.version if author else None, "you have it, and it fits")
        if author is None:
            text = "your index has no package {}, which {} asks for. Check the name, and pip's index settings."
            raise InstallError(text.format(name, next(ask.by for ask in asks if ask.day)))
        if series is not None:
            release, how, reason = self._for_torch(releases, series), WHEEL, "it fits torch {}".format(self._torch)
        else:
            release, how, reason = self._nearest(releases, asks, author)
            # Where the author's release is out of reach anyway, a later one that the user has is as good.
            met = [ask for ask in asks if admits(ask.requirement.specifier, release.version)]
            if present and release is not author and self._fits(present, met, release, None):
                release = max(release, present, key=lambda each: each.version)
        stays = present and present.version == parse(str(release.version))
        return Choice(release, PRESENT if stays else how, author.version, reason if release is not author else "")

    def _fits(
        self, present: Release, asks: Sequence[Ask], author: Optional[Release], series: Optional[SpecifierSet]
    ) -> bool:
        if series is not None:
            wanted = map(Requirement, self._installed[present.name].requires or ())
            return admits(series, present.version) and self._takes_torch(list(wanted))
        is_later = author and present.version.release[:2] > author.version.release[:2]
        if is_later and present.name in known.FRAMEWORKS:
            return False
        for ask in asks:
            yields = present.name in RESTORED and ask.rank >= REPOSITORY
            if not admits(
                split(ask.requirement.specifier)[0] if yields else ask.requirement.specifier, present.version
            ):
                return False
        return True

    def _takes_torch(self, requires: Optional[List[Requirement]]) -> bool:
        return all(admits(split(each.specifier)[side], self._torch)
                   for each in requires or () if each.name == "torch" for side in (0, 1))  # fmt: skip

    def _for_torch(self, releases: List[Release], series: SpecifierSet) -> Release:
        build = self._installed["torch"].version.partition("+")[2]
        fitting = [each for each in releases if each.wheel and series.contains(each.version) and not each.yanked]
        fitting.sort(key=lambda each: (each.version.release, each.version.local == build, not each.version.local))
        for release in reversed(fitting[-4:]):
            if self._takes_torch(self._reader.contents(release, WHEEL).requires):
                return release
        text = "your index has no {0} for torch {1} on {2}. Install the {0} that came with your torch, and run again."
        raise InstallError(text.format(releases[0].name, self._installed["torch"].version, PYTHON))

    def _nearest(self, releases: List[Release], asks: Sequence[Ask], author: Release) -> Tuple[Release, str, str]:
        name = author.name
        usable = [each for each in releases if each.admits_python and (each is author or _is_regular(each))]
        unpatchable = known.UNPATCHABLE.get(name)
        if unpatchable and author.version not in unpatchable:
            usable = [each for each in usable if each.version not in unpatchable]
        reason = "no wheel for " + PYTHON
        # Lower bounds narrow the choice first, as far as each leaves any. A cap may then have to yield to a wheel.
        for ask in asks:
            bound = ask.requirement.specifier if ask.rank == HARD else split(ask.requirement.specifier)[0]
            left = [each for each in usable if admits(bound, each.version)]
            if not left and ask.rank == HARD:
                raise InstallError("no solution: no release of {} for {} is {}, and {}.".format(
                    name, PYTHON, bound, ask.by))  # fmt: skip
            if author in usable and left and author not in left and (author.wheel or ask.rank == HARD):
                reason = ask.by if ask.rank == HARD else "{} needs {}".format(ask.by, ask.requirement)
            usable = left or usable
        # The nearest is the first from the author's on, and failing that the last before it.
        usable.sort(key=lambda each: each.version < author.version)
        later = sum(each.version >= author.version for each in usable)
        usable[later:] = reversed(usable[later:])
        capped, is_wanted = usable, name in known.FRAMEWORKS
        for ask in asks:
            left = [each for each in capped if admits(split(ask.requirement.specifier)[1], each.version)]
            is_wanted |= bool(left) and ask.rank != REPOSITORY and len(left) < len(capped)
            capped = left or capped
        wheels = [each for each in usable[:later] if each.wheel] or [each for each in usable[:1] if each.wheel]
        best = next((each for each in capped if each in wheels), None)
        is_exact = any(ask.rank == EXACT for ask in asks)
        # Without a wheel, what needs no compiler is worth having where a package or the user insists on it.
        if capped and not capped[0].wheel and (is_exact or name in known.FRAMEWORKS or (is_wanted and not best)):
            how = self._without_compiler(capped[0]) or (BUILD if is_exact and capped[0].source else None)
            if how:
                return capped[0], how, reason
        if wheels:
            return best or wheels[0], WHEEL, reason
        for release in capped[:1] + [each for each in usable if each.source or each.wheel]:
            how = WHEEL if release.wheel else self._without_compiler(release) or (BUILD if release.source else None)
            if how:
                return release, how, reason
        text = "no solution: {} has neither a wheel for {} on this platform nor a source release. Use an older Python."
        raise InstallError(text.format(name, PYTHON))

    def _without_compiler(self, release: Release) -> Optional[str]:
        if release.source and not self._reader.contents(release, BUILD).is_compiled:
            return BUILD
        if release.other_wheel and not self._reader.contents(release, OTHER_WHEEL).is_compiled:
            return OTHER_WHEEL
        return None


def _is_regular(release: Release) -> bool:
    return not (release.yanked or release.version.is_prerelease)


def _authors(releases: List[Release], asks: Sequence[Ask]) -> Optional[Release]:
    """What pip gave on the earliest day that anyone asked for it."""
    day = min(ask.day for ask in asks if ask.day)
    for ask in asks:
        if ask.day == day or (not ask.day and ask.rank != HARD):
            lower, caps = split(ask.requirement.specifier)
            releases = [each for each in releases if admits(lower & caps, each.version)] or releases
    releases = list(filter(_is_regular, releases)) or releases
    if not any(each.day for each in releases):
        return releases[-1] if releases else None
    return ([each for each in releases if each.day and each.day <= day] or releases[:1])[-1]
