"""The plan and the result, as data, as text and as a file of pins."""

import textwrap
from typing import Any, Dict, Iterator, List, Sequence

from packaging.version import Version

from torchcompat.engine.versions import parse
from torchcompat.source.distributions import RESTORED

from . import known
from .choice import PYTHON, admits
from .contents import BUILD, OTHER_WHEEL, PRESENT, URL, of_installed
from .plan import Plan
from .project import PINS, applies, name_of
from .proof import Failure

_PIN, _MOVE = "{name} {version}", "{name} {author} -> {version}: "
_HOW = {
    BUILD: "{name}: built from source",
    OTHER_WHEEL: "{name}: its wheel is tagged for another Python, but holds no compiled code",
    URL: "{name}: from {url}",
}
_UNTOLD = "; only a build can tell what it requires"


def describe(plan: Plan) -> Dict[str, Any]:
    project, packages = plan.project, []
    for name, choice in sorted(plan.choices.items()):
        version, author = choice.release.version, choice.author
        crossed = [
            text
            for each, at, text in known.CHANGES_RESULTS
            if each == name and author and author < Version(at) <= version
        ]
        packages.append({
            "name": name,
            "version": None if choice.url else str(version),
            "author": author and str(author),
            "installed": plan.installed[name].version if name in plan.installed else None,
            "how": choice.how,
            "url": choice.url or None,
            "reason": choice.reason if author and author != version else None,
            "asked_by": [ask.by for ask in plan.asks[name] if ask.day],
            "requirements_known": plan.contents(name).requires is not None,
            "changes_results": crossed,
        })  # fmt: skip
    asked = [name for name in sorted(plan.asks) if any(ask.day for ask in plan.asks[name])]
    return {
        "as_of": project.day,
        "dated_by": project.dated_by,
        "torch": plan.installed["torch"].version,
        "packages": packages,
        "left_out": {name: project.left_out[name] for name in asked if name in project.left_out},
        "notes": project.notes + list(_notes(plan)),
    }


def _notes(plan: Plan) -> Iterator[str]:
    waived: Dict[str, List[str]] = {}
    for ask in plan.unmet():
        waived.setdefault(ask.by, []).append(ask.requirement.name + str(ask.requirement.specifier))
    yield from ("{} goes without its {}.".format(by, " and ".join(caps)) for by, caps in sorted(waived.items()))
    torch = parse(plan.installed["torch"].version)
    for ask in plan.asks.get("torch", []):
        if any(
            ">" in each.operator and not each.contains(torch, prereleases=True) for each in ask.requirement.specifier
        ):
            yield "{} asks for torch{}, and yours stays.".format(ask.by, ask.requirement.specifier)
    for name in sorted(set(plan.installed) - set(plan.choices)):
        for each in filter(applies, of_installed(plan.installed[name]).requires or ()):
            change = plan.changes.get(name_of(each))
            if change and not admits(each.specifier, change.release.version):
                yield "Your {} needs {}{}, which this replaces.".format(name, each.name, each.specifier)
    if any(each.how != PRESENT and not each.release.day and not each.url for each in plan.choices.values()):
        yield "Your index gives no day for some releases. Where those are not pinned, the newest is taken."


def as_text(plan: Dict[str, Any]) -> str:
    packages = plan["packages"]
    here = [each for each in packages if each["how"] == PRESENT]
    new = [each for each in packages if each["how"] != PRESENT]
    unlisted = [each for each in new if all(by.startswith(("an import", "`import")) for by in each["asked_by"])]
    sections = {
        "At the release of their day": _listed(_PIN, [each for each in new if each["version"] and not each["reason"]]),
        "Moved": [(_MOVE + "{reason}").format(**each) for each in new if each["reason"]],
        "Already here": _listed(_PIN, here),
        "Replaces your": _listed("{name} {installed}", [each for each in new if each["installed"]]),
        "Imported, and listed nowhere": _listed("{name}", unlisted),
        "Not from a plain wheel": [
            (_HOW[each["how"]] + _UNTOLD * (not each["requirements_known"])).format(**each)
            for each in new
            if each["how"] in _HOW
        ],
        "Left out": ["{}: {}".format(*pair) for pair in plan["left_out"].items()],
        "May change results": _risks(packages),
        "Notes": plan["notes"],
    }
    heading = "As of {as_of} ({dated_by}), for {0} and torch {torch}, which stays.".format(PYTHON, **plan)
    return "\n\n".join([heading] + ["\n  ".join([title + ":", *rows]) for title, rows in sections.items() if rows])


def _listed(form: str, packages: List[Dict[str, Any]]) -> List[str]:
    text = ", ".join(form.format(**each).replace(" ", "\0") for each in packages)
    return [line.replace("\0", " ") for line in textwrap.wrap(text, 110, break_on_hyphens=False)]


def _risks(packages: List[Dict[str, Any]]) -> List[str]:
    return [_MOVE.format(**each) + text for each in packages for text in each["changes_results"]]


def unproven(found: Sequence[Failure]) -> List[str]:
    """A line for each import that fails and that we let pass."""
    absent = sorted({each.missing for each in found if each.missing and not each.packages and "." not in each.missing})
    text = "Imported, but not installed, since we do not guess a package from its import: {}."
    others = {each.error: each.path for each in reversed(found) if each.packages or each.missing not in absent}
    lines = ["`import {1}` still fails: {0}".format(*pair) for pair in others.items()]
    return [text.format(", ".join(absent))] * bool(absent) + lines


def as_pins(plan: Plan) -> str:
    urls = {name: ask.requirement.url for name in plan.choices for ask in plan.asks[name] if ask.requirement.url}
    lines = [
        "{} @ {}".format(name, urls[name]) if name in urls and name not in RESTORED else str(each.release)
        for name, each in sorted(plan.choices.items())
    ]
    heading = "{}{}\n# Made for {} and torch {}".format(PINS, plan.project.day, PYTHON, plan.installed["torch"].version)
    return "\n".join([heading, *lines, ""])


def ending(result: Dict[str, Any], later: List[Dict[str, Any]]) -> str:
    lines = _listed(_PIN, later)
    lines = ["Beyond the plan:", *("  " + line for line in lines)] if later else []
    lines += ["May change results: " + risk for risk in _risks(later)]
    done = "Packages installed: {}.".format(len(result["changed"])) if result["changed"] else "Nothing had to change."
    return "\n".join(lines + result["unproven"] + [done + " Run it with:", "    " + result["command"]])
