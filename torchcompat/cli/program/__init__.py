"""What `torchcompat run` adds to the plain import, in the program and in every Python that it starts.

All of it runs at start-up, so it imports little.
"""

import atexit
import os
import sys

from torchcompat import _name_the_cure
from torchcompat.engine import late_file, settings, settings_file
from torchcompat.engine.waiter import when_imported
from torchcompat.patches import STAND_INS, registry

from .ending import Exit, finish
from .folder import REPORT_VARIABLE, Folder

#: Opt-in with the plain import, and a default here.
DEFAULT_GROUP = "stand-ins"
#: What `--guard` enables.
GUARD_GROUP = "guards"
#: The folders of `--path`.
PATH_VARIABLE = "_TORCHCOMPAT_RUN_PATH"


def begin() -> None:
    registry.make_default(DEFAULT_GROUP, STAND_INS)
    if settings.file is not None:
        os.environ[settings_file.INHERITED] = settings.file
    else:
        late_file.obey_that_of_the_next_importer(registry, sys.modules["torchcompat"].__spec__)
    # A recipe may have replaced PYTHONPATH, which `--path` added to.
    sys.path[:0] = [
        each for each in os.environ.get(PATH_VARIABLE, "").split(os.pathsep) if each and each not in sys.path
    ]
    notes, tally = Folder(), None
    when_imported("torchcompat.engine.record", lambda: _tell_of_old_meanings(notes))
    if os.environ.get(REPORT_VARIABLE):
        from .firings import Tally

        tally = Tally(notes)
        tally.start()
    sys.exit = leaving = Exit()
    atexit.unregister(_name_the_cure)
    atexit.register(finish, notes, tally, leaving)  # Before the program's handlers, so it runs after them.


def _tell_of_old_meanings(notes: Folder) -> None:
    from .notices import tell_of_each

    tell_of_each(notes)
