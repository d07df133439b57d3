"""The plan and the result, as data, as text and as a file of pins."""

import textwrap
from typing import Any, Dict, Iterator, List, Optional, Sequence

from packaging.version import Version

from torchcompat.engine.versions import parse

from . import known, own_modules, system
from .asks import Rank, admits, bounds_of, is_met, named_place, pinned_version
from .declared.lines import local_path
from .messages import PYTHON, without_login
from .nearest import BUILD, OTHER_WHEEL, PRESENT, URL, Choice
from .package import name_of
from .plan import Plan
from .project import PINS, PINS_LEFT_OUT
from .search import Proven
from .settings import Settings

#: A plan, or one of its packages, as `--json` prints it.
Data = Dict[str, Any]
_PIN, _MOVE = "{name} {version}", "{name} {author} -> {version}: "
_HOW = {
    BUILD: "{name}: built from source",
    OTHER_WHEEL: "{name}: its wheel is tagged for another Python, but holds no compiled code",
    URL: "{name}: from {url}",
}
_UNTOLD = "; only a build can tell what it requires"
_LISTS = Rank.USER, Rank.PINS, Rank.REPOSITORY


def describe(plan: Plan, settings: Settings) -> Data:
    project = plan.project
    versions = {name: str(each.release.version) for name, each in plan.choices.items()}
    return {
        "as_of": project.day,
        "dated_by": project.dated_by,
        "torch": str(plan.environment.torch.version),
        "entry": project.entry,
        "packages": [_package(name, choice, plan, settings) for name, choice in sorted(plan.choices.items())],
        "moved": list(_moves(plan)),
        "left_out": {name: reason + _stays(name, plan) for name, reason in plan.left_out.items()},
        "missing": [each._asdict() for each in system.missing(project.imports, versions)] if project.imports else [],
        "settings": {
            "files": sorted(map(str, settings.files)),
            "can_write": settings.can_write,
            "values": settings.values,
            "sources": settings.sources,
        },
        "notes": project.notes + list(_notes(plan)),
    }


def _package(name: str, choice: Choice, plan: Plan, settings: Settings) -> Data:
    version, author, installed = choice.release.version, choice.author, plan.environment.packages.get(name)
    is_declared = any(value.startswith(name + "=") for value in settings.sources)
    crossed = [
        text for each, at, text in known.CHANGES_RESULTS if each == name and author and author < Version(at) <= version
    ]
    asks = [ask for ask in plan.asks[name] if ask.day]
    return {
        "name": name,
        "version": str(version) if choice.package or choice.how != URL else None,
        "author": author and str(author),
        "installed": installed and str(installed.version),
        "how": choice.how,
        "url": choice.source and choice.source.url or None,
        "reason": choice.reason if author and author != Version(version.public) else None,
        "asked_by": [ask.by for ask in asks],
        "is_listed": any(ask in plan.project.asks or ask.url or ask.parent for ask in asks),
        "requirements_known": choice.described_by is not None,
        "changes_results": [text for text in crossed if not (is_declared and "--written-for" in text)],
    }


def _moves(plan: Plan) -> Iterator[Data]:
    """Each pin that is not met, and each new package that is not the release of its day."""
    installed = plan.environment.packages
    for name, asks in sorted(plan.asks.items()):
        choice = plan.choices.get(name)
        if choice and (choice.package or choice.how != URL):
            version, reason = choice.release.version, choice.reason or "it is what the list names by its place"
        elif name in plan.environment.fixed and name in installed:
            version, reason = installed[name].version, "yours stays"
        else:
            continue
        unmet = [ask for ask in asks if ask.rank in _LISTS and not is_met(ask, version)]
        author: Optional[object] = None
        if unmet:
            author = pinned_version(unmet[0].specifier) or unmet[0].specifier
        elif choice and choice.how != PRESENT and choice.author != Version(version.public):
            author = choice.author
        if author:
            yield {"name": name, "author": str(author), "version": str(version), "reason": reason}


def _stays(name: str, plan: Plan) -> str:
    installed = plan.environment.packages.get(name)
    return " (your {} stays)".format(installed.version) if installed and name != "pip" else ""


