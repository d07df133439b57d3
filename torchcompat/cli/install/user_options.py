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


class UserOptions(NamedTuple):
    #: Empty if the user names none.
    day: str
    dated_by: str
    skipped: Set[str]
    added: List[declared.Entry]
    #: What the flags say, as it is to be written to the file.
    to_remember: Dict[str, List[str]]
    #: What the file says about the patches, as flags of `run`.
    run_options: List[str]


def read(options: argparse.Namespace, file: Optional[Path]) -> UserOptions:
    saved = _saved(file)
    added, lines_to_remember = [], []
    for line in options.added:
        entry = declared.entry(line, "--with", Path.cwd())
        lines_to_remember.append(_to_store(line, entry))
        if entry:
            added.append(entry)
    skipped = _skipped_by_flags(options.skip)
    both = skipped & _names_in(added)
    if both:
        raise UsageError("--skip and --with both name {}".format(", ".join(sorted(both))))
    from_flags = {
        "as-of": [options.as_of] if options.as_of else [],
        "skip": sorted(map(without_login, skipped)),
        "with": lines_to_remember,
    }

    # The file speaks only for the packages that no flag names.
    named_by_flags = skipped | _names_in(added)
    for line in saved.get("with", []):
        entry = declared.entry(line, settings_file.NAME, file.parent if file else Path.cwd())
        if entry and _name_in(entry) not in named_by_flags:
            added.append(entry)
    skipped_by_file = {_skipped_name(word) for word in saved.get("skip", [])}
    skipped |= skipped_by_file - _names_in(added)

    if options.as_of:
        day, dated_by = options.as_of, "--as-of"
    else:
        day, dated_by = _checked_day(saved.get("as-of", [""])[-1], file), settings_file.NAME
    return UserOptions(
        day=day,
        dated_by=dated_by,
        skipped=skipped,
        added=added,
        to_remember={key: values for key, values in from_flags.items() if values},
        run_options=saving.as_flags({key: saved.get(key, []) for key in ("enable", "disable", "own")}),
    )


def _skipped_by_flags(values: List[str]) -> Set[str]:
    words = ",".join(values).split(",")
    return {_skipped_name(word) for word in words if word.strip()}


def _names_in(entries: List[declared.Entry]) -> Set[str]:
    return {_name_in(entry) for entry in entries}


def _saved(file: Optional[Path]) -> Dict[str, List[str]]:
    try:
        return settings_file.read(file) if file and file.is_file() else {}
    except ValueError as error:
        raise InstallError(str(error)) from None


def _checked_day(text: str, file: Optional[Path]) -> str:
    if not text:
        return ""
    try:
        return str(datetime.strptime(text, "%Y-%m-%d").date())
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
