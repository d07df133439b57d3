"""`torchcompat check`: what a torch release would break in a repository, found without running it or importing torch.

`files` and `parsing` give trees, and `binder` ties their names to what they mean. `inference` says what an expression
holds. `rules` takes the patterns from the patch records, `matching` finds them, and `guards` drops those allowed for.
`packages` follows the imports into this environment, and `entry` finds the script to start. `authors` dates the code,
`silent` finds what has changed its meaning since, and `given` counts the settings that the repository has already.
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
from .given import Given, with_values
from .packages import Packages
from .report import Report
from .rules import FIXED, NO_GPU, VERDICTS, Rule, rules_about_the_author, rules_for
from .scan import Scan

_STACK_BYTES, _DEPTH = 250 << 20, 20_000


class NoCode(ValueError):
    """There is nothing to check."""


class _Repository(NamedTuple):
    paths: List[str]
    #: Every file under them.
    found: List[str]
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
    failing = VERDICTS[VERDICTS.index(options.fail_on) :]
    unread = any(problem.line is None for problem in report.scan.problems)
    return int(unread or any(finding.verdict in failing for finding in report.certain))


def check(
    paths: List[str], against: target.Target, written_for: Optional[str], excluded: List[str], save: bool = False
) -> Report:
    flagged = settings.split_names(written_for or "")
    flagged_releases = with_values([], flagged, "--written-for")
    repository = _read(paths, excluded, rules_for(against))
    scan = repository.scan
    _with_deep_stack(lambda: scan.add(Packages(scan, against, paths, repository.found).findings()))
    folder = paths[0] if os.path.isdir(paths[0]) else layout.repository_of(paths[0])
    saved = _save(folder, _completed(flagged_releases, repository), flagged) if save else None

    start = entry.find(scan, paths, repository.found)
    file = settings_file.nearest(os.path.dirname(os.path.abspath(start.script)) if start else folder)
    calls = [call for call in scan.calls_to_us if start is None or start.reaches(call.file, call.line)]
    given = Given(file, calls)
    releases = _completed(with_values(given.written_for, flagged, "--written-for"), repository)
    scan.add(silent.findings(scan.matches, against, releases, given.written_for))
    if against.gpu and given.has("device"):  # Hard-coded CUDA is no fault here, and is taken care of elsewhere.
        scan.findings = [each for each in scan.findings if each.options != NO_GPU]
    scan.findings = [given.applied_to(each) for each in scan.findings]
    return Report(scan, against, releases, paths, folder, start, saved)


def authors_releases(folder: str, day: Optional[str] = None, requirements: Sequence[str] = ()) -> List[AuthorsRelease]:
    """Without a `day`, git is asked. `requirements` are those of a published package, which has no list."""
    try:
        repository = _read([folder], [], [])
    except NoCode:
        repository = _Repository([folder], list(files.walk([folder], [], [])), Scan([], []))
    return authors.guess(repository.scan, [folder], repository.found, day or authors.authors_day(folder), requirements)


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
    found = list(files.walk(paths, excluded, problems))
    # A script need not end in .py, if it is asked for by name.
    scripts = {path for path in map(os.path.normpath, paths) if "." not in os.path.basename(path)}
    code = [path for path in found if path.endswith(files.CODE) or path in scripts]
    if not code and not problems:
        raise NoCode("there is no Python file or notebook in {}".format(", ".join(paths)))
    scan = Scan(rules, problems, rules_about_the_author())
    _with_deep_stack(lambda: scan.run(code))
    return _Repository(paths, found, scan)


def _completed(declared: List[AuthorsRelease], repository: _Repository) -> List[AuthorsRelease]:
    """A declared torch stands for the other libraries too. Without one, the rest is guessed."""
    libraries = {each.library for each in declared}
    if "torch" in libraries:
        return declared
    day = authors.authors_day(repository.paths[0])
    guessed = authors.guess(repository.scan, repository.paths, repository.found, day)
    return [each for each in guessed if each.library not in libraries] + declared


def _save(folder: str, releases: List[AuthorsRelease], flagged: List[str]) -> str:
    """Gives a line that says what it did. A new file would hide the one that the repository has higher up."""
    path = settings_file.nearest(folder)
    if path is None or not path.startswith(os.path.join(os.path.realpath(layout.repository_of(folder)), "")):
        path = os.path.join(folder, settings_file.NAME)
    values = {"written-for": [each.value for each in releases]}
    try:
        saving.save(path, values, flagged)
    except OSError as error:
        instead = " Pass this to `run` instead: " + typed(*saving.as_flags(values)) if releases else ""
        return "{} cannot be written: {}.{}".format(as_argument(path), error.strerror, instead)
    kept = settings_file.read(path).get("written-for")
    if not kept:
        return "Saved {}, with no release: none is known. If you know, pass --written-for.".format(as_argument(path))
    return "Saved in {}: written-for = {}".format(as_argument(path), ", ".join(kept))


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
    """Generated code has chains of thousands of `+` or `elif`, and before 3.11 they can crash Python's parser."""
    errors: List[BaseException] = []

    def run() -> None:
        try:
            job()
        except BaseException as error:
            errors.append(error)

    worker = threading.Thread(target=run, daemon=True)
    depth, size = sys.getrecursionlimit(), threading.stack_size(_STACK_BYTES)
    try:
        sys.setrecursionlimit(_DEPTH)
        worker.start()
        worker.join()
    except RuntimeError:  # No room for that stack, as under `ulimit -v`.
        sys.setrecursionlimit(depth)
        job()
    finally:
        threading.stack_size(size)
        sys.setrecursionlimit(depth)
    if errors:
        raise errors[0]
