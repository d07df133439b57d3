"""One run of the command, from the argument to the last line."""

import argparse
import csv
import os
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path
from typing import Dict, List, Optional, Set, Tuple

from torchcompat.cli import check, saving
from torchcompat.cli.advice import typed
from torchcompat.engine import settings_file

from . import backups, commit, pip_settings, record, report, settings, wishes
from .compare import compare
from .environment import SITE, Environment, refuse_if_managed
from .errors import InstallError, UsageError
from .index import Index
from .messages import say, show
from .package import Package, relative_to
from .plan import Plan
from .project import PINS, Project, published_name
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
        file = settings.file_to_read(options.source, self._record)
        self._project = Project(options.source, wishes.read(options, file), index, uv)
        _check_output(options.output, [Path(options.source), *self._project.lists, *filter(None, [file])])
        self._to_save: Optional[Settings] = None
        #: The packages of theirs that the user has agreed to replace. None until they have been asked.
        self._may_replace: Optional[Set[str]] = None
        remembered = record.repairs_in(self._record, self._project)
        self._search = Search(self._project, remembered, index, Staging(uv, workspace), uv)

    def to_the_end(self, may_commit: bool) -> int:
        say("Finding the releases of " + self._project.day)
        plan = self._search.plan(self._environment, may_build=False)
        shown = report.describe(plan, self._settings())
        self._result.update(shown, status="planned")
        self._show(report.as_text(shown) + "\n")
        if may_commit and self._agrees_to(plan):
            return self._prove_and_commit(shown)
        if not self._options.dry_run:
            say("Nothing was changed." if may_commit else "Nothing was changed. To go on, add --yes.")
        self._write_pins(plan)
        return 0

    def _prove_and_commit(self, shown: report.Data) -> int:
        for _ in range(_MAX_PROOFS):
            proven = self._search.prove(self._environment)
            final = report.describe(proven.plan, self._settings())
            self._show(report.beyond(shown, final))
            if not self._agrees_to(proven.plan):
                raise InstallError("nothing was changed.")
            if self._commit(proven, self._settings()):
                self._result.update(final)
                return self._finish(proven, self._settings())
            say("Another install has changed this environment. Checking the plan again.")
            shown, self._environment = final, Environment()
        raise InstallError("another program keeps changing this environment. Nothing was changed.")

    def _settings(self) -> Settings:
        """A published package's code may be there to read only after its build."""
        if self._to_save is None and self._project.folder:
            self._to_save = settings.for_project(self._project, self._project.folder)
        return self._to_save or settings.NONE

    def _agrees_to(self, plan: Plan) -> bool:
        """After the first yes, only a package of the user's that is replaced after all takes another."""
        replaced = set(plan.changes).intersection(plan.environment.packages)
        if self._may_replace is not None:
            more = sorted(replaced - self._may_replace)
            question = "Also replace your {}?".format(", ".join(more)) if more else ""
        elif plan.changes:
            question = "Install {} packages into {}?".format(len(plan.changes), sys.prefix)
        else:
            question = "Write the settings?" if self._settings().files and self._settings().can_write else ""
        if self._options.yes or not question:
            return True
        self._may_replace = replaced.union(self._may_replace or ())
        print(question + " [y/N] ", end="", file=sys.stderr, flush=True)
        return sys.stdin.readline().strip().lower() in ("y", "yes")

    def _commit(self, proven: Proven, to_save: Settings) -> bool:
        """False if the environment is no longer the one that was proven."""
        plan, repairs = proven.plan, self._search.adjustments.repairs
        texts = {record.path_for(self._project.key): record.as_text(proven, repairs, self._record)}
        texts.update(to_save.files if self._project.published else {})
        changed = {name: str(each.release.version) for name, each in plan.changes.items()}
        with commit.locked():
            if self._environment.has_changed() or compare(Environment(), plan.arriving()) != plan.difference:
                return False
            added = {os.path.normpath(SITE / file): each.site / file for file, each in plan.difference.added.items()}
            for package in plan.arriving():
                _take_off_its_record(package, plan.difference.disowned.get(package.name, set()))
            for target, text in texts.items():
                if not (target.is_file() and target.read_bytes() == text.encode()):
                    added[str(target)] = Path(tempfile.mkdtemp(dir=self._workspace), target.name)
                    added[str(target)].write_bytes(text.encode())
            edited = backups.of_edited_files(plan.difference, self._workspace)
            shared = backups.of_possibly_shared_files(plan.difference, self._workspace)
            commit.commit(self._workspace, {**added, **edited.copies, **shared.copies}, plan.difference.removed)
            self._result.update(
                status="installed" if changed else "unchanged",
                changed=changed,
                edited=sorted(edited.copies),
                possibly_shared=str(shared.folder) if shared.copies else None,
            )
        return True

    def _finish(self, proven: Proven, to_save: Settings) -> int:
        result, repairs = self._result, self._search.adjustments.repairs
        count = len(result["changed"])
        self._show("Packages installed: {}.".format(count) if count else "Nothing had to change.")
        if result["edited"]:
            self._show(
                "\n  ".join(["Replaced packages had files that were edited. Copies are kept:", *result["edited"]])
            )
        if result["possibly_shared"]:
            owners = ", ".join(sorted(proven.plan.difference.possible_owners))
            text = "Replaced packages may have shared files with packages that list none ({}). Copies are kept:\n  {}"
            self._show(text.format(owners, result["possibly_shared"]))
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

    def _show(self, text: str) -> None:
        if text and not self._options.json:
            show(text)

    def _write_pins(self, plan: Plan) -> None:
        if self._options.output:
            Path(self._options.output).write_text(report.as_pins(plan), encoding="utf-8")


def _has_terminal() -> bool:
    return bool(sys.stdin and sys.stdin.isatty())


def _check_output(output: str, lists: List[Path]) -> None:
    for path in lists if output and os.path.exists(output) else ():
        if path.exists() and path.samefile(output):
            raise UsageError("--output would overwrite {}, which the plan is made from".format(path))
    if output and os.path.basename(os.path.realpath(output)) == settings_file.NAME:
        raise UsageError("--output cannot be {}, which holds the settings".format(settings_file.NAME))
    if output and os.path.isfile(output) and os.path.getsize(output) and not _holds_pins(output):
        raise UsageError("--output would overwrite {}, which holds no pins of ours. Name a new file.".format(output))


def _holds_pins(path: str) -> bool:
    with open(path, encoding="utf-8-sig", errors="replace") as file:
        return file.read(len(PINS)) == PINS


def _take_off_its_record(package: Package, files: Set[str]) -> None:
    """Uninstalling it must not take away what another package put there."""
    if files:
        path = next(package.site.glob("*.dist-info/RECORD"))
        rows = [row for row in csv.reader(path.read_text(encoding="utf-8").splitlines()) if row]
        path.unlink()  # It may be a link to uv's cache.
        with open(path, "w", encoding="utf-8", newline="") as file:
            csv.writer(file).writerows(row for row in rows if relative_to(package.site, row[0]) not in files)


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