def _notes(plan: Plan) -> Iterator[str]:
    waived: Dict[str, List[str]] = {}
    for ask in plan.unmet():
        waived.setdefault(ask.by, []).append(str(ask))
    yield from ("{} goes without its {}.".format(by, " and ".join(caps)) for by, caps in sorted(waived.items()))
    torch = parse(str(plan.environment.torch.version))
    for ask in plan.asks.get("torch", []):
        if ask.parent and not admits(bounds_of(ask.specifier).lower, torch):
            yield "{} asks for {}, and yours stays.".format(ask.by, ask)
    changes = {name: each for name, each in plan.changes.items() if each.package or each.how != URL}
    for name, package in sorted(plan.environment.packages.items()):
        for each in package.requires() if name not in plan.choices else ():
            change = changes.get(name_of(each))
            if change and not admits(each.specifier, change.release.version):
                yield "Your {} needs {}{}, which this replaces.".format(name, each.name, each.specifier)
    undated = [name for name, each in changes.items() if each.how != URL and not each.release.day]
    if undated:
        yield "Your index gives no day for {}. What is not pinned there gets its newest release.".format(
            ", ".join(undated)
        )


def as_text(plan: Data) -> str:
    packages = plan["packages"]
    moved = {each["name"] for each in plan["moved"]}
    here = [each for each in packages if each["how"] == PRESENT]
    new = [each for each in packages if each["how"] != PRESENT]
    sections = {
        "At the release of their day": _listed(
            _PIN, [each for each in new if not (each["url"] or each["name"] in moved)]
        ),
        "Moved": [(_MOVE + "{reason}").format(**each) for each in plan["moved"]],
        "Already here": _listed(_PIN, here),
        "Replaces your": _listed("{name} {installed}", [each for each in new if each["installed"]]),
        "Imported, and listed nowhere": _listed("{name}", [each for each in new if not each["is_listed"]]),
        "Not from a plain wheel": [_origin(each) for each in new if each["how"] in _HOW],
        "Left out": ["{}: {}".format(*pair) for pair in plan["left_out"].items()],
        "May change results": _risks(packages),
        "Not on this machine, and not ours to install": _missing(plan),
        **_settings(plan["settings"]),
        "Notes": plan["notes"],
    }
    heading = "As of {as_of} ({dated_by}), for {0} and torch {torch}, which stays.".format(PYTHON, **plan)
    return "\n\n".join([heading, *_sections(sections)])


def _sections(sections: Dict[str, List[str]]) -> List[str]:
    return ["\n  ".join([title + ":", *rows]) for title, rows in sections.items() if rows]


def _origin(package: Data) -> str:
    form = "{url}" if package["name"] == package["url"] else _HOW[package["how"]]
    return (form + _UNTOLD * (not package["requirements_known"])).format(**package)


def _missing(plan: Data) -> List[str]:
    return ["{name}, for {needed_by}: {command}".format(**each) for each in plan["missing"]]


def _settings(settings: Data) -> Dict[str, List[str]]:
    if not settings["files"]:
        return {}
    rows = ["{} = {}".format(key, ", ".join(values)) for key, values in settings["values"].items()]
    rows += ["({}: from {})".format(*pair) for pair in settings["sources"].items()]
    form = (
        "Adds to {}, where that does not say otherwise"
        if settings["can_write"]
        else "Cannot write {}, so `run` gets flags"
    )
    return {form.format(" and ".join(settings["files"])): rows}


def _listed(form: str, packages: Sequence[Data]) -> List[str]:
    text = ", ".join(form.format(**each).replace(" ", "\0") for each in packages)
    return [line.replace("\0", " ") for line in textwrap.wrap(text, 110, break_on_hyphens=False)]


def _risks(packages: Sequence[Data]) -> List[str]:
    return [_MOVE.format(**each) + text for each in packages for text in each["changes_results"]]


