"""The user's own choices: the flags, and behind them what an earlier install wrote to torchcompat.ini."""

import argparse
from datetime import datetime
from pathlib import Path
from typing import Dict, List, NamedTuple, Optional, Set

from torchcompat.cli import saving
from torchcompat.engine import settings_file
from torchcompat.source.distributions import canonical

from . import declared, known
from .errors import InstallError, UsageError
from .messages import without_login
from .package import name_of


class Wishes(NamedTuple):
    #: Empty if the user names none.
    day: str
    dated_by: str
    skipped: Set[str]
    added: List[declared.Entry]
    #: What the flags say, as it is to be written to the file.
    to_remember: Dict[str, List[str]]
    #: What the file says about the patches, as flags of `run`.
    run_options: List[str]


def read(options: argparse.Namespace, file: Optional[Path]) -> Wishes:
    saved = _saved(file)
    given = [(line, declared.entry(line, "--with", Path.cwd())) for line in options.added]
    added = [entry for _, entry in given if entry]
    skipped = {_skipped_name(word) for text in options.skip for word in text.split(",") if word.strip()}
    both = skipped.intersection(map(_name_in, added))
    if both:
        raise UsageError("--skip and --with both name {}".format(", ".join(sorted(both))))
    remember = {
        "as-of": [options.as_of] if options.as_of else [],
        "skip": sorted(map(without_login, skipped)),
        "with": [_to_store(line, entry) for line, entry in given],
    }
    decided = skipped.union(map(_name_in, added))
    for line in saved.get("with", []):
        entry = declared.entry(line, settings_file.NAME, file.parent if file else Path.cwd())
        added += [entry] if entry and _name_in(entry) not in decided else []
    skipped |= set(map(_skipped_name, saved.get("skip", []))).difference(map(_name_in, added))
    day = options.as_of or _checked_day(saved.get("as-of", [""])[-1], file)
    dated_by = "--as-of" if options.as_of else settings_file.NAME
    run_options = saving.as_flags({key: saved.get(key, []) for key in ("enable", "disable", "own")})
    return Wishes(day, dated_by, skipped, added, {key: given for key, given in remember.items() if given}, run_options)


def _saved(file: Optional[Path]) -> Dict[str, List[str]]:
    try:
        return settings_file.read(file) if file and file.is_file() else {}
    except ValueError as error:
        raise InstallError(str(error)) from None


def _checked_day(text: str, file: Optional[Path]) -> str:
    try:
        return text and str(datetime.strptime(text, "%Y-%m-%d").date())
    except ValueError:
        raise InstallError("{}: as-of = {} is no date such as 2021-06-30".format(file, text)) from None


def _skipped_name(word: str) -> str:
    name = word.strip() if "://" in word else canonical(word.strip())
    return known.RENAMED.get(name, name)


def _name_in(entry: declared.Entry) -> str:
    return name_of(entry.requirement) if entry.requirement else without_login(entry.url)


def _to_store(line: str, entry: Optional[declared.Entry]) -> str:
    """A path becomes absolute, since the file is read from other folders too."""
    if entry and entry.url.startswith("file:"):
        line = "{} @ {}".format(entry.requirement, entry.url) if entry.requirement else entry.url
    return without_login(" ".join(line.split()))
