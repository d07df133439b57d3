"""Telling the user's files from those of Python and of libraries. It needs no torch."""

import os
import sys
from functools import lru_cache
from types import FrameType
from typing import Iterator, Optional

_INSTALLED = {"site-packages", "dist-packages"}


def _resolved(filename: str) -> str:
    return os.path.normcase(os.path.realpath(filename))


@lru_cache(maxsize=None)
def _folder_of(filename: str) -> str:
    return os.path.join(os.path.dirname(_resolved(filename)), "")


@lru_cache(maxsize=None)
def is_ours(filename: str) -> bool:
    return not filename.startswith("<") and _resolved(filename).startswith(_folder_of(os.path.dirname(__file__)))


@lru_cache(maxsize=None)
def is_users(filename: str) -> bool:
    if filename.startswith("<"):  # A prompt, a cell or exec(). Graphs that fx generates hold libraries' code too.
        return not filename.startswith(("<frozen", "<eval_with_key", "<__array_function__"))
    path = _resolved(filename)
    if not _INSTALLED.isdisjoint(path.split(os.sep)) or is_ours(filename):
        return False
    # A torch built from source stands outside site-packages.
    libraries = os.__file__, getattr(sys.modules.get("torch"), "__file__", None)
    return not any(library and path.startswith(_folder_of(library)) for library in libraries)


def origin_of(package: str) -> str:
    """Whose a top-level module is, without importing it: "python", "user", or "other" if installed or not found."""
    import importlib.util

    spec = (
        getattr(sys.modules[package], "__spec__", None) if package in sys.modules else importlib.util.find_spec(package)
    )
    if spec is None:
        return "user" if package == "__main__" else "other"
    path = next(iter(spec.submodule_search_locations or ()), spec.origin) or ""
    if path in ("built-in", "frozen", "") or (not is_users(path) and _INSTALLED.isdisjoint(path.split(os.sep))):
        return "python"
    return "user" if is_users(path) else "other"


def outward(frame: Optional[FrameType]) -> Iterator[FrameType]:
    """`frame`, then each of its callers."""
    while frame is not None:
        yield frame
        frame = frame.f_back


def package_of(frame: FrameType) -> str:
    return str(frame.f_globals.get("__name__")).partition(".")[0]
