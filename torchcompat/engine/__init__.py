"""Decides, applies and undoes patches. It knows no single patch.

Nothing here imports torch or wrapt until a patch is applied.
"""

from .calls import DECLINED, Args, Function, Kwargs, argument, with_argument
from .changes import Change, Supply, Wrap, find
from .record import Patch, patch
from .versions import Releases, running

__all__ = [
    "DECLINED",
    "Args",
    "Change",
    "Function",
    "Kwargs",
    "Patch",
    "Releases",
    "Supply",
    "Wrap",
    "argument",
    "find",
    "patch",
    "running",
    "with_argument",
]
