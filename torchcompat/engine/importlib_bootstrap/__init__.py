"""Keeping our frames out of the way of `warnings.warn(..., stacklevel=2)`.

Such a warning would name our wrapper, and Python would then show it for only the first line at fault. Python passes
over just one kind of frame: that whose file name holds "importlib" and "_bootstrap" (`warnings._is_internal_frame`).
So the code that stands between a caller and torch gets a path that leads through this folder to its own file.
"""

import _imp
import os
import sys
from types import FunctionType

_HERE = os.path.dirname(os.path.abspath(__file__))
_done = set()


def skip_in_warnings(module: str) -> None:
    if module not in _done and module.startswith("torchcompat."):
        _done.add(module)
        home = sys.modules[module]
        path = os.path.join(_HERE, os.path.relpath(str(home.__file__), _HERE))
        classes = [value for value in vars(home).values() if type(value) is type and value.__module__ == module]
        for function in [value for owner in (home, *classes) for value in vars(owner).values()]:
            if type(function) is FunctionType and function.__code__.co_filename == home.__file__:
                _imp._fix_co_filename(function.__code__, path)  # type: ignore[attr-defined]
