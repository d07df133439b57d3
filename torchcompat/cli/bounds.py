"""Whether an installed library is the release that the code asks for."""

import os
import re
from contextlib import suppress
from typing import List, NamedTuple, Optional

from packaging.requirements import Requirement

from torchcompat.source import files, lists
from torchcompat.source.distributions import canonical, package_of

from . import installed
from .advice import as_argument, to_install_all, typed

_LARGEST_LIST = 1 << 20
#: A comment, an option such as --hash, or a backslash that continues the line.
_END_OF_REQUIREMENT = re.compile(r"\s(?:#|--|\\)")


class Unmet(NamedTuple):
    #: The command that meets it.
    command: str
    #: The package or the file that has the requirement.
    asked_by: str
    requirement: str


def distribution(module: str) -> str:
    """The name under which to look for its record. It is no advice to install that."""
    package = package_of(module)
    return package.name if package else module


def version_of(module: str) -> Optional[str]:
    return installed.version(distribution(module)) if module else None


def unmet_bound(module: str, root: Optional[str], importer: str = "") -> Optional[Unmet]:
    """What the importing package, or else the repository at `root`, asks of the module's package and does not get."""
    version = version_of(module)
    if version is None:
        return None
    name = distribution(module)
    unmet = _unmet_by_importer(importer, name, version) if importer else None
    if unmet is None and root:
        unmet = _unmet_in_lists(root, name, version)
    return unmet


def _unmet_by_importer(importer: str, name: str, version: str) -> Optional[Unmet]:
    package = distribution(importer)
    requirement = _first_unmet(installed.requirements(package), name, version)
    if requirement is None:
        return None
    source = "{}=={}".format(package, version_of(importer))
    return Unmet(_command_to_meet(requirement, source), package, requirement)


def _unmet_in_lists(root: str, name: str, version: str) -> Optional[Unmet]:
    for path in lists.in_folder(root):
        if lists.kind_of(path) != lists.PIP:
            continue
        try:
            lines = files.read(path, _LARGEST_LIST).split("\n")
        except OSError:
            continue
        requirement = _first_unmet(lines, name, version)
        if requirement:
            list_name = os.path.relpath(path, root)
            source = root if list_name == "requirements.txt" else path  # `install` finds that one by itself.
            return Unmet(_command_to_meet(requirement, as_argument(source)), list_name, requirement)
    return None


def _first_unmet(lines: List[str], name: str, version: str) -> Optional[str]:
    for line in lines:
        with suppress(ValueError):  # An option, a path, or a version that is none.
            requirement = Requirement(_END_OF_REQUIREMENT.split(line)[0].strip())
            if canonical(requirement.name) != canonical(name):
                continue
            if requirement.marker and not requirement.marker.evaluate({"extra": ""}):
                continue
            if not requirement.specifier.contains(version, prereleases=True):
                return name + str(requirement.specifier)
    return None


def _command_to_meet(requirement: str, source: str) -> str:
    """pip refuses an old release's metadata, finds no wheel of it, or replaces torch for it. So it comes last."""
    return to_install_all(source) or typed("pip", "install", requirement)
