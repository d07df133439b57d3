"""What earlier runs of `torchcompat install` did in this environment, from the records that they leave."""

import json
import os
from contextlib import suppress
from typing import Any, Dict, Iterator, List, NamedTuple, Optional

from torchcompat.cli.advice import as_argument
from torchcompat.cli.install.commit import RECORDS
from torchcompat.source import layout, lists


class Install(NamedTuple):
    #: What to give `torchcompat install` to run it again.
    source: str
    #: By canonical name, the release that each package got.
    versions: Dict[str, str]
    #: Those that could not have the author's release, each with that release.
    moved_from: Dict[str, str]
    #: Those that it tried and could not have, each with the reason.
    failed: Dict[str, str]
    #: Those that the user had it leave out.
    skipped: List[str]


def of_script(script: str) -> Optional[Install]:
    """The last install of a repository that holds the script, unless its lists have changed since."""
    folders = layout.folders_above(os.path.realpath(script))
    for record in _records():
        if record["folder"] in folders and _lists_are_unchanged(record):
            return _install(record, as_argument(record["source"]))
    return None


def _lists_are_unchanged(record: Dict[str, Any]) -> bool:
    return all(lists.fingerprint(path) == fingerprint for path, fingerprint in record["lists"].items())


def of_modules(modules: List[str]) -> Optional[Install]:
    """The last install of a published package that has one of these top modules."""
    for record in _records():
        if not set(modules).isdisjoint(record["modules"]):
            release = record["packages"].get(record["source"], {}).get("version")
            return _install(record, record["source"] + ("==" + release if release else ""))
    return None


def _records() -> Iterator[Dict[str, Any]]:
    """The newest comes first. One that cannot be read is skipped."""
    for path in sorted(RECORDS.glob("installs/*.json"), key=os.path.getmtime, reverse=True):
        with suppress(OSError, ValueError):
            record = json.loads(path.read_text(encoding="utf-8"))
            if isinstance(record, dict) and record.get("format") == 1:
                yield record


def _install(record: Dict[str, Any], source: str) -> Install:
    versions = {}
    moved_from = {}
    for name, package in record["packages"].items():
        versions[name] = package["version"]
        if package["author"] not in (None, package["version"]):
            moved_from[name] = package["author"]
    failed = {name: _on_one_short_line(record["left_out"][name]) for name in record["failed"]}
    return Install(source, versions, moved_from, failed, record["skipped"])


def _on_one_short_line(reason: str) -> str:
    return " ".join(reason.split())[:200]
