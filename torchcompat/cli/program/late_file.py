"""Obeying a torchcompat.ini that turns up only when the program imports us, after `run` has done so at start-up."""

import os
import sys

from torchcompat.engine import options, settings, settings_file
from torchcompat.patches import registry


def obey(file: str) -> None:
    try:
        options.obey_file(registry, file, found_from_code=True)
        options.obey_variables(registry, os.environ)  # They beat it.
    except ValueError as error:  # Python would swallow it here.
        print("torchcompat: {}".format(error), file=sys.stderr, flush=True)
        os._exit(2)
    os.environ[settings_file.INHERITED] = settings.file or ""
