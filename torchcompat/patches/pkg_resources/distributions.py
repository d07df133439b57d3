"""pkg_resources's requirements, distributions and entry points, on importlib.metadata and packaging."""

import re
import sys
from functools import total_ordering
from importlib import metadata
from typing import Any, Dict, Iterator, List, Optional, Sequence, Tuple

from packaging import requirements
from packaging.utils import canonicalize_name
from packaging.version import Version

RequirementParseError = requirements.InvalidRequirement


class ResolutionError(Exception):
    pass


class DistributionNotFound(ResolutionError):
    req = property(lambda self: self.args[0])
    requirers = property(lambda self: self.args[1])

    def __str__(self) -> str:
        by = ", ".join(self.requirers or ["the application"])
        return "The '{}' distribution was not found and is required by {}".format(self.req, by)


class VersionConflict(ResolutionError):
    dist = property(lambda self: self.args[0])
    req = property(lambda self: self.args[1])

    def report(self) -> str:
        return "{} is installed but {} is required".format(self.dist, self.req)


class ContextualVersionConflict(VersionConflict):
    required_by = property(lambda self: self.args[2])


class UnknownExtra(ResolutionError):
    pass


def safe_name(name: str) -> str:
    return re.sub(r"[^A-Za-z0-9.]+", "-", name)


def yield_lines(texts: Any) -> Iterator[str]:
    if isinstance(texts, str):
        return (line for line in map(str.strip, texts.splitlines()) if line and not line.startswith("#"))
    return (line for text in texts for line in yield_lines(text))


class Requirement(requirements.Requirement):
    def __init__(self, text: str):
        super().__init__(text)
        self.unsafe_name, self.project_name = self.name, safe_name(self.name)
        self.key, self.specs = self.project_name.lower(), [(each.operator, each.version) for each in self.specifier]
        self.extras = tuple(sorted(self.extras))  # type: ignore[assignment]

    def __contains__(self, item: Any) -> bool:
        if isinstance(item, Distribution) and canonicalize_name(item.key) != canonicalize_name(self.key):
            return False
        return self.specifier.contains(getattr(item, "version", item), prereleases=True)

    @staticmethod
    def parse(text: str) -> "Requirement":
        (requirement,) = parse_requirements(text)
        return requirement


def parse_requirements(texts: Any) -> Iterator[Requirement]:
    joined = "\n".join(line.partition(" #")[0] for line in yield_lines(texts)).replace("\\\n", "")
    return map(Requirement, joined.splitlines())


class EntryPoint:
    def __init__(self, name: str, module_name: str, attrs: Sequence[str] = (), extras: Any = (), dist: Any = None):
        self.name, self.module_name, self.dist = name, module_name, dist
        self.attrs, self.extras = tuple(attrs), tuple(extras)

    @classmethod
    def parse(cls, src: str, dist: Any = None) -> "EntryPoint":
        match = re.fullmatch(r"\s*(.+?)\s*=\s*([\w.]+)\s*(?::\s*([\w.]+))?\s*(?:\[(.*)\])?\s*", src)
        if match is None:
            raise ValueError("EntryPoint must be in 'name=module:attrs [extras]' format", src)
        name, module, attrs, extras = match.groups("")
        return cls(name, module, re.findall(r"\w+", attrs), re.findall(r"[\w.-]+", extras), dist)

    def load(self, *args: Any, **kwargs: Any) -> Any:
        """It does not first check the distribution's requirements."""
        return metadata.EntryPoint(self.name, self.module_name + self._attribute(), "").load()

    resolve = load

    def _attribute(self) -> str:
        return ":" + ".".join(self.attrs) if self.attrs else ""

    def __str__(self) -> str:
        extras = " [{}]".format(",".join(self.extras)) if self.extras else ""
        return "{} = {}{}{}".format(self.name, self.module_name, self._attribute(), extras)


