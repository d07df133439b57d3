"""`torchcompat check`: what a torch release would break in a repository, found without running it or importing torch.

The steps of a check, by their modules:

    target             chooses the releases that the code is to run on
    rules, unfixed     give the patterns of what fails there
    scan               reads the files with `torchcompat.source`, and lists each match as a finding
    packages           follows the imports into this environment
    entry              chooses the script to start
    existing_settings  reads the settings that the repository has already
    authors            guesses the releases that the author had
    silent             finds the calls whose meaning has changed since those
    report             prints the result
"""

import argparse
import os
import sys
import threading
from typing import Callable, List, NamedTuple, Optional, Sequence

from torchcompat.cli import saving
from torchcompat.cli.advice import as_argument, typed
from torchcompat.cli.output import show
from torchcompat.engine import settings, settings_file
from torchcompat.source import files, layout

from . import authors, entry, silent, target
from .authors import AuthorsRelease
from .existing_settings import ExistingSettings, with_declared_releases
from .packages import Packages
from .report import Report
from .rules import FIXED, NO_GPU, VERDICTS, Rule, rules_about_the_author, rules_for
from .scan import Scan

_STACK_BYTES = 250 << 20
_RECURSION_LIMIT = 20_000


class NoCode(ValueError):
    """There is nothing to check."""


class _Repository(NamedTuple):
    paths: List[str]
    #: Every file under those paths, whether or not it holds code.
    all_files: List[str]
    scan: Scan


def main(words: List[str]) -> int:
    parser = _parser()
    options = parser.parse_args(words)
    try:
        torch = None if options.torch is None else settings.checked_release(options.torch, "--torch")
        gpu = options.device is None or settings.checked_device(options.device, "--device") == settings.NOTHING
        report = check(options.paths, target.choose(torch, gpu), options.written_for, options.exclude, options.save)
    except ValueError as error:
        parser.error(str(error))
    show(report.as_json() if options.json else report.as_text(options.all))
    failing_verdicts = VERDICTS[VERDICTS.index(options.fail_on) :]
    has_a_fault = any(finding.verdict in failing_verdicts for finding in report.certain)
    has_an_unread_file = any(problem.line is None for problem in report.scan.problems)
    return 1 if has_a_fault or has_an_unread_file else 0


def check(
    paths: List[str], against: target.Target, written_for: Optional[str], excluded: List[str], save: bool = False
) -> Report:
    flag_values = settings.split_names(written_for or "")
    flag_releases = with_declared_releases([], flag_values, "--written-for")  # A bad value fails before the scan.

    repository = _read(paths, excluded, rules_for(against))
    scan = repository.scan
    _with_deep_stack(lambda: scan.add(Packages(scan, against, paths, repository.all_files).findings()))

    folder = paths[0] if os.path.isdir(paths[0]) else layout.repository_of(paths[0])
    saved = None
    if save:  # This comes first, so that the report counts what has just been saved.
        saved = _save(folder, _with_guessed_releases(flag_releases, repository), flag_values)

    start = entry.find(scan, paths, repository.all_files)
    existing = _existing_settings(scan, start, folder)
    declared = with_declared_releases(existing.written_for, flag_values, "--written-for")
    releases = _with_guessed_releases(declared, repository)
    scan.add(silent.findings(scan.matches, against, releases, existing.written_for))

    if against.gpu and existing.has("device"):
        # Hard-coded CUDA works on this target, and the repository has already provided for machines without a GPU.
        scan.findings = [finding for finding in scan.findings if finding.options != NO_GPU]
    scan.findings = [existing.applied_to(finding) for finding in scan.findings]
    return Report(scan, against, releases, paths, folder, start, saved)


def _existing_settings(scan: Scan, start: Optional[entry.Entry], folder: str) -> ExistingSettings:
    """Those that the entry script would run with. For a library, every call to us counts."""
    if start is None:
        return ExistingSettings(settings_file.nearest(folder), scan.calls_to_us)
    file = settings_file.nearest(os.path.dirname(os.path.abspath(start.script)))
    return ExistingSettings(file, [call for call in scan.calls_to_us if start.reaches(call.file, call.line)])


def authors_releases(folder: str, day: Optional[str] = None, requirements: Sequence[str] = ()) -> List[AuthorsRelease]:
    """The releases that the author of the code in this folder probably had.

    `day` is when it was written, which git tells if it is None. `requirements` are those of a published package,
    which has no requirements file.
    """
    try:
        repository = _read([folder], [], [])
    except NoCode:
        repository = _Repository([folder], list(files.walk([folder], [], [])), Scan([], []))
    day = day or authors.authors_day(folder)
    return authors.guess(repository.scan, [folder], repository.all_files, day, requirements)


