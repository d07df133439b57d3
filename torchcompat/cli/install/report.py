"""The plan and the result, as text and as a file of pins."""

import textwrap
from typing import Dict, Iterable, List, Sequence

from . import own_modules
from .constraints import url_constraint
from .declared.lines import local_path
from .messages import PYTHON, without_login
from .nearest import BUILD, OTHER_WHEEL, PRESENT, URL, Choice
from .plan import Plan
from .project import PINS, PINS_LEFT_OUT
from .search import Proven
from .summary import Move, PlannedPackage, SettingsToSave, Summary
from .system import Missing

#: The lines under each title. One without lines is not shown.
_Sections = Dict[str, List[str]]
_WIDTH = 110


def as_text(summary: Summary) -> str:
    moved = {each.name for each in summary.moved}
    present = [each for each in summary.packages if each.how == PRESENT]
    new = [each for each in summary.packages if each.how != PRESENT]
    sections = {
        "At the release of their day": _with_versions(
            [each for each in new if not each.url and each.name not in moved]
        ),
        "Moved": _moves(summary.moved),
        "Already here": _with_versions(present),
        "Replaces your": _replaced(new),
        "Imported, and listed nowhere": _wrapped(each.name for each in new if not each.is_listed),
        "Not from a plain wheel": [_where_from(each) for each in new if each.how in (BUILD, OTHER_WHEEL, URL)],
        "Left out": _left_out(summary.left_out),
        "May change results": _changes_of_results(summary.packages),
        "Not on this machine, and not ours to install": _missing(summary.missing),
        **_settings(summary.settings),
        "Notes": summary.notes,
    }
    heading = "As of {} ({}), for {} and torch {}, which stays.".format(
        summary.as_of, summary.dated_by, PYTHON, summary.torch
    )
    return "\n\n".join([heading, *_paragraphs(sections)])


def changes_since(shown: Summary, final: Summary) -> str:
    """What builds and imports have changed since the plan was shown."""
    shown_versions = {each.name: each.version for each in shown.packages}
    changed = [each for each in final.packages if shown_versions.get(each.name) != each.version]
    new = [each for each in changed if each.how != PRESENT]
    kept = [each for each in changed if each.how == PRESENT and each.name in shown_versions]
    left_out = {name: reason for name, reason in final.left_out.items() if name not in shown.left_out}
    sections = {
        "Beyond the plan": _with_versions(new),
        "Also moved": _moves([each for each in final.moved if each not in shown.moved]),
        "Also replaces your": _replaced(new),
        "Yours stays after all": _with_versions(kept),
        "Also left out": _left_out(left_out),
        "May change results": _changes_of_results(changed),
        "Also not on this machine": _missing([each for each in final.missing if each not in shown.missing]),
    }
    if final.settings != shown.settings:
        sections.update(_settings(final.settings))
    return "\n".join(paragraph + "\n" for paragraph in _paragraphs(sections))


def _paragraphs(sections: _Sections) -> List[str]:
    return ["\n  ".join([title + ":", *lines]) for title, lines in sections.items() if lines]


def _wrapped(items: Iterable[str]) -> List[str]:
    """With commas between them. No line ends inside an item."""
    text = ", ".join(item.replace(" ", "\0") for item in items)
    return [line.replace("\0", " ") for line in textwrap.wrap(text, _WIDTH, break_on_hyphens=False)]


def _with_versions(packages: Sequence[PlannedPackage]) -> List[str]:
    return _wrapped("{} {}".format(each.name, each.version) for each in packages)


def _replaced(packages: Sequence[PlannedPackage]) -> List[str]:
    return _wrapped("{} {}".format(each.name, each.installed) for each in packages if each.installed)


def _moves(moves: Sequence[Move]) -> List[str]:
    return ["{} {} -> {}: {}".format(each.name, each.author, each.version, each.reason) for each in moves]


def _left_out(reasons: Dict[str, str]) -> List[str]:
    return ["{}: {}".format(name, reason) for name, reason in reasons.items()]


def _changes_of_results(packages: Sequence[PlannedPackage]) -> List[str]:
    lines = []
    for each in packages:
        for description in each.changes_results:
            lines.append("{} {} -> {}: {}".format(each.name, each.author, each.version, description))
    return lines


def _where_from(package: PlannedPackage) -> str:
    if package.name == package.url:
        line = package.name
    elif package.how == URL:
        line = "{}: from {}".format(package.name, package.url)
    elif package.how == BUILD:
        line = "{}: built from source".format(package.name)
    else:
        line = "{}: its wheel is tagged for another Python, but holds no compiled code".format(package.name)
    if not package.requirements_known:
        line += "; only a build can tell what it requires"
    return line


