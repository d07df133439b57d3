"""For one package: whether the user's stays, or which release or URL it comes from."""

import re
from typing import Dict, List, Mapping, Optional, Sequence
from urllib.parse import urlsplit

from packaging.specifiers import SpecifierSet
from packaging.version import Version

from torchcompat.engine.versions import parse
from torchcompat.source.distributions import RESTORED

from . import known
from .compare import is_same
from .constraints import (
    Constraint,
    Priority,
    allows,
    bounds_of,
    by_priority,
    is_met,
    major_cap,
    pinned_version,
    requests_in,
    url_constraint,
    user_names_version,
)
from .environment import Environment
from .errors import Unavailable
from .index import ANY, Index, Release, at_least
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

    def prepare(self, constraints_by_name: Mapping[str, Sequence[Constraint]]) -> None:
        """Put to the index, for all at once, the two questions that `choose` has about most new packages."""
        new: Dict[str, List[Constraint]] = {}
        days_of_unpinned: Dict[str, str] = {}
        for name, constraints in constraints_by_name.items():
            if name in self._environment.packages or url_constraint(constraints):
                continue
            new[name] = by_priority(constraints)
            if not any(pinned_version(each.specifier) for each in constraints):
                days_of_unpinned[name] = _earliest_day(constraints)
        self._index.prepare_of_day(days_of_unpinned)
        versions = self._uv.for_each(lambda name: self._authors_version(name, new[name]), list(new))
        self._index.prepare_lowest_wheels({name: at_least(version) for name, version in zip(new, versions) if version})

    def choose(self, name: str, constraints: Sequence[Constraint]) -> Choice:
        """It unpacks the wheel that it chooses, and runs no package's code. Raises Unavailable."""
        constraints = by_priority(constraints)
        installed = self._environment.packages.get(name)
        if installed and self._environment.is_irreplaceable(name):
            return self.keep(name, constraints, "yours is editable, linked or without a list of its files, so it stays")
        with_url = url_constraint(constraints)
        if with_url:
            return self._from_url(with_url, installed)
        series = known.series_for(name, self._torch)
        if series and not user_names_version(constraints):
            return self._for_torch(name, constraints, series, installed)
        if installed and self._fits(installed, constraints):
            return self.keep(name, constraints, "you have it, and it fits")
        return self._from_index(name, constraints, installed)

    def keep(self, name: str, constraints: Sequence[Constraint], reason: str) -> Choice:
        """The one that is installed. The index is asked only for what the plan or its report will use."""
        package = self._environment.packages[name]
        choice = _as_installed(package)._replace(reason=reason)
        if package.url:
            return choice
        version_matters = name in known.FRAMEWORKS or any(name == each.name for each in known.CHANGES_RESULTS)
        if version_matters or not all(is_met(each, package.version) for each in constraints):
            choice = choice._replace(authors_version=self._authors_version(name, by_priority(constraints)))
        # Its day decides the release of each dependency that may still be installed or replaced.
        dependencies = {name_of(each) for each in package.requires()}
        if any(each in known.FRAMEWORKS or each not in self._environment.packages for each in dependencies):
            choice = choice._replace(release=self._index.with_day(choice.release))
        return choice

    def name_at_url(self, constraint: Constraint) -> Optional[str]:
        """The package at a URL that was given without a name, once that is known."""
        try:
            staged = self._staging.ready(Source("", url=constraint.url, hashes=constraint.hashes))
        except Unavailable:
            return None
        if staged:
            return staged.name
        for installed in self._environment.packages.values():
            if _is_from(installed, constraint.url):
                return installed.name
        return None

    def _from_index(self, name: str, constraints: Sequence[Constraint], installed: Optional[Package]) -> Choice:
        authors_version = self._authors_version(name, constraints)
        try:
            if authors_version is None:
                raise no_release(name, ANY, self._index)
            choice = Nearest(name, constraints, authors_version, self._index, self._staging).find()
        except Unavailable:
            if installed and can_keep(installed, constraints, authors_version):
                return self.keep(name, constraints, "no release that fits can be had for " + PYTHON)
            raise
        choice = choice._replace(authors_version=authors_version)
        if installed and _is_as_good(installed, choice, constraints):
            return self.keep(name, constraints, choice.reason)
        return choice

    def _from_url(self, constraint: Constraint, installed: Optional[Package]) -> Choice:
        """Nothing is fetched before the user agrees. A file on this machine may have changed, so it is read again."""
        url = constraint.url
        is_local = urlsplit(url).scheme.endswith("file")
        if installed and _is_from(installed, url) and not is_local and not constraint.hashes:
            return _as_installed(installed)
        source = Source("", url=url, hashes=constraint.hashes)
        has_name = constraint.name != url
        if has_name and not self._staging.ready(source):  # Else its name came from staging it without one.
            source = source._replace(name=constraint.name)
        is_local_wheel = url.startswith("file:") and urlsplit(url).path.endswith(".whl")
        staged = self._staging.unpack(source) if is_local_wheel else self._staging.ready(source)
        if staged and installed and is_same(staged, installed):
            return _as_installed(installed)
        release = Release(constraint.name, staged.version if staged else Version("0"))
        return Choice(release, URL, source, package=staged, requirements_from=staged)

    def _authors_version(self, name: str, constraints: Sequence[Constraint]) -> Optional[Version]:
        """The pin, or else what pip gave on the earliest day that anyone asked for it."""
        day = _earliest_day(constraints)
        specifiers = _specifiers_the_author_met(constraints, day)
        pin = _deciding_pin(specifiers)
        if pin:
            return pin
        release = self._index.of_day(name, ANY, day)
        within = ANY
        for specifier in specifiers:  # One that leaves no release is passed over.
            if release and allows(specifier, release.version):
                within = within & specifier
                continue
            narrower = self._index.of_day(name, within & specifier, day)
            if narrower:
                release = narrower
                within = within & specifier
        return Version(release.version.public) if release else None

    def _fits(self, installed: Package, constraints: Sequence[Constraint]) -> bool:
        """A framework does not fit if its series is later than the author's."""
        if not _meets(installed, constraints):
            return False
        if installed.name not in known.FRAMEWORKS:
            return True
        authors_version = self._authors_version(installed.name, constraints)
        return authors_version is None or not _is_later_series(installed.version, authors_version)

    def _for_torch(
        self, name: str, constraints: Sequence[Constraint], series: SpecifierSet, installed: Optional[Package]
    ) -> Choice:
        """torchaudio and its like are built against one torch, so the author's release does not count."""
        reason, within = "it fits torch {}".format(self._torch), series
        if installed and allows(series, installed.version) and self._takes_torch(installed):
            return self.keep(name, constraints, reason)
        for _ in range(_TRIES_FOR_TORCH):
            release = self._index.highest(name, within, wheel=True)
            if release is None:
                break
            release = self._index.with_day(self._built_like_torch(release))
            source = Source(name, str(release.version))
            package = self._staging.unpack(source)
            if self._takes_torch(package):
                authors_version = self._authors_version(name, constraints)
                return Choice(release, WHEEL, source, package, package, authors_version, reason)
            within = series & "<{}".format(release.version.public)
        if installed:
            return self.keep(name, constraints, "your index has none that fits your torch better")
        text = "your index has no {0} for torch {1} on {2}. Install the {0} that came with your torch"
        raise Unavailable(text.format(name, self._environment.torch.version, PYTHON))

    def _built_like_torch(self, release: Release) -> Release:
        """The same release with torch's local part, such as +cu132, or else with none."""
        build = self._environment.torch.version.local
        if release.version.local == build:
            return release
        public = release.version.public
        candidates = ["{}+{}".format(public, build), public] if build else [public]
        for version in candidates:
            found = self._index.highest(release.name, SpecifierSet("===" + version), wheel=True)
            if found:
                return found
        return release

    def _takes_torch(self, package: Package) -> bool:
        for requirement in package.requires():
            if requirement.name == "torch":
                bounds = bounds_of(requirement.specifier)
                if not allows(bounds.lower & bounds.upper, self._torch):
                    return False
        return True


