"""What an install leaves in the environment about itself, for the next one and for the hints of a failed run."""

import hashlib
import json
from pathlib import Path
from typing import Any, Dict, List

from packaging.specifiers import SpecifierSet

from torchcompat.source import lists

from .asks import Ask, Rank
from .commit import RECORDS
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


def repairs_in(record: Record, project: Project) -> Dict[str, List[Ask]]:
    """Without them a second run would plan to undo them. They hold only while the same is asked for."""
    repairs: Dict[str, List[Ask]] = {}
    for each in record.get("repairs", []) if record.get("asked") == _asked(project) else ():
        ask = Ask(each["name"], SpecifierSet(each["specifier"]), Rank.REPAIR, each["reason"], each["day"])
        repairs.setdefault(each["cures"], []).append(ask)
    return repairs


def as_text(proven: Proven, repairs: Dict[str, List[Ask]], earlier: Record) -> str:
    plan, project = proven.plan, proven.plan.project
    packages = {}
    for name, choice in sorted(plan.choices.items()):
        # The author's release of a package that is present and fits is not looked up again.
        author = str(choice.author) if choice.author else earlier.get("packages", {}).get(name, {}).get("author")
        packages[name] = {"version": str(choice.release.version), "author": author}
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
        "failed": sorted(proven.lost.intersection(plan.left_out)),
        "unprovided": proven.unprovided(),
        "asked": _asked(project),
        "repairs": [
            {"cures": goal, "name": ask.name, "specifier": str(ask.specifier), "reason": ask.by, "day": ask.day}
            for goal, asks in repairs.items()
            for ask in asks
        ],
    }
    return masked(json.dumps(record, indent=1)) + "\n"


def _asked(project: Project) -> str:
    return _digest(masked(" ".join([project.day, *sorted(project.wishes.skipped), *sorted(map(str, project.asks))])))


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode("utf-8", "surrogateescape")).hexdigest()[:16]
