"""Telling the user's code from the libraries that it calls."""

import os
import sys
from functools import lru_cache
from typing import Any

import torch

from ...engine import wrapper

_LIBRARIES = tuple(
    os.path.dirname(os.path.realpath(path)) + os.sep
    for path in (os.__file__, torch.__file__, os.path.dirname(wrapper.__file__))
)
_INSTALLED = {"site-packages", "dist-packages"}


@lru_cache(maxsize=None)
def is_users(filename: str) -> bool:
    if filename.startswith("<"):  # A prompt, a cell or exec(). Graphs that fx generates hold libraries' code too.
        return not filename.startswith(("<frozen", "<eval_with_key"))
    path = os.path.realpath(filename)
    return not path.startswith(_LIBRARIES) and _INSTALLED.isdisjoint(path.split(os.sep))


def called_by_user() -> bool:
    """Whether the call that a handler is looking at stands in the user's code.

    The frames of the handler's module are passed over with the wrapper's, since patches stack on one function.
    """
    frame: Any = sys._getframe(1)
    ours = frame.f_globals, vars(wrapper)
    while frame is not None and (frame.f_globals is ours[0] or frame.f_globals is ours[1]):
        frame = frame.f_back
    return frame is not None and is_users(frame.f_code.co_filename)
