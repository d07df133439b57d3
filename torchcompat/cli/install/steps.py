"""One run of the command, from the argument to the last line."""

import argparse
import os
import shutil
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from typing import Any, Dict, List, NamedTuple, Optional, Set

from torchcompat.cli import check, saving
from torchcompat.cli.advice import typed

from . import backups, commit, metadata, pins_file, pip_settings, record, report, settings, user_options
from .commit.renames import stamp_of
from .compare import compare
from .environment import SITE, Environment, refuse_if_managed
from .errors import InstallError
from .index import Index
from .messages import say, show
from .package import Package
from .plan import Plan
from .project import Project, published_name
from .search import Proven, Search
from .settings import Settings
from .staging import Staging
from .summary import Summary, summarize
from .uv import Uv

#: How often the proof is repeated because some other installer has changed the environment meanwhile.
_MAX_PROOFS = 4


def install(options: argparse.Namespace, result: Dict[str, Any]) -> int:
    """It fills `result`, which `--json` prints, as it goes, so that an error leaves the plan there."""
    pip = pip_settings.read()
    may_commit = not options.dry_run and (options.yes or _has_terminal())
    if not options.dry_run:
        refuse_if_managed(pip)
    with ExitStack() as stack:
        # It is hidden, so that we do not read it as code where TMPDIR lies in the repository.
        scratch = stack.enter_context(tempfile.TemporaryDirectory(prefix=".torchcompat-"))
        stack.callback(_delete_subfolders, Path(scratch))
        uv = Uv(Path(scratch).resolve(), pip)
        workspace = stack.enter_context(commit.workspace()).resolve() if may_commit else uv.scratch
        return _Install(options, result, uv, workspace).run(may_commit)


class _Committed(NamedTuple):
    #: The version of each package that arrived.
    changed: Dict[str, str]
    edited: backups.Backup
    without_hash: backups.Backup
    possibly_shared: backups.Backup


class _RunCommand(NamedTuple):
    """The words after `torchcompat run`."""

    #: Here each flag has a value, and some are given several times.
    options: Dict[str, List[str]]
    program: List[str]


