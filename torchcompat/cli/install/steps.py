"""One run of the command, from the argument to the last line."""

import argparse
import csv
import os
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path
from typing import Dict, List, Set, Tuple

from torchcompat.cli import check, saving
from torchcompat.cli.advice import typed

from . import commit, pip_settings, record, report, settings, wishes
from .compare import Difference, compare
from .environment import SITE, Environment, refuse_if_managed
from .errors import InstallError, UsageError
from .index import Index
from .messages import say, show
from .package import Package, relative_to
from .plan import Plan
from .project import Project, published_name
from .search import Proven, Search
from .settings import Settings
from .staging import Staging
from .uv import Uv

#: How often the proof is repeated because some other installer has changed the environment meanwhile.
_MAX_PROOFS = 4


def install(options: argparse.Namespace, result: report.Data) -> int:
    """It fills `result` as it goes, so that an error leaves the plan there."""
    pip = pip_settings.read()
    may_commit = not options.dry_run and (options.yes or _has_terminal())
    if not options.dry_run:
        refuse_if_managed(pip)
    with ExitStack() as stack:
        uv = Uv(Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="torchcompat-"))).resolve(), pip)
        workspace = stack.enter_context(commit.workspace()).resolve() if may_commit else uv.scratch
        return _Run(options, result, uv, workspace).to_the_end(may_commit)


class _Run:
    def __init__(self, options: argparse.Namespace, result: report.Data, uv: Uv, workspace: Path):
        self._options, self._result, self._workspace = options, result, workspace
        self._environment, index = Environment(), Index(uv)
        say("Reading " + options.source)
        self._record = record.read(published_name(options.source) or os.path.realpath(options.source))
        chosen = wishes.read(options, settings.file_to_read(options.source, self._record))
        self._project = Project(options.source, chosen, index, uv)
        _check_output(options.output, [Path(options.source), *self._project.lists])
        remembered = record.repairs_in(self._record, self._project)
        self._search = Search(self._project, remembered, index, Staging(uv, workspace), uv)

    def to_the_end(self, may_commit: bool) -> int:
        say("Finding the releases of " + self._project.day)
        plan = self._search.plan(self._environment, may_build=False)
        to_save, had_code = settings.for_project(self._project), self._project.folder is not None
        shown = report.describe(plan, to_save)
        self._result.update(shown, status="planned")
        self._show(report.as_text(shown) + "\n")
        has_work = bool(plan.changes or (to_save.files and to_save.can_write))
        question = "Install {} packages into {}?".format(len(plan.changes), sys.prefix) if plan.changes else "Go on?"
        if not may_commit or (has_work and not self._agrees(question)):
            if not self._options.dry_run:
                say("Nothing was changed." + " To install this, add --yes." * (has_work and not may_commit))
            self._write_pins(plan)
            return 0

        agreed = _replaced(plan)
        for _ in range(_MAX_PROOFS):
            proven = self._search.prove(self._environment)
            to_save = to_save if had_code else settings.for_project(self._project)
            final = report.describe(proven.plan, to_save)
            self._show(report.beyond(shown, final)[:-1])
            more = sorted(_replaced(proven.plan) - agreed)
            if more and not self._agrees("Also replace your {}?".format(", ".join(more))):
                raise InstallError("nothing was changed.")
            shown, agreed = final, agreed.union(more)
            if self._commit(proven, to_save):
                self._result.update(final)
                return self._finish(proven, to_save)
            say("Another install has changed this environment. Checking the plan again.")
            self._environment = Environment()
        raise InstallError("another program keeps changing this environment. Nothing was changed.")

    def _commit(self, proven: Proven, to_save: Settings) -> bool:
        """False if the environment is no longer the one that was proven."""
        plan = proven.plan
        texts = {
            record.path_for(self._project.key): record.as_text(proven, self._search.adjustments.repairs, self._record)
        }
        texts.update(to_save.files if self._project.published else {})
        with commit.locked():
            if self._environment.has_changed():
                return False
            difference = compare(Environment(), plan.arriving())
            if difference != plan.difference:
                return False
            added = {
                Path(os.path.normpath(SITE / file)): package.site / file for file, package in difference.added.items()
            }
            for package in plan.arriving():
                _list_only_its_own_files(package, difference)
            for target, text in texts.items():
                if not (target.is_file() and target.read_bytes() == text.encode()):
                    added[target] = Path(tempfile.mkdtemp(dir=self._workspace), target.name)
                    added[target].write_bytes(text.encode())
            changed = {name: str(each.release.version) for name, each in plan.changes.items()}
            commit.commit(self._workspace, added, difference.removed)
            self._result.update(status="installed" if changed else "unchanged", changed=changed)
        return True

    def _finish(self, proven: Proven, to_save: Settings) -> int:
        result, repairs = self._result, self._search.adjustments.repairs
        count = len(result["changed"])
        self._show("Packages installed: {}.".format(count) if count else "Nothing had to change.")
        flags = self._save(to_save)
        self._write_pins(proven.plan)
        obstacles = report.obstacles(proven)
        asks = {str(ask): ask.by for asks in repairs.values() for ask in asks}
        result.update(
            repairs=[{"requirement": line, "reason": reason} for line, reason in asks.items()],
            changes_results={
                each["name"]: each["changes_results"] for each in result["packages"] if each["changes_results"]
            },
            unproven=report.unproven(proven),
            command=None if obstacles else typed(*self._command(proven, to_save, flags)),
        )
        self._show("\n".join(result["unproven"]))
        if obstacles:
            result.update(status="incomplete", error="\n".join(obstacles))
            say("torchcompat install: " + result["error"])
            return 1
        self._show("Run it with:\n    " + result["command"])
        return 0

    def _save(self, to_save: Settings) -> List[str]:
        """The flags that must stand in for a repository's file that could not be written."""
        if not to_save.can_write:
            return saving.as_flags(to_save.values)
        try:
            for path in to_save.files if not self._project.published else ():
                saving.save(path, to_save.values)
        except (OSError, ValueError) as error:
            say("The settings could not be saved ({}), so the command has them as flags.".format(error))
            return saving.as_flags(to_save.values)
        return []

    def _command(self, proven: Proven, to_save: Settings, flags: List[str]) -> List[str]:
        """The one that `check` prints, for what is now installed."""
        project = self._project
        words = check.command_for(str(project.folder), proven.has_gpu) if project.folder else []
        options, program = _split(words[2:])
        if project.package:
            # The rest of what `check` says is about the copy of its code that we read.
            options = {flag: values for flag, values in options.items() if flag in ("--device", "--enable")}
            flags = saving.as_flags(to_save.values)
            program = _way_to_start(project.package, project.own_modules)
        options.update(_split(flags)[0])
        pairs = [word for flag, values in options.items() for value in values for word in (flag, value)]
        return ["torchcompat", "run", *pairs, *(program or ["SCRIPT.py"])]

    def _agrees(self, question: str) -> bool:
        if self._options.yes:
            return True
        print(question + " [y/N] ", end="", file=sys.stderr, flush=True)
        return sys.stdin.readline().strip().lower() in ("y", "yes")

    def _show(self, text: str) -> None:
        if text and not self._options.json:
            show(text)

    def _write_pins(self, plan: Plan) -> None:
        if self._options.output:
            Path(self._options.output).write_text(report.as_pins(plan), encoding="utf-8")