@total_ordering
class Distribution:
    def __init__(self, found: metadata.Distribution):
        self._found, fields = found, found.metadata
        self.project_name, self.version = safe_name(fields["Name"]), fields["Version"]
        self.key, self.location = self.project_name.lower(), str(found.locate_file(""))
        self.extras = fields.get_all("Provides-Extra") or []

    @property
    def parsed_version(self) -> Version:
        return Version(self.version)

    @property
    def hashcmp(self) -> Tuple[Version, str, str]:
        return self.parsed_version, self.key, self.location

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Distribution) and self.hashcmp == other.hashcmp

    def __lt__(self, other: "Distribution") -> bool:
        return self.hashcmp < other.hashcmp

    def __hash__(self) -> int:
        return hash((self.key, self.location))  # Without the version, which may be malformed.

    def as_requirement(self) -> Requirement:
        return Requirement("{}=={}".format(self.project_name, self.version))

    def requires(self, extras: Sequence[str] = ()) -> List[Requirement]:
        for extra in set(map(canonicalize_name, extras)) - set(map(canonicalize_name, self.extras)):
            raise UnknownExtra("{} has no such extra feature {!r}".format(self, extra))
        return [
            each
            for each in map(Requirement, self._found.requires or ())
            if not each.marker or any(each.marker.evaluate({"extra": extra}) for extra in ("", *extras))
        ]

    def has_metadata(self, name: str) -> bool:
        return self._found.read_text(name) is not None

    def get_metadata(self, name: str) -> str:
        text = self._found.read_text(name)
        if text is None:
            raise FileNotFoundError("{} has no metadata file {!r}".format(self, name))
        return text

    def get_metadata_lines(self, name: str) -> Iterator[str]:
        return yield_lines(self.get_metadata(name))

    def get_entry_map(self, group: Optional[str] = None) -> Dict[str, Any]:
        groups: Dict[str, Any] = {}
        for each in self._found.entry_points:
            groups.setdefault(each.group, {})[each.name] = EntryPoint.parse(each.name + "=" + each.value, self)
        return groups.get(group, {}) if group else groups

    def get_entry_info(self, group: str, name: str) -> Optional[EntryPoint]:
        return self.get_entry_map(group).get(name)

    def load_entry_point(self, group: str, name: str) -> Any:
        entry = self.get_entry_info(group, name)
        if entry is None:
            raise ImportError("Entry point {!r} not found".format((group, name)))
        return entry.load()

    def __str__(self) -> str:
        return "{} {}".format(self.project_name, self.version)

    def __repr__(self) -> str:
        return "{} ({})".format(self, self.location)


class WorkingSet:
    """The distributions on a path, read afresh for each question."""

    def __init__(self, entries: Optional[Sequence[str]] = None):
        self._entries = entries

    def _discover(self, **filters: Any) -> Iterator[Distribution]:
        found = metadata.distributions(path=list(sys.path if self._entries is None else self._entries), **filters)
        return (Distribution(each) for each in found if each.read_text("METADATA") or each.read_text("PKG-INFO"))

    @property
    def by_key(self) -> Dict[str, Distribution]:
        return {each.key: each for each in reversed(list(self._discover()))}

    def __iter__(self) -> Iterator[Distribution]:
        return reversed(list(self.by_key.values()))

    def find(self, req: Requirement) -> Optional[Distribution]:
        found = next(self._discover(name=req.name), None)
        if found is not None and found not in req:
            raise VersionConflict(found, req)
        return found

    def require(self, *texts: Any) -> List[Distribution]:
        """The distributions that these requirements name, then those that they need in turn."""
        pending: List[Any] = [
            (each, None) for each in parse_requirements(texts) if not each.marker or each.marker.evaluate()
        ]
        needed, seen = {}, set()
        for requirement, by in pending:
            try:
                found = self.find(requirement)
            except VersionConflict as error:
                raise ContextualVersionConflict(*error.args, by) if by else error from None
            if found is None:
                raise DistributionNotFound(requirement, by)
            if (found.key, requirement.extras) not in seen:
                seen.add((found.key, requirement.extras))
                needed[found.key] = found
                pending += [(each, {found.project_name}) for each in found.requires(requirement.extras)]
        return list(needed.values())

    def iter_entry_points(self, group: str, name: Optional[str] = None) -> Iterator[EntryPoint]:
        return (entry for each in self for entry in each.get_entry_map(group).values() if name in (None, entry.name))


working_set = WorkingSet()


def get_distribution(dist: Any) -> Distribution:
    if isinstance(dist, Distribution):
        return dist
    requirement = Requirement.parse(dist) if isinstance(dist, str) else dist
    found = working_set.find(requirement)
    if found is None:
        raise DistributionNotFound(requirement, None)
    return found
