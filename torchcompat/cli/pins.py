"""Whether a repository pins a release whose results have since changed.

`run` asks this at every start, so only the requirements files are read, and no code.
"""

import os
from typing import Dict, List, NamedTuple, Optional

from torchcompat import patches
from torchcompat.engine import settings
from torchcompat.engine.versions import Releases
from torchcompat.patches import registry
from torchcompat.source import era, layout, lists
from torchcompat.source.distributions import canonical, package_of

from . import installed
from .advice import as_argument


class OutdatedPin(NamedTuple):
    library: str
    release: str
    #: The file and line.
    source: str
    #: The top of the repository, for `check --save`.
    folder: str


def outdated_pin(folder: str) -> Optional[OutdatedPin]:
    """`folder` is that of the script. If several pins are outdated, torch's comes first."""
    top = layout.repository_of(folder)
    libraries = _patched_libraries()
    pins = era.pins_in(list(libraries), [as_argument(path) for path in lists.in_folder(top)])
    for pin in sorted(pins.values(), key=lambda pin: pin.library != "torch"):
        if _is_outdated(pin, libraries[pin.library]):
            limit = _upper_limit(pin)
            release = "before " + limit if limit else pin.release
            return OutdatedPin(pin.library, release, pin.source, as_argument(top))
    return None


def _patched_libraries() -> Dict[str, str]:
    """The import name of each, by the name of its distribution.

    The names of the patches' folders tell them. Loading the records would take a tenth of a second.
    """
    folders = sorted(os.listdir(patches.__path__[0]))
    return {_distribution(name): name for name in folders if name.isidentifier()}


def _upper_limit(pin: era.Pin) -> Optional[str]:
    """The 2.0 of `torch<2.0` or of `torch>=1.8,<2.0`."""
    return pin.release if pin.kind == era.BELOW else pin.below


def _is_outdated(pin: era.Pin, library: str) -> bool:
    """Whether a silent change came after all that the pin allows, and the installed release has that change."""
    present = installed.version(pin.library)
    if present is None or not present[:1].isdigit():
        return False
    limit = _upper_limit(pin)
    if pin.is_bound and limit is None:  # A lower bound alone allows the installed release too.
        return False
    for change in _silent_changes(library):
        if limit:
            came_after_the_pin = Releases(since=limit).include(change)
        else:
            came_after_the_pin = Releases(before=change).include(pin.release)
        if came_after_the_pin and Releases(since=change).include(present):
            return True
    return False


def _distribution(module: str) -> str:
    package = package_of(module)
    return canonical(package.name if package else module)


def _silent_changes(library: str) -> List[str]:
    """The releases that changed a meaning which a declaration restores."""
    changes = []
    for patch in registry.patches:
        if patch.follows == settings.WRITTEN_FOR_VARIABLE and patch.folder == library:
            changes += [patch.changed_in, patch.releases.since] + [pattern.before for pattern in patch.patterns]
    return [change for change in changes if change]