def can_keep(installed: Package, constraints: Sequence[Constraint], authors_version: Optional[Version]) -> bool:
    """Whether the user's release may stand in for one that cannot be had or imported."""
    if url_constraint(constraints):
        return False
    if not all(is_met(each, installed.version) for each in constraints if each.is_from_user):
        return False
    return allows(major_cap(installed.name, constraints, authors_version), installed.version)


def _specifiers_the_author_met(constraints: Sequence[Constraint], day: str) -> List[SpecifierSet]:
    """Those of the lists first, and then those of packages."""
    from_lists = [each for each in constraints if not each.required_by]
    from_packages = [each for each in constraints if each.required_by]
    specifiers = []
    for each in from_lists + from_packages:
        if each.is_forced and not each.is_request:
            continue
        bounds = bounds_of(each.specifier)
        if each.required_by and each.day != day:
            # The lower bound of a package that moved is a reason to move this one, and not the author's.
            specifiers.append(bounds.upper)
        else:
            specifiers.append(bounds.lower & bounds.upper)
    return specifiers


def _deciding_pin(specifiers: Sequence[SpecifierSet]) -> Optional[Version]:
    """The first pin, unless the first upper bound excludes it."""
    with_upper_bound = [each for each in specifiers if bounds_of(each).upper]
    for specifier in with_upper_bound:
        pin = pinned_version(specifier)
        if pin:
            return pin if allows(with_upper_bound[0], pin) else None
    return None


def _is_later_series(version: Version, other: Version) -> bool:
    return version.release[:2] > other.release[:2]


def _earliest_day(constraints: Sequence[Constraint]) -> str:
    return min(each.day for each in requests_in(constraints))


def _as_installed(package: Package) -> Choice:
    return Choice(Release(package.name, package.version), PRESENT, None, package, package)


def _is_from(package: Package, url: str) -> bool:
    """Installers record a URL without its login."""
    return bool(package.url) and _LOGIN.sub("", package.url) == _LOGIN.sub("", url)


def _meets(installed: Package, constraints: Sequence[Constraint]) -> bool:
    """We restore the past of some libraries, so an old upper bound on one of those need not hold."""
    for each in constraints:
        bounds = bounds_of(each.specifier)
        if not allows(bounds.lower, installed.version):
            return False
        may_exceed = installed.name in RESTORED and each.priority in (Priority.REPOSITORY, Priority.PACKAGE)
        if not may_exceed and not allows(bounds.upper, installed.version):
            return False
    return True


def _is_as_good(installed: Package, choice: Choice, constraints: Sequence[Constraint]) -> bool:
    """Where the author's release is out of reach anyway, a later one that the user has will do."""
    version = Version(choice.release.version.public)
    if Version(installed.version.public) == version:
        return True
    if version == choice.authors_version or installed.version < version:
        return False
    if installed.name in known.FRAMEWORKS and _is_later_series(installed.version, version):
        return False
    return _meets(installed, [each for each in constraints if is_met(each, version)])
