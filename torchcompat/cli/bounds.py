"""Whether an installed library is the release that the code asks for."""

import os
import re
from contextlib import suppress
from typing import List, NamedTuple, Optional

from packaging.requirements import Requirement

from torchcompat.source import files, lists
from torchcompat.source.distributions import canonical, distribution_of

from . import installed
from .advice import as_argument, to_install_all, typed


class Unmet(NamedTuple):
    #: The command that meets it.
    command: str
    #: The package or the file that asks.
    asked_by: str
    requirement: str


def distribution(module: str) -> str:
    """The name under which to look for its record. It is no advice to install that."""
    return (distribution_of(module) or module).partition("<")[0]


def version_of(module: str) -> Optional[str]:
    return installed.version(distribution(module)) if module else None


def unmet_bound(module: str, root: Optional[str], importer: str = "") -> Optional[Unmet]:
    """What the importing package, or else the repository at `root`, asks of the module's package and does not get."""
    name, version = distribution(module), version_of(module)
    if version is None:
        return None
    if importer:
        owner = distribution(importer)
        wanted = _first_unmet(installed.requirements(owner), name, version)
        if wanted:
            return Unmet(_to_meet(wanted, "{}=={}".format(owner, version_of(importer))), owner, wanted)
    for path in lists.in_folder(root) if root else ():
        if root and lists.kind_of(path) == lists.PIP:
            with suppress(OSError):
                wanted = _first_unmet(files.read(path, 1 << 20).split("\n"), name, version)
                source = root if os.path.relpath(path, root) == "requirements.txt" else path
                if wanted:
                    return Unmet(_to_meet(wanted, as_argument(source)), os.path.relpath(path, root), wanted)
    return None


def _first_unmet(lines: List[str], name: str, version: str) -> Optional[str]:
    for line in lines:
        with suppress(ValueError):  # An option, a path, or a version that is none.
            wanted = Requirement(re.split(r"\s(?:#|--|\\)", line)[0].strip())
            applies = wanted.marker is None or wanted.marker.evaluate({"extra": ""})
            if (
                applies
                and canonical(wanted.name) == canonical(name)
                and not wanted.specifier.contains(version, prereleases=True)
            ):
                return name + str(wanted.specifier)
    return None


def _to_meet(requirement: str, source: str) -> str:
    """pip refuses an old release's metadata, finds no wheel of it, or replaces torch for it. So it comes last."""
    return to_install_all(source) or typed("pip", "install", requirement)
