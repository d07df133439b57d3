"""One run of the command, from the argument to the last line."""

import argparse
import sys
from pathlib import Path
from typing import Any, Dict, List

from torchcompat.cli.output import show

from . import report
from .apply import Installer
from .choice import Ask, Chooser
from .contents import Reader
from .environment import Journal
from .errors import InstallError
from .index import Index
from .plan import Plan, bound
from .project import Project
from .uv import Uv, say


def install(options: argparse.Namespace, scratch: Path, result: Dict[str, Any]) -> None:
    """It fills `result` as it goes, so that an error leaves the plan there."""
    uv = Uv(scratch)
    index, journal = Index(uv), Journal(uv)
    reader = Reader(uv, index)
    if "torch" not in journal.installed():
        raise InstallError("torch is not installed. Install the one for your machine first: we never choose it.")
    say("Reading " + options.source)
    project = Project(
        options.source, options.as_of, index, reader, Chooser(index, reader, {"torch": journal.installed()["torch"]})
    )
    key = "{} {}".format(project.key, project.day)
    repairs = [bound(*each) for each in journal.repairs.get(key, [])]

    def make(asks: List[Ask]) -> Plan:
        return Plan(project, asks, journal.installed(), uv, index, reader)

    say("Finding the releases of " + project.day)
    plan = make(repairs)
    result.update(report.describe(plan), status="planned")
    if not options.json:
        show(report.as_text(result) + "\n")
    if options.dry_run or not (options.yes or not plan.changes or _agrees(len(plan.changes))):
        return _write(options.output, plan)
    count = len(repairs)
    plan, found = Installer(uv, index, reader, journal, make).run(plan, repairs)
    journal.repairs[key] = [[str(ask.requirement), ask.by, ask.day] for ask in repairs]
    changed = sorted(journal.before)
    journal.close()
    planned = {each["name"]: each["version"] for each in result["packages"]}
    later = [each for each in report.describe(plan)["packages"] if planned.get(each["name"]) != each["version"]]
    result.update(
        status="installed" if changed else "unchanged",
        changed={name: str(plan.choices[name].release.version) for name in changed},
        repairs=[{"requirement": str(ask.requirement), "reason": ask.by} for ask in repairs[count:]],
        changes_results={each["name"]: each["changes_results"] for each in later if each["changes_results"]},
        unproven=report.unproven(found),
        command=project.command(),
    )
    _write(options.output, plan)
    if not options.json:
        show(report.ending(result, later))


def _agrees(count: int) -> bool:
    if not (sys.stdin and sys.stdin.isatty()):
        say("Nothing was changed. To install this, add --yes.")
        return False
    print("Install {} packages into {}? [y/N] ".format(count, sys.prefix), end="", file=sys.stderr, flush=True)
    return sys.stdin.readline().strip().lower() in ("y", "yes")


def _write(path: str, plan: Plan) -> None:
    if path:
        Path(path).write_text(report.as_pins(plan), encoding="utf-8")
