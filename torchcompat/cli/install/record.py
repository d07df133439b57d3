"""What an install leaves in the environment about itself, for the next one and for the hints of a failed run."""

import hashlib
import json
from pathlib import Path
from typing import Any, Dict, List

from packaging.specifiers import SpecifierSet

from torchcompat.source import lists

from .commit import RECORDS
from .constraints import Constraint, Priority
from .messages import masked
from .project import SKIPPED, Project
from .search import Proven

FORMAT = 1
Record = Dict[str, Any]


def path_for(key: str) -> Path:
    """`key` is the real path of a folder or a list, or the name of a published package."""
    return RECORDS / "installs" / (_digest(key) + ".json")


def read(key: str) -> Record:
    """Empty if there is none that we can use. It only saves work."""
    try:
        record = json.loads(path_for(key).read_text(encoding="utf-8"))
    except (OSError, ValueError):
        return {}
    return record if isinstance(record, dict) and record.get("format") == FORMAT else {}


def repairs_in(record: Record, project: Project) -> Dict[str, List[Constraint]]:
    """Without them a second run would plan to undo them. They hold only while the same is asked for."""
    if record.get("asked") != _digest_of_request(project):
        return {}
    repairs: Dict[str, List[Constraint]] = {}
    for each in record.get("repairs", []):
        specifier = SpecifierSet(each["specifier"])
        constraint = Constraint(each["name"], specifier, Priority.REPAIR, each["reason"], each["day"])
        repairs.setdefault(each["cures"], []).append(constraint)
    return repairs


def as_text(proven: Proven, repairs: Dict[str, List[Constraint]], earlier: Record) -> str:
    plan, project = proven.plan, proven.plan.project
    packages = {}
    for name, choice in sorted(plan.choices.items()):
        # The author's release of a package that is present and fits is not looked up again.
        recorded = earlier.get("packages", {}).get(name, {}).get("author")
        authors_version = str(choice.authors_version) if choice.authors_version else recorded
        packages[name] = {"version": str(choice.release.version), "author": authors_version}
    record = {
        "format": FORMAT,
        "source": project.key,
        "folder": str(project.folder.resolve()) if project.folder and not project.published else None,
        "modules": project.own_modules,
        "lists": {str(path): lists.fingerprint(str(path)) for path in project.lists},
        "as_of": project.day,
        "packages": packages,
        "left_out": plan.left_out,
        "skipped": [name for name, reason in plan.left_out.items() if reason == SKIPPED],
        "failed": sorted(proven.dropped.intersection(plan.left_out)),
        "unprovided": proven.unprovided(),
        "asked": _digest_of_request(project),
        "repairs": [
            {"cures": goal, "name": each.name, "specifier": str(each.specifier), "reason": each.origin, "day": each.day}
            for goal, constraints in repairs.items()
            for each in constraints
        ],
    }
    return masked(json.dumps(record, indent=1)) + "\n"


def _digest_of_request(project: Project) -> str:
    words = [project.day, *sorted(project.user_options.skipped), *sorted(map(str, project.constraints))]
    return _digest(masked(" ".join(words)))


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode("utf-8", "surrogateescape")).hexdigest()[:16]
