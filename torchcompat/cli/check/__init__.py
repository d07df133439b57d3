"""`torchcompat check`: what a torch release would break in a repository, found without running it or importing torch.

`files` and `parsing` give trees, and `binder` ties their names to what they mean. `inference` says what an expression
holds. `rules` takes the patterns from the patch records, `matching` finds them, and `guards` drops those allowed for.
`packages` follows the imports into this environment, and `entry` finds the script to start.
"""

import argparse
import os
import sys
import threading
from typing import Callable, List, Optional

from torchcompat.cli.output import show
from torchcompat.engine import settings
from torchcompat.source import era, files

from . import entry, target
from .packages import Packages
from .report import Report
from .rules import FIXED, VERDICTS, rules_for
from .scan import Scan

_STACK_BYTES, _DEPTH = 250 << 20, 20_000


def main(words: List[str]) -> int:
    parser = _parser()
    options = parser.parse_args(words)
    try:
        torch = _release(options.torch, "--torch")
        written_for = _release(options.written_for, "--written-for")
        gpu = options.device is None or not settings.checked_device(options.device, "--device")
        report = check(options.paths, target.choose(torch, gpu), written_for, options.exclude)
    except ValueError as error:
        parser.error(str(error))
    show(report.as_json() if options.json else report.as_text())
    failing = VERDICTS[VERDICTS.index(options.fail_on) :]
    unread = any(problem.line is None for problem in report.scan.problems)
    return int(unread or any(finding.verdict in failing for finding in report.certain))


def check(paths: List[str], against: target.Target, written_for: Optional[str], excluded: List[str]) -> Report:
    for path in paths:
        if not os.path.exists(path):
            raise ValueError("{} does not exist".format(path))
    problems: List[files.Problem] = []
    found = list(files.walk(paths, excluded, problems))
    # A script need not end in .py, if it is asked for by name.
    scripts = {path for path in map(os.path.normpath, paths) if "." not in os.path.basename(path)}
    code = [path for path in found if path.endswith(files.CODE) or path in scripts]
    if not code and not problems:
        raise ValueError("there is no Python file or notebook in {}".format(", ".join(paths)))
    origin = era.Era(written_for, None) if written_for else era.guess(paths, found)
    # Nothing older than 1.0 can be declared, and its meanings are the nearest.
    declared = origin and ("1.0" if origin.release.startswith("0.") else origin.release)
    scan = Scan(rules_for(against, declared), problems)
    _with_deep_stack(lambda: scan.run(code))
    _with_deep_stack(lambda: scan.add(Packages(scan, against, paths, found).findings()))
    return Report(scan, against, origin, paths, entry.words_to_start(scan, paths, found))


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
    add("--written-for", metavar="RELEASE", help="the release that the code was written for (default: a guess)")
    add("--device", help="cpu, for a machine without a GPU, where hard-coded CUDA is a fault")
    add("--exclude", action="append", default=[], metavar="GLOB", help="files or folders to leave out")
    add("--fail-on", choices=VERDICTS, default=FIXED, help="the mildest verdict that exits with 1 (default: fixed)")
    add("--json", action="store_true", help="print the result as JSON")
    return parser


def _release(given: Optional[str], option: str) -> Optional[str]:
    return None if given is None else settings.checked_release(given, option)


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