def _missing(missing: Sequence[Missing]) -> List[str]:
    return ["{}, for {}: {}".format(each.name, each.needed_by, each.command) for each in missing]


def _settings(settings: SettingsToSave) -> _Sections:
    if not settings.files:
        return {}
    lines = ["{} = {}".format(key, ", ".join(values)) for key, values in settings.values.items()]
    lines += ["({}: from {})".format(value, source) for value, source in settings.sources.items()]
    files = " and ".join(settings.files)
    if settings.can_write:
        return {"Adds to {}, where that does not say otherwise".format(files): lines}
    return {"Cannot write {}, so `run` gets flags".format(files): lines}


def unproven(proven: Proven) -> List[str]:
    """A line for each import of the code that fails, and that the entry script does not need."""
    unprovided = proven.unprovided()
    absent = set()
    first_import_by_error: Dict[str, str] = {}
    for target, failure in proven.ignored_failures.items():
        if target.is_needed or target.is_dependent:
            continue
        if failure.missing and failure.missing in unprovided:
            absent.add(failure.missing)
        else:
            first_import_by_error.setdefault(failure.error, target.path)
    lines = ["`import {}` still fails: {}".format(path, error) for error, path in first_import_by_error.items()]
    if absent:
        text = "Imported by other files, and not installed: {}. We guess no package from its import; --with adds one."
        lines.append(text.format(", ".join(sorted(absent))))
    project = proven.plan.project
    if project.imports and not project.published:
        for each in project.imports.unbuilt:
            if not each.by_entry:
                lines.append("Other files import {}, which takes: {}".format(each.module, each.command))
    return lines


def obstacles(proven: Proven) -> List[str]:
    """What still keeps the entry script from starting, each in one line that ends with its cure."""
    project = proven.plan.project
    lines = []
    absent = set()
    for target, failure in proven.ignored_failures.items():
        if target.is_needed and target.is_standard:
            text = "{} imports {}, which this {} lacks ({}). Use a Python that has it, or change that import."
            lines.append(text.format(project.entry, target.path, PYTHON, failure.error))
        elif target.is_needed:
            absent.add(failure.missing_top_module or target.path.partition(".")[0])
    if project.imports and project.entry:
        lines += own_modules.obstacles(project.imports, proven.plan.packages()) + proven.shadowed
    if absent:
        text = "{} needs {}, which nothing here provides. Name the package with --with REQUIREMENT."
        lines.append(text.format(project.entry or project.source, " and ".join(sorted(absent))))
    if project.imports and project.entry:
        for each in project.imports.unbuilt:
            if each.by_entry:
                text = "{} imports the repository's own {}, which is not there yet. Make it with: {}"
                lines.append(text.format(project.entry, each.module, each.command))
    return lines


def as_pins(plan: Plan) -> str:
    lines = [PINS + plan.project.day, "# Made for {} and torch {}".format(PYTHON, plan.environment.torch.version)]
    left_out = [name for name in plan.left_out if "://" not in name and name not in plan.project.not_on_index]
    if left_out:
        lines.append(PINS_LEFT_OUT + " ".join(left_out))
    for name in sorted(plan.choices):
        lines.append(without_login(_pin(name, plan)))
    return "\n".join(lines) + "\n"


def _pin(name: str, plan: Plan) -> str:
    choice = plan.choices[name]
    with_url = url_constraint(plan.constraints[name])
    if with_url:
        url = _at_its_commit(with_url.url, choice)
        return url if name == with_url.url else "{} @ {}".format(name, url)
    if choice.how == PRESENT and choice.package and _can_be_fetched(choice.package.url):
        return "{} @ {}".format(name, choice.package.url)  # On the index, its name may be a stranger's.
    return "{}=={}".format(name, choice.release.version)


def _can_be_fetched(url: str) -> bool:
    """conda records the folder in which a package was built."""
    path = local_path(url)
    return path.exists() if path else bool(url)


def _at_its_commit(url: str, choice: Choice) -> str:
    """A branch moves on."""
    vcs_info = choice.package.direct_url.get("vcs_info") if choice.package else None
    if not isinstance(vcs_info, dict) or "commit_id" not in vcs_info:
        return url
    repository, separator, fragment = url.partition("#")
    branch = "@{}".format(vcs_info.get("requested_revision"))
    if repository.endswith(branch):
        repository = repository[: -len(branch)]
    return "{}@{}{}{}".format(repository, vcs_info["commit_id"], separator, fragment)