def _has_terminal() -> bool:
    return bool(sys.stdin and sys.stdin.isatty())


def _replaced(plan: Plan) -> Set[str]:
    return set(plan.changes).intersection(plan.environment.packages)


def _check_output(output: str, lists: List[Path]) -> None:
    for path in lists if output and os.path.exists(output) else ():
        if path.exists() and path.samefile(output):
            raise UsageError("--output would overwrite {}, which the plan is made from".format(path))


def _list_only_its_own_files(package: Package, difference: Difference) -> None:
    """Uninstalling it must not take away a file that it shares with a package that was here first."""
    shared = {file for file in package.files if difference.added.get(file) is not package}
    if shared:
        path = next(package.site.glob("*.dist-info/RECORD"))
        rows = [row for row in csv.reader(path.read_text(encoding="utf-8").splitlines()) if row]
        path.unlink()  # It may be a link to uv's cache.
        with open(path, "w", encoding="utf-8", newline="") as file:
            csv.writer(file).writerows(row for row in rows if relative_to(package.site, row[0]) not in shared)


def _split(words: List[str]) -> Tuple[Dict[str, List[str]], List[str]]:
    """The options of `run`, which here each have a value, and the program."""
    options: Dict[str, List[str]] = {}
    while words and words[0].startswith("--"):
        options.setdefault(words[0], []).append(words[1])
        words = words[2:]
    return options, words


def _way_to_start(package: Package, modules: List[str]) -> List[str]:
    """Its command, or else its import. The user's own script goes in that place."""
    commands = sorted(package.commands, key=len)
    if commands:
        return [commands[0], "--help"]
    return ["-c", "import " + ", ".join(modules)] if modules else []
