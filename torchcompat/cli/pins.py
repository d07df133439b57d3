"""Whether a repository pins a release whose results have since changed. `run` asks, so it reads only the lists."""

import os
from typing import List, NamedTuple, Optional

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
    """`folder` is that of the script."""
    top = layout.repository_of(folder)
    # The records take a tenth of a second to load, so their folders' names must do until there is a pin.
    imports = {_distribution(name): name for name in sorted(os.listdir(patches.__path__[0])) if name.isidentifier()}
    pins = era.pins_in(list(imports), [as_argument(path) for path in lists.in_folder(top)])
    for pin in sorted(pins.values(), key=lambda pin: pin.library != "torch"):
        below = pin.release if pin.kind == era.BELOW else pin.below
        present = installed.version(pin.library)
        if present is None or not present[:1].isdigit() or (pin.is_bound and below is None):
            continue
        for change in _silent_changes(imports[pin.library]):
            is_before = Releases(below).include(change) if below else Releases(before=change).include(pin.release)
            if is_before and Releases(change).include(present):
                release = "before " + below if below else pin.release
                return OutdatedPin(pin.library, release, pin.source, as_argument(top))
    return None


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
