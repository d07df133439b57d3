"""What is required of a package's version, by whom, and which requirement gives way when two disagree."""

from enum import IntEnum
from functools import lru_cache
from typing import List, NamedTuple, Optional, Sequence, Tuple

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.version import Version

from . import known
from .package import name_of


class Priority(IntEnum):
    """From the one that always wins to the one that gives way first."""

    #: What torch, this Python or we cannot do without.
    HARD = 0
    #: The command line, or `with` in torchcompat.ini.
    USER = 1
    #: A file that `--output` wrote.
    PINS = 2
    #: A move that a failed import or another package forced.
    REPAIR = 3
    #: A package that cannot run beside a release that it excludes.
    STRICT = 4
    REPOSITORY = 5
    PACKAGE = 6


class Constraint(NamedTuple):
    #: Canonical. For a URL whose package only a build can name, it is the URL.
    name: str
    specifier: SpecifierSet
    priority: Priority
    #: For display: a file or a package. With the priority HARD or REPAIR, the whole reason.
    origin: str
    #: The day whose release it means. Empty if it is no request.
    day: str = ""
    extras: Tuple[str, ...] = ()
    url: str = ""
    hashes: Tuple[str, ...] = ()
    #: The package that requires it, if one does.
    required_by: str = ""

    def __str__(self) -> str:
        return self.name + str(self.specifier)

    @property
    def is_request(self) -> bool:
        """Whether it has the package installed. If not, it only bounds the version, as pip's `-c` does."""
        return bool(self.day)

    @property
    def is_from_user(self) -> bool:
        """From the command line, torchcompat.ini or a file of our pins."""
        return self.priority in (Priority.USER, Priority.PINS)

    @property
    def is_from_list(self) -> bool:
        """From the user or the repository, and not from a package or from us."""
        return self.is_from_user or self.priority == Priority.REPOSITORY

    @property
    def is_forced(self) -> bool:
        """Whether we added it. It then says nothing about what the author had."""
        return self.priority in (Priority.HARD, Priority.REPAIR)

    @property
    def has_equals(self) -> bool:
        """Whether it names one release or one series, such as ==1.2.3 or ==1.2.*."""
        return any(each.operator in ("==", "===") for each in self.specifier)


def constraint_from(
    requirement: Requirement, priority: Priority, origin: str, day: str = "", required_by: str = ""
) -> Constraint:
    return Constraint(
        name=name_of(requirement),
        specifier=requirement.specifier,
        priority=priority,
        origin=origin,
        day=day,
        extras=tuple(sorted(requirement.extras)),
        url=requirement.url or "",
        required_by=required_by,
    )


def by_priority(constraints: Sequence[Constraint]) -> List[Constraint]:
    return sorted(constraints, key=lambda each: each.priority)


def requests_in(constraints: Sequence[Constraint]) -> List[Constraint]:
    return [each for each in constraints if each.is_request]


def user_names_version(constraints: Sequence[Constraint]) -> bool:
    return any(each.priority == Priority.USER and each.specifier for each in constraints)


class Bounds(NamedTuple):
    #: With the exclusions, such as !=1.8.
    lower: SpecifierSet
    upper: SpecifierSet


@lru_cache(maxsize=None)
def bounds_of(specifier: SpecifierSet) -> Bounds:
    """A pin is both kinds. Its local part, such as +cu111, is about the author's machine."""
    lower: List[str] = []
    upper: List[str] = []
    for each in specifier:
        operator = "==" if each.operator == "===" else each.operator
        version = each.version.partition("+")[0]
        if operator in (">", ">=", "!="):
            lower.append(operator + version)
        else:
            upper.append(operator + version)
        if operator in ("==", "~="):
            lower.append(">=" + version.rstrip(".*"))
    return Bounds(SpecifierSet(",".join(lower)), SpecifierSet(",".join(upper)))


def allows(specifier: SpecifierSet, version: Version) -> bool:
    return specifier.contains(version, prereleases=True)


def is_met(constraint: Constraint, version: Version) -> bool:
    bounds = bounds_of(constraint.specifier)
    return allows(bounds.lower, version) and allows(bounds.upper, version)


def pinned_version(specifier: SpecifierSet) -> Optional[Version]:
    for each in bounds_of(specifier).upper:
        if each.operator == "==" and "*" not in each.version:
            return Version(each.version)
    return None


def url_constraint(constraints: Sequence[Constraint]) -> Optional[Constraint]:
    """The one that gives a file or a URL, unless the user has asked for the index's package instead."""
    from_user = [each for each in constraints if each.priority == Priority.USER]
    for each in by_priority(from_user or constraints):
        if each.url:
            return each
    return None


def major_cap(name: str, constraints: Sequence[Constraint], authors_version: Optional[Version]) -> SpecifierSet:
    """A framework that the repository pins stays inside its major release, unless the user asks for another."""
    if name not in known.FRAMEWORKS or authors_version is None or user_names_version(constraints):
        return SpecifierSet()
    next_major = Version(str(authors_version.major + 1))
    for each in constraints:
        is_listed = each.priority in (Priority.PINS, Priority.REPOSITORY)
        if is_listed and not allows(bounds_of(each.specifier).upper, next_major):
            return SpecifierSet("<{}".format(next_major))
    return SpecifierSet()


def firm_bounds(name: str, constraints: Sequence[Constraint], authors_version: Optional[Version]) -> SpecifierSet:
    """Those that never give way."""
    firm = major_cap(name, constraints, authors_version)
    for each in constraints:
        if each.priority in (Priority.HARD, Priority.USER):
            bounds = bounds_of(each.specifier)
            firm = firm & bounds.lower & bounds.upper
    return firm
