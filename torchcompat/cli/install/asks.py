"""Who asks for a package, and how much that counts."""

from enum import IntEnum
from functools import lru_cache
from typing import List, NamedTuple, Optional, Sequence, Tuple

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.version import Version

from . import known
from .package import name_of


class Rank(IntEnum):
    """From the one that always wins to the one that yields first."""

    #: What torch, this Python or we cannot do without.
    HARD = 0
    #: The command line, or `with`.
    USER = 1
    #: A file that `--output` wrote.
    PINS = 2
    #: A move that a failed import or another package forced.
    REPAIR = 3
    #: A package that cannot run beside a release that it excludes.
    STRICT = 4
    REPOSITORY = 5
    PACKAGE = 6


class Ask(NamedTuple):
    #: Canonical. For a place whose package only a build can name, it is the URL.
    name: str
    specifier: SpecifierSet
    rank: Rank
    #: For display: a file or a package. For a hard ask or a repair, the whole reason.
    by: str
    #: The day whose release it means. Empty for a mere bound on what others ask for.
    day: str = ""
    extras: Tuple[str, ...] = ()
    url: str = ""
    hashes: Tuple[str, ...] = ()
    #: The package that requires it, if one does.
    parent: str = ""

    def __str__(self) -> str:
        return self.name + str(self.specifier)


def ask_for(wanted: Requirement, rank: Rank, by: str, day: str = "", parent: str = "") -> Ask:
    extras = tuple(sorted(wanted.extras))
    return Ask(name_of(wanted), wanted.specifier, rank, by, day, extras, wanted.url or "", (), parent)


class Bounds(NamedTuple):
    lower: SpecifierSet
    caps: SpecifierSet


@lru_cache(maxsize=None)
def bounds_of(specifier: SpecifierSet) -> Bounds:
    """A pin is both kinds. Its local part, such as +cu111, is about the author's machine."""
    lower: List[str] = []
    caps: List[str] = []
    for each in specifier:
        operator, version = each.operator.replace("===", "=="), each.version.partition("+")[0]
        if operator in ("==", "~="):
            lower.append(">=" + version.rstrip(".*"))
        (lower if operator in (">", ">=", "!=") else caps).append(operator + version)
    return Bounds(SpecifierSet(",".join(lower)), SpecifierSet(",".join(caps)))


def admits(specifier: SpecifierSet, version: Version) -> bool:
    return specifier.contains(version, prereleases=True)


def is_met(ask: Ask, version: Version) -> bool:
    return all(admits(side, version) for side in bounds_of(ask.specifier))


def pinned_version(specifier: SpecifierSet) -> Optional[Version]:
    pins = [each.version for each in bounds_of(specifier).caps if each.operator == "==" and "*" not in each.version]
    return Version(pins[0]) if pins else None


def named_place(asks: Sequence[Ask]) -> Optional[Ask]:
    """The ask that gives a file or a URL, unless the user has asked for the index's instead."""
    deciding = [ask for ask in asks if ask.rank == Rank.USER] or asks
    return next((ask for ask in sorted(deciding, key=lambda ask: ask.rank) if ask.url), None)


def major_cap(name: str, asks: Sequence[Ask], author: Optional[Version]) -> SpecifierSet:
    """A framework that the repository pins stays inside its major release, unless the user asks for another."""
    if name not in known.FRAMEWORKS or author is None or any(ask.rank == Rank.USER and ask.specifier for ask in asks):
        return SpecifierSet()
    next_major = Version(str(author.major + 1))
    caps = [bounds_of(ask.specifier).caps for ask in asks if ask.rank in (Rank.PINS, Rank.REPOSITORY)]
    return SpecifierSet("" if all(admits(cap, next_major) for cap in caps) else "<{}".format(next_major))


def firm_bounds(name: str, asks: Sequence[Ask], author: Optional[Version]) -> SpecifierSet:
    """Those that never yield."""
    sides = [str(side) for ask in asks if ask.rank <= Rank.USER for side in bounds_of(ask.specifier)]
    return major_cap(name, asks, author) & ",".join(sides)