def beyond(shown: Data, final: Data) -> str:
    """What builds and imports have changed since the plan was shown."""
    planned = {each["name"]: each["version"] for each in shown["packages"]}
    later = [each for each in final["packages"] if planned.get(each["name"]) != each["version"]]
    new = [each for each in later if each["how"] != PRESENT]
    missing = [each for each in final["missing"] if each not in shown["missing"]]
    sections = {
        "Beyond the plan": _listed(_PIN, new),
        "Also moved": [(_MOVE + "{reason}").format(**each) for each in final["moved"] if each not in shown["moved"]],
        "Also replaces your": _listed("{name} {installed}", [each for each in new if each["installed"]]),
        "Yours stays after all": _listed(_PIN, [each for each in later if each not in new and each["name"] in planned]),
        "Also left out": [
            "{}: {}".format(*pair) for pair in final["left_out"].items() if pair[0] not in shown["left_out"]
        ],
        "May change results": _risks(later),
        "Also not on this machine": _missing({"missing": missing}),
        **(_settings(final["settings"]) if final["settings"] != shown["settings"] else {}),
    }
    return "\n".join(section + "\n" for section in _sections(sections))


def unproven(proven: Proven) -> List[str]:
    """A line for each import of the code that fails, and that the entry script does not need."""
    failures = [pair for pair in proven.tolerated.items() if not (pair[0].is_needed or pair[0].is_bystander)]
    absent = sorted({each.missing for _, each in failures if each.missing}.intersection(proven.unprovided()))
    others = {each.error: target.path for target, each in reversed(failures) if each.missing not in absent}
    lines = ["`import {1}` still fails: {0}".format(*pair) for pair in others.items()]
    text = "Imported by other files, and not installed: {}. We guess no package from its import; --with adds one."
    lines += [text.format(", ".join(absent))] if absent else []
    imports = proven.plan.project.imports if not proven.plan.project.published else None
    for each in imports.unbuilt if imports else ():
        lines += [] if each.by_entry else ["Other files import {}, which takes: {}".format(each.module, each.command)]
    return lines


def obstacles(proven: Proven) -> List[str]:
    """What still keeps the entry script from starting, each in one line that ends with its cure."""
    project, lines = proven.plan.project, []
    failures = {target: failure for target, failure in proven.tolerated.items() if target.is_needed}
    for target in (each for each in failures if each.is_standard):
        text = "{} imports {}, which this {} lacks ({}). Use a Python that has it, or change that import."
        lines.append(text.format(project.entry, target.path, PYTHON, failures[target].error))
    if project.imports and project.entry:
        lines += own_modules.obstacles(project.imports, proven.plan.packages())
    absent = [failure.missing or target.path for target, failure in failures.items() if not target.is_standard]
    if absent:
        modules = " and ".join(sorted({each.partition(".")[0] for each in absent}))
        text = "{} needs {}, which nothing here provides. Name the package with --with REQUIREMENT."
        lines.append(text.format(project.entry or project.source, modules))
    for each in project.imports.unbuilt if project.imports and project.entry else ():
        if each.by_entry:
            text = "{} imports the repository's own {}, which is not there yet. Make it with: {}"
            lines.append(text.format(project.entry, each.module, each.command))
    return lines


def as_pins(plan: Plan) -> str:
    lines = [PINS + plan.project.day, "# Made for {} and torch {}".format(PYTHON, plan.environment.torch.version)]
    left_out = [name for name in plan.left_out if "://" not in name and name not in plan.project.not_on_index]
    lines += [PINS_LEFT_OUT + " ".join(left_out)] if left_out else []
    for name, choice in sorted(plan.choices.items()):
        place = named_place(plan.asks[name])
        if place:
            url = _at_its_commit(place.url, choice)
            line = url if name == place.url else "{} @ {}".format(name, url)
        elif choice.how == PRESENT and choice.package and _can_be_fetched(choice.package.url):
            line = "{} @ {}".format(name, choice.package.url)  # On the index, its name may be a stranger's.
        else:
            line = "{}=={}".format(name, choice.release.version)
        lines.append(without_login(line))
    return "\n".join(lines) + "\n"


def _can_be_fetched(url: str) -> bool:
    """conda records the folder in which a package was built."""
    path = local_path(url)
    return path.exists() if path else bool(url)


def _at_its_commit(url: str, choice: Choice) -> str:
    """A branch moves on."""
    control = choice.package.origin.get("vcs_info") if choice.package else None
    if not isinstance(control, dict) or "commit_id" not in control:
        return url
    place, mark, fragment = url.partition("#")
    branch = "@{}".format(control.get("requested_revision"))
    return "{}@{}{}{}".format(
        place[: -len(branch)] if place.endswith(branch) else place, control["commit_id"], mark, fragment
    )