class _Install:
    def __init__(self, options: argparse.Namespace, result: Dict[str, Any], uv: Uv, workspace: Path):
        self._options, self._result, self._workspace = options, result, workspace
        self._environment, index = Environment(), Index(uv)
        say("Reading " + options.source)
        self._record = record.read(published_name(options.source) or os.path.realpath(options.source))
        file = settings.file_to_read(options.source, self._record)
        self._project = Project(options.source, user_options.read(options, file), index, uv)
        if options.output:
            inputs = [Path(options.source), *self._project.lists]
            pins_file.check(options.output, [*inputs, file] if file else inputs)
        self._to_save: Optional[Settings] = None
        #: The packages of theirs that the user has agreed to replace. None until they have been asked.
        self._may_replace: Optional[Set[str]] = None
        remembered = record.repairs_in(self._record, self._project)
        self._search = Search(self._project, remembered, index, Staging(uv, workspace), uv)

    def run(self, may_commit: bool) -> int:
        say("Finding the releases of " + self._project.day)
        plan = self._search.make_plan(self._environment, may_build=False)
        shown = summarize(plan, self._settings())
        self._result.update(shown.as_json(), status="planned")
        self._show(report.as_text(shown) + "\n")
        if may_commit and self._user_agrees_to(plan):
            return self._prove_and_commit(shown)
        if not self._options.dry_run:
            say("Nothing was changed." if may_commit else "Nothing was changed. To go on, add --yes.")
        self._write_pins(plan)
        return 0

    def _prove_and_commit(self, shown: Summary) -> int:
        for _ in range(_MAX_PROOFS):
            proven = self._search.prove(self._environment)
            final = summarize(proven.plan, self._settings())
            self._show(report.changes_since(shown, final))
            if not self._user_agrees_to(proven.plan):
                raise InstallError("nothing was changed.")
            committed = self._commit(proven)
            if committed:
                self._result.update(final.as_json())
                flags = self._save_settings()  # Before any output, which fails if the terminal has gone.
                self._show_committed(committed, proven.plan)
                return self._finish(proven, final, flags)
            say("Another install has changed this environment. Checking the plan again.")
            shown, self._environment = final, Environment()
        raise InstallError("another program keeps changing this environment. Nothing was changed.")

    def _settings(self) -> Settings:
        """A published package's code may be there to read only after its build."""
        if self._to_save is None and self._project.folder:
            self._to_save = settings.for_project(self._project, self._project.folder)
        return self._to_save or settings.NONE

    def _user_agrees_to(self, plan: Plan) -> bool:
        replaced = set(plan.changes).intersection(plan.environment.packages)
        question = self._question(plan, replaced)
        if self._options.yes or not question:
            return True
        self._may_replace = replaced.union(self._may_replace or ())
        print(question + " [y/N] ", end="", file=sys.stderr, flush=True)
        return sys.stdin.readline().strip().lower() in ("y", "yes")

    def _question(self, plan: Plan, replaced: Set[str]) -> Optional[str]:
        """After the first yes, only a package of the user's that is replaced after all takes another."""
        if self._may_replace is not None:
            more = sorted(replaced - self._may_replace)
            return "Also replace your {}?".format(", ".join(more)) if more else None
        if plan.changes:
            return "Install {} packages into {}?".format(len(plan.changes), sys.prefix)
        if self._settings().files and self._settings().can_write:
            return "Write the settings?"
        return None

    def _commit(self, proven: Proven) -> Optional[_Committed]:
        """None if the environment is no longer the one that was proven."""
        plan, difference = proven.plan, proven.plan.difference
        our_files = {
            record.path_for(self._project.key): record.as_text(proven, self._search.adjustments.repairs, self._record)
        }
        changed = {name: str(each.release.version) for name, each in plan.changes.items()}
        with commit.locked():
            if self._environment.has_changed() or compare(Environment(), plan.arriving()) != difference:
                return None
            removed = {path: stamp_of(path) for path in difference.removed}
            our_stamps = {path: stamp_of(path) for path in [*our_files, *self._settings().files]}
            if self._project.published:
                our_files.update(settings.texts_to_commit(self._settings()))
            edited = backups.of_edited_files(difference, self._workspace)
            without_hash = backups.of_files_without_hash(difference, self._workspace)
            possibly_shared = backups.of_possibly_shared_files(difference, self._workspace)
            added = {os.path.normpath(SITE / file): package.site / file for file, package in difference.added.items()}
            for package in plan.arriving():
                added.update(metadata.finish(package, difference.omitted.get(package.name, set())))
            for target, staged in self._stage_texts(our_files).items():
                added[target], removed[Path(target)] = staged, our_stamps[Path(target)]
            copies = {**edited.copies, **without_hash.copies}
            commit.ignore_requests_to_stop()  # The run has yet to save the settings, and to name the copies.
            commit.commit(self._workspace, {**added, **copies, **possibly_shared.copies}, removed, copies)
            self._result.update(
                status="installed" if changed else "unchanged",
                changed=changed,
                edited=sorted(edited.copies),
                without_hash=str(without_hash.folder) if without_hash.copies else None,
                possibly_shared=str(possibly_shared.folder) if possibly_shared.copies else None,
            )
        return _Committed(changed, edited, without_hash, possibly_shared)

    def _stage_texts(self, texts: Dict[Path, str]) -> Dict[str, Path]:
        """A staged file for each target that does not have its text already."""
        staged = {}
        for target, text in texts.items():
            if not target.is_file() or target.read_bytes() != text.encode():
                file = Path(tempfile.mkdtemp(dir=self._workspace), target.name)
                file.write_bytes(text.encode())
                staged[str(target)] = file
        return staged

    def _show_committed(self, committed: _Committed, plan: Plan) -> None:
        count = len(committed.changed)
        self._show("Packages installed: {}.".format(count) if count else "Nothing had to change.")
        if committed.edited.copies:
            heading = "Replaced packages had files that were edited. Copies are kept:"
            self._show("\n  ".join([heading, *sorted(committed.edited.copies)]))
        if committed.without_hash.copies:
            text = "Replaced packages had files with no hash that would show an edit. Copies are kept:\n  {}"
            self._show(text.format(committed.without_hash.folder))
        if committed.possibly_shared.copies:
            owners = ", ".join(sorted(plan.difference.possible_owners))
            text = "Replaced packages may have shared files with packages that list none ({}). Copies are kept:\n  {}"
            self._show(text.format(owners, committed.possibly_shared.folder))

    def _finish(self, proven: Proven, summary: Summary, flags: List[str]) -> int:
        """Write the pins, and end with the command or with what still stands in its way."""
        self._write_pins(proven.plan)
        obstacles = report.obstacles(proven)
        unproven = report.unproven(proven)
        command = None if obstacles else typed(*self._command(proven, flags))
        repairs = {}
        for repair in self._search.adjustments.repairs.values():
            repairs.update({str(each): each.origin for each in repair})
        self._result.update(
            repairs=[{"requirement": line, "reason": reason} for line, reason in repairs.items()],
            changes_results={each.name: each.changes_results for each in summary.packages if each.changes_results},
            unproven=unproven,
            command=command,
        )
        self._show("\n".join(unproven))
        if obstacles:
            error = "\n".join(obstacles)
            self._result.update(status="incomplete", error=error)
            say("torchcompat install: " + error)
            return 1
        self._show("Run it with:\n    {}".format(command))
        return 0

    def _save_settings(self) -> List[str]:
        """The flags that must stand in for a repository's file that could not be written."""
        to_save = self._settings()
        if not to_save.can_write:
            return saving.as_flags(to_save.values)
        try:
            for path in to_save.files:
                if not self._project.published or path.is_symlink():  # Else the commit has written it.
                    saving.save(path, to_save.values)
        except (OSError, ValueError) as error:
            say("The settings could not be saved ({}), so the command has them as flags.".format(error))
            return saving.as_flags(to_save.values)
        return []

    def _command(self, proven: Proven, flags: List[str]) -> List[str]:
        """The one that `check` prints, for what is now installed."""
        project = self._project
        from_check = check.command_for(str(project.folder), proven.has_gpu) if project.folder else []
        options, program = _parse_run_command(from_check[2:])
        if project.package:
            # The rest of what `check` says is about the copy of its code that we read.
            options = {flag: values for flag, values in options.items() if flag in ("--device", "--enable")}
            flags = saving.as_flags(self._settings().values)
            program = _way_to_start(project.package, project.own_modules)
        options.update(_parse_run_command(flags).options)
        words = ["torchcompat", "run"]
        for flag, values in options.items():
            for value in values:
                words += [flag, value]
        return words + (program or ["SCRIPT.py"])

    def _show(self, text: str) -> None:
        if text and not self._options.json:
            show(text)

    def _write_pins(self, plan: Plan) -> None:
        if self._options.output:
            pins_file.write(self._options.output, report.as_pins(plan))


def _delete_subfolders(folder: Path) -> None:
    """Side by side: on a disk that waits for each deletion, the unpacked wheels would take as long as the plan."""
    with ThreadPoolExecutor(16) as pool:
        for each in folder.iterdir():
            pool.submit(shutil.rmtree, each, ignore_errors=True)


def _has_terminal() -> bool:
    return bool(sys.stdin and sys.stdin.isatty())


def _parse_run_command(words: List[str]) -> _RunCommand:
    options: Dict[str, List[str]] = {}
    while words and words[0].startswith("--"):
        options.setdefault(words[0], []).append(words[1])
        words = words[2:]
    return _RunCommand(options, program=words)


def _way_to_start(package: Package, modules: List[str]) -> List[str]:
    """Its command, or else its import. The user's own script goes in that place."""
    commands = sorted(package.commands, key=len)
    if commands:
        return [commands[0], "--help"]
    return ["-c", "import " + ", ".join(modules)] if modules else []
