"""Who is asking for a module, read from the stack."""

import opcode
import sys
from types import FrameType
from typing import NamedTuple, Optional

from torchcompat.engine import callers

#: These look for apex or TensorFlow, and are libraries even when they run from a checkout.
_LIBRARIES = {"torch", "tensorboard", "tensorboardX", "transformers", "accelerate", "datasets", "keras", "tensorflow"}


class Import(NamedTuple):
    """The user's code at `frame` is importing `target`. The module that is sought may be only a parent on the way."""

    frame: FrameType
    target: str
    as_parent: bool

    def is_statement(self) -> bool:
        return opcode.opname[self.frame.f_code.co_code[self.frame.f_lasti]] == "IMPORT_NAME"


def is_users(frame: Optional[FrameType]) -> bool:
    if frame is None or callers.package_of(frame) in _LIBRARIES:
        return False
    return callers.is_users(frame.f_code.co_filename)


def _is_machinery(frame: FrameType) -> bool:
    if frame.f_globals.get("__name__") in ("importlib", "importlib._bootstrap", "_frozen_importlib"):
        return True
    # A debugger's or profiler's replacement for `__import__` only passes the request on.
    return frame.f_code is getattr(sys.modules["builtins"].__import__, "__code__", None)


def skip_importlib(frame: Optional[FrameType]) -> Optional[FrameType]:
    return next((each for each in callers.outward(frame) if not _is_machinery(each)), None)


def users_import(frame: Optional[FrameType]) -> Optional[Import]:
    """The import that a finder at `frame` serves. None for a library's, and for a mere `find_spec`."""
    while frame is not None and frame.f_code.co_name in ("find_spec", "_find_spec"):
        frame = frame.f_back
    names = []
    while frame is not None and _is_machinery(frame):
        if frame.f_code.co_name == "_find_and_load_unlocked":
            names.append(frame.f_locals["name"])
        frame = frame.f_back
    if not (frame and names and is_users(frame)):
        return None
    return Import(frame, names[-1], len(names) > 1 and names[1].rpartition(".")[0] == names[0])
