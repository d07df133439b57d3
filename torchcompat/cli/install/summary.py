"""What the user is told about a plan, as data. `--json` prints it as it is, and `report` makes text of it."""

from typing import Any, Dict, Iterator, List, NamedTuple, Optional

from packaging.version import Version

from torchcompat.engine.versions import parse

from . import known, system
from .constraints import allows, bounds_of, is_met, pinned_version
from .nearest import PRESENT, URL, Choice
from .package import name_of
from .plan import Plan
from .settings import Settings


class PlannedPackage(NamedTuple):
    name: str
    #: None for a URL that is not fetched yet.
    version: Optional[str]
    #: The author's version, and the one that the user has now.
    author: Optional[str]
    installed: Optional[str]
    how: str
    url: Optional[str]
    #: Why it is not the author's version.
    reason: Optional[str]
    asked_by: List[str]
    #: If not, only an import of the code calls for it.
    is_listed: bool
    requirements_known: bool
    changes_results: List[str]


class Move(NamedTuple):
    name: str
    #: The author's version, or the bound that is not met.
    author: str
    version: str
    reason: str


class SettingsToSave(NamedTuple):
    files: List[str]
    can_write: bool
    values: Dict[str, List[str]]
    sources: Dict[str, str]


class Summary(NamedTuple):
    as_of: str
    dated_by: str
    torch: str
    entry: Optional[str]
    packages: List[PlannedPackage]
    moved: List[Move]
    left_out: Dict[str, str]
    missing: List[system.Missing]
    settings: SettingsToSave
    notes: List[str]

    def as_json(self) -> Dict[str, Any]:
        fields = self._asdict()
        fields["packages"] = [each._asdict() for each in self.packages]
        fields["moved"] = [each._asdict() for each in self.moved]
        fields["missing"] = [each._asdict() for each in self.missing]
        fields["settings"] = self.settings._asdict()
        return fields


def summarize(plan: Plan, settings: Settings) -> Summary:
    project = plan.project
    versions = {name: str(each.release.version) for name, each in plan.choices.items()}
    return Summary(
        as_of=project.day,
        dated_by=project.dated_by,
        torch=str(plan.environment.torch.version),
        entry=project.entry,
        packages=[_planned_package(name, choice, plan, settings) for name, choice in sorted(plan.choices.items())],
        moved=list(_moves(plan)),
        left_out=_left_out(plan),
        missing=system.missing(project.imports, versions) if project.imports else [],
        settings=SettingsToSave(
            sorted(map(str, settings.files)), settings.can_write, settings.values, settings.sources
        ),
        notes=[*project.notes, *_unmet_requirements(plan), *_broken_requirements(plan), *_undated(plan)],
    )


def _planned_package(name: str, choice: Choice, plan: Plan, settings: Settings) -> PlannedPackage:
    version, authors_version = choice.release.version, choice.authors_version
    installed = plan.environment.packages.get(name)
    requests = plan.requests_for(name)
    has_moved = authors_version is not None and authors_version != Version(version.public)
    return PlannedPackage(
        name=name,
        version=str(version) if choice.has_version else None,
        author=str(authors_version) if authors_version else None,
        installed=str(installed.version) if installed else None,
        how=choice.how,
        url=choice.source.url if choice.source and choice.source.url else None,
        reason=choice.reason if has_moved else None,
        asked_by=[each.origin for each in requests],
        is_listed=any(each in plan.project.constraints or each.url or each.required_by for each in requests),
        requirements_known=choice.requirements_from is not None,
        changes_results=_changes_of_results(name, choice, settings),
    )


def _changes_of_results(name: str, choice: Choice, settings: Settings) -> List[str]:
    """Those that the move crosses, and that the saved `written-for` does not undo."""
    if choice.authors_version is None:
        return []
    is_in_written_for = any(value.startswith(name + "=") for value in settings.sources)
    descriptions = []
    for change in known.CHANGES_RESULTS:
        is_crossed = change.name == name and choice.authors_version < Version(change.version) <= choice.release.version
        is_undone = is_in_written_for and "--written-for" in change.description
        if is_crossed and not is_undone:
            descriptions.append(change.description)
    return descriptions


def _moves(plan: Plan) -> Iterator[Move]:
    """Each pin that is not met, and each new package that is not the release of its day."""
    installed = plan.environment.packages
    for name, constraints in sorted(plan.constraints.items()):
        choice = plan.choices.get(name)
        if choice and choice.has_version:
            version, reason = choice.release.version, choice.reason or "it is what the list names by its place"
        elif name in plan.environment.fixed and name in installed:
            version, reason = installed[name].version, "yours stays"
        else:
            continue
        unmet = [each.specifier for each in constraints if each.is_from_list and not is_met(each, version)]
        if unmet:
            yield Move(name, str(pinned_version(unmet[0]) or unmet[0]), str(version), reason)
        elif choice and choice.how != PRESENT and choice.authors_version not in (None, Version(version.public)):
            yield Move(name, str(choice.authors_version), str(version), reason)


def _left_out(plan: Plan) -> Dict[str, str]:
    reasons = plan.left_out
    for name in reasons:
        installed = plan.environment.packages.get(name)
        if installed and name != "pip":
            reasons[name] += " (your {} stays)".format(installed.version)
    return reasons


def _unmet_requirements(plan: Plan) -> Iterator[str]:
    """Those of the planned packages."""
    by_package: Dict[str, List[str]] = {}
    for each in plan.unmet():
        by_package.setdefault(each.origin, []).append(str(each))
    for package, requirements in sorted(by_package.items()):
        yield "{} goes without its {}.".format(package, " and ".join(requirements))
    torch = parse(str(plan.environment.torch.version))
    for each in plan.constraints.get("torch", []):
        if each.required_by and not allows(bounds_of(each.specifier).lower, torch):
            yield "{} asks for {}, and yours stays.".format(each.origin, each)


def _broken_requirements(plan: Plan) -> Iterator[str]:
    """Those of the user's other packages."""
    new_versions = {name: each.release.version for name, each in plan.changes.items() if each.has_version}
    for name, package in sorted(plan.environment.packages.items()):
        if name in plan.choices:
            continue
        for requirement in package.requires():
            version = new_versions.get(name_of(requirement))
            if version and not allows(requirement.specifier, version):
                yield "Your {} needs {}{}, which this replaces.".format(name, requirement.name, requirement.specifier)


def _undated(plan: Plan) -> Iterator[str]:
    names = [name for name, each in plan.changes.items() if each.how != URL and not each.release.day]
    if names:
        text = "Your index gives no day for {}. What is not pinned there gets its newest release."
        yield text.format(", ".join(names))
