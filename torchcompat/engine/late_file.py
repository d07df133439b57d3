"""Under `run` we are imported at start-up, so the program's own `import torchcompat` would find no file of settings.

Each import statement asks a module's spec whether the module is still loading. That is the only sign of it.
"""

import os
import sys

from . import settings, settings_file

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from .registry import Registry


def obey_that_of_the_next_importer(registry: "Registry", spec: "Any") -> None:
    plain = type(spec)

    def is_loading(self: "Any") -> bool:
        importer = sys._getframe(1).f_globals
        is_ours = str(importer.get("__name__")).startswith("torchcompat")
        path = "" if is_ours else importer.get("__file__") or ""
        file = path and os.path.isfile(path) and settings_file.nearest(path)
        if file and settings_file.is_users_code(path):
            spec.__class__ = plain
            _obey(registry, file)
        return False

    spec.__class__ = type(plain.__name__, (plain,), {"_initializing": property(is_loading), "__slots__": ()})


def _obey(registry: "Registry", file: str) -> None:
    from . import options

    try:
        options.obey_file(registry, file, found_from_code=True)
        options.obey_variables(registry, os.environ)  # They beat it.
    except ValueError as error:  # Python would swallow it here.
        print("torchcompat: {}".format(error), file=sys.stderr, flush=True)
        os._exit(2)
    os.environ[settings_file.INHERITED] = settings.file or ""
