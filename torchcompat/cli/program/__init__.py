"""What `torchcompat run` adds to the plain import, in the program and in every Python that it starts.

All of it runs at start-up, so it imports little.
"""

import atexit
import os
import sys

from torchcompat import _defaults, _registry
from torchcompat.engine.registry import EVERYTHING
from torchcompat.engine.settings import DISABLE_VARIABLE, ENABLE_VARIABLE, split_names

from .ending import Exit, finish
from .folder import REPORT_VARIABLE, Folder

#: Opt-in with the plain import, and a default here.
DEFAULT_GROUP = "stand-ins"
#: What `--guard` enables.
GUARD_GROUP = "guards"


def begin() -> None:
    _add_defaults()
    notes, tally = Folder(), None
    if os.environ.get(REPORT_VARIABLE):
        from .firings import Tally

        tally = Tally(notes)
        tally.start()
    sys.exit = leaving = Exit()
    atexit.register(finish, notes, tally, leaving)  # Before the program's handlers, so it runs after them.


def _add_defaults() -> None:
    added = [patch for patch in _registry.patches if patch.group == DEFAULT_GROUP and not patch.default]
    _defaults.extend(patch.name for patch in added)
    named = split_names(",".join(os.environ.get(variable, "") for variable in (ENABLE_VARIABLE, DISABLE_VARIABLE)))
    # The import has already obeyed the variables for the patches that they name.
    _registry.switch([patch for patch in added if {patch.name, patch.group, EVERYTHING}.isdisjoint(named)], True)
