"""The file of `--output`. It replaces only pins of ours, and keeps a copy of those that someone has edited."""

import hashlib
import os
import shutil
import tempfile
from pathlib import Path
from typing import List

from torchcompat.cli import saving
from torchcompat.engine import settings_file

from .errors import InstallError, UsageError
from .messages import say
from .project import PINS

#: The last line. It tells whether the lines above it are still as we wrote them.
_DIGEST = "# Digest: {}\n"


def check(output: str, inputs: List[Path]) -> None:
    for path in inputs:
        if os.path.exists(output) and path.exists() and path.samefile(output):
            raise UsageError("--output would overwrite {}, which the plan is made from".format(path))
    if os.path.isfile(output) and any(os.path.samestat(os.stat(output), os.fstat(stream)) for stream in (1, 2)):
        raise UsageError("--output cannot be {}, to which this command's own output goes".format(output))
    if os.path.basename(os.path.realpath(output)) == settings_file.NAME:
        raise UsageError("--output cannot be {}, which holds the settings".format(settings_file.NAME))
    if _is_another_file(output):
        raise UsageError("--output would overwrite {}, which holds no pins of ours. Name a new file.".format(output))


def write(output: str, pins: str) -> None:
    if _is_another_file(output):  # It has been saved since the check at the start.
        raise InstallError("{} now holds no pins of ours, and stays as it is.".format(output))
    try:
        if os.path.exists(output) and not os.path.isfile(output):  # Such as /dev/stdout.
            Path(output).write_text(_with_digest(pins), encoding="utf-8")
            return
        if _may_be_edited(output):
            say("{} may have been edited. A copy is kept: {}".format(output, _copy_beside(output)))
        saving.write_whole(Path(output), _with_digest(pins))
    except OSError as error:
        raise InstallError("cannot write {}: {}.".format(output, error.strerror)) from None


def _with_digest(pins: str) -> str:
    return pins + _DIGEST.format(hashlib.sha256(pins.encode("utf-8", "surrogateescape")).hexdigest()[:16])


def _text_of(path: str, most: int = -1) -> str:
    if not os.path.isfile(path):
        return ""
    with open(path, encoding="utf-8-sig", errors="surrogateescape") as file:
        return file.read(most)


def _is_another_file(output: str) -> bool:
    return _text_of(output, len(PINS)) not in ("", PINS)


def _may_be_edited(output: str) -> bool:
    lines = _text_of(output).splitlines(keepends=True)
    return bool(lines) and "".join(lines) != _with_digest("".join(lines[:-1]))


def _copy_beside(output: str) -> str:
    handle, copy = tempfile.mkstemp(prefix=Path(output).name + ".", suffix=".bak", dir=Path(output).parent)
    os.close(handle)
    return shutil.copy2(output, copy)