def command_for(folder: str, gpu: bool) -> List[str]:
    """The words of the command that `check` prints here. Empty if the folder has no script to start."""
    try:
        report = check([folder], target.choose(None, gpu), None, [])
    except NoCode:
        return []
    return report.words if report.entry else []


def _read(paths: List[str], excluded: List[str], rules: List[Rule]) -> _Repository:
    for path in paths:
        if not os.path.exists(path):
            raise ValueError("{} does not exist".format(path))
    problems: List[files.Problem] = []
    all_files = list(files.walk(paths, excluded, problems))
    # A script need not end in .py, if it is asked for by name.
    scripts = {path for path in map(os.path.normpath, paths) if "." not in os.path.basename(path)}
    code = [path for path in all_files if path.endswith(files.CODE) or path in scripts]
    if not code and not problems:
        raise NoCode("there is no Python file or notebook in {}".format(", ".join(paths)))
    scan = Scan(rules, problems, rules_about_the_author())
    _with_deep_stack(lambda: scan.run(code))
    return _Repository(paths, all_files, scan)


def _with_guessed_releases(declared: List[AuthorsRelease], repository: _Repository) -> List[AuthorsRelease]:
    """Add a guess for each library that is not declared. A declared torch implies the others, which then need none."""
    libraries = {each.library for each in declared}
    if "torch" in libraries:
        return declared
    day = authors.authors_day(repository.paths[0])
    guessed = authors.guess(repository.scan, repository.paths, repository.all_files, day)
    return [each for each in guessed if each.library not in libraries] + declared


def _save(folder: str, releases: List[AuthorsRelease], flag_values: List[str]) -> str:
    """Write the releases to torchcompat.ini, and return a line that tells the user how that went."""
    path = _file_to_save_in(folder)
    values = {"written-for": [release.value for release in releases]}
    try:
        saving.save(path, values, flag_values)
    except OSError as error:
        instead = " Pass this to `run` instead: " + typed(*saving.as_flags(values)) if releases else ""
        return "{} cannot be written: {}.{}".format(as_argument(path), error.strerror, instead)
    kept = settings_file.read(path).get("written-for")
    if not kept:
        return "Saved {}, with no release: none is known. If you know, pass --written-for.".format(as_argument(path))
    return "Saved in {}: written-for = {}".format(as_argument(path), ", ".join(kept))


def _file_to_save_in(folder: str) -> str:
    """If the repository has a file higher up, that one, since a new file in this folder would hide it."""
    existing = settings_file.nearest(folder)
    repository = os.path.join(os.path.realpath(layout.repository_of(folder)), "")
    if existing is not None and existing.startswith(repository):
        return existing
    return os.path.join(folder, settings_file.NAME)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="torchcompat check",
        description="Read code without running it, and list what a torch release would break or change.",
        epilog="It exits with 0, with 1 for a sure finding or a file that it could not read, or with 2 for bad usage.",
        allow_abbrev=False,
    )
    add = parser.add_argument
    add("paths", nargs="+", metavar="PATH", help="a folder, a Python file or a notebook")
    add("--torch", metavar="RELEASE", help="the release to run on (default: the installed, else %s)" % target.NEWEST)
    add("--written-for", metavar="RELEASES", help="the author's, as 1.8,librosa=0.8.1 (default: a guess)")
    add("--device", help="cpu, for a machine without a GPU, where hard-coded CUDA is a fault")
    add("--exclude", action="append", default=[], metavar="GLOB", help="files or folders to leave out")
    add("--fail-on", choices=VERDICTS, default=FIXED, help="the mildest verdict that exits with 1 (default: fixed)")
    add("--save", action="store_true", help="keep the author's releases in torchcompat.ini, for every later run")
    add("--all", action="store_true", help="list in full what the entry script does not reach")
    add("--json", action="store_true", help="print the result as JSON")
    return parser


def _with_deep_stack(job: Callable[[], None]) -> None:
    """Run the job in a thread with a large stack, and wait for it.

    Generated code has chains of thousands of `+` or `elif`. Before Python 3.11 they can overflow the usual stack.
    """
    errors: List[BaseException] = []

    def run() -> None:
        try:
            job()
        except BaseException as error:
            errors.append(error)

    worker = threading.Thread(target=run, daemon=True)
    usual_limit = sys.getrecursionlimit()
    usual_stack_size = threading.stack_size(_STACK_BYTES)
    try:
        sys.setrecursionlimit(_RECURSION_LIMIT)
        worker.start()
        worker.join()
    except RuntimeError:  # There is no room for such a stack, as under `ulimit -v`.
        sys.setrecursionlimit(usual_limit)
        job()
    finally:
        threading.stack_size(usual_stack_size)
        sys.setrecursionlimit(usual_limit)
    if errors:
        raise errors[0]
