"""Importing what the repository uses, under our patches, and what to change where that fails."""

import json
import os
import re
import subprocess
import sys
from contextlib import suppress
from pathlib import Path
from typing import Dict, Iterator, List, NamedTuple, Optional, Sequence

from packaging.requirements import Requirement

from torchcompat.source.distributions import distribution_of

from . import known
from .choice import EXACT, Ask
from .environment import distributions, files_of
from .index import Index
from .plan import Plan, bound
from .project import name_of
from .uv import Uv

_SECONDS = 900
SYSTEM_LIBRARY = re.compile(r"cannot open shared object|library not found|Library not loaded|DLL load failed")


class Failure(NamedTuple):
    path: str
    error: str
    #: The packages in the traceback, the innermost first.
    packages: List[str]
    #: The module that was not found, if that is the error.
    missing: Optional[str]


def failures(paths: Sequence[str], uv: Uv) -> Iterator[Failure]:
    owners: Dict[str, str] = {}
    pending = list(paths)
    while pending:
        results, ending = Path(uv.file([])), "it took more than {} seconds".format(_SECONDS)
        script = os.path.join(os.path.dirname(os.path.abspath(__file__)), "try_imports.py")
        home = os.path.dirname(os.path.dirname(os.path.dirname(os.path.dirname(script))))
        start = "import sys; sys.path.append(sys.argv.pop(1)); from torchcompat.cli import main; sys.exit(main())"
        with suppress(subprocess.TimeoutExpired):
            done = subprocess.run(
                [sys.executable, "-X", "faulthandler", "-c", start, home, "run", script, str(results), *pending],
                cwd=uv.scratch, stdin=subprocess.DEVNULL, capture_output=True, timeout=_SECONDS,
            )  # fmt: skip
            ending = done.stderr.decode(errors="replace").rpartition("Fatal Python error: ")[2]
        found = [json.loads(line) for line in results.read_text().splitlines()]
        if len(found) < len(pending):
            crash = "Python crashed: " + ending.strip().partition("\n")[0]
            found.append([crash, re.findall(r'File "(.*)", line', ending)[::-1], None])
        for path, (error, files, missing) in [pair for pair in zip(pending, found) if pair[1]]:
            owners = owners or {file: name for name, each in distributions().items() for file in files_of(each)}
            packages = dict.fromkeys(owners[file] for file in reversed(files) if file in owners)
            yield Failure(
                path, error.strip().partition("\n")[0][:300], [name for name in packages if name != known.US], missing
            )
        pending = pending[len(found) :]


def repair(failure: Failure, plan: Plan, index: Index) -> Optional[Ask]:
    """Add the missing piece if our table knows it, or else move the innermost package that can move."""
    piece = distribution_of(failure.missing) if failure.missing and "." not in failure.missing else None
    if piece and name_of(Requirement(piece)) not in plan.project.left_out:
        ask = bound(piece, "`import {}` needs it".format(failure.path), plan.project.day)
        if ask not in plan.asks.get(name_of(ask.requirement), []):
            return ask
    if SYSTEM_LIBRARY.search(failure.error):
        return None
    for name in failure.packages:
        if name in plan.choices and not any(ask.rank == EXACT for ask in plan.asks[name]):
            reason = "{} {} fails to import ({})".format(name, plan.choices[name].release.version, failure.error[:100])
            move = further(name, plan, index, reason)
            if move:
                return move
    return None


def further(name: str, plan: Plan, index: Index, reason: str, to_newest: bool = False) -> Optional[Ask]:
    """To the last release of its series, which holds the fixes alone. After that, a year at a time."""
    current = plan.choices[name].release
    later = [
        each for each in index.releases(name)
        if each.version > current.version and each.admits_python and not (each.yanked or each.version.is_prerelease)
    ]  # fmt: skip
    later = [each for each in later if each.wheel] or [each for each in later if each.source]
    if not later or known.series_for(name, current.version) is not None:
        return None
    year = str(int(current.day[:4] or 9998) + 1) + current.day[4:]
    series = [each for each in later if each.version.release[:2] == current.version.release[:2]]
    step = later if to_newest else series or [each for each in later if each.day <= year] or later[:1]
    return bound("{}>={}".format(name, step[-1].version), reason)
