"""The caller rule: who made a call, and whether that is the user's own code. It needs no torch."""

import os
import sys
from functools import lru_cache
from opcode import opname
from types import FrameType
from typing import Any, Iterator, Optional, Set

from . import settings

_INSTALLED = {"site-packages", "dist-packages"}
#: These look for apex, TensorFlow or a GPU, and are libraries even when they run from a checkout.
LIBRARIES = {"torch", "tensorboard", "tensorboardX", "transformers", "accelerate", "datasets", "keras", "tensorflow"}
#: The installed packages that asked for something which only the user's own code gets.
passed_over: Set[str] = set()


@lru_cache(maxsize=None)
def _resolved(filename: str) -> str:
    return os.path.normcase(os.path.realpath(filename))


def _is_beside(filename: str, other: Optional[str]) -> bool:
    return bool(other) and _resolved(filename).startswith(os.path.join(os.path.dirname(_resolved(other)), ""))


@lru_cache(maxsize=None)
def is_ours(filename: str) -> bool:
    return not filename.startswith("<") and _is_beside(filename, os.path.dirname(__file__))


@lru_cache(maxsize=None)
def installed_as(filename: str) -> str:
    """The dotted name of a file in site-packages. Empty for any other."""
    parts = os.path.splitext(os.path.realpath(filename))[0].split(os.sep)
    starts = [index + 1 for index, part in enumerate(parts) if part in _INSTALLED]
    return ".".join(part for part in parts[starts[-1] :] if not part.endswith(".egg")) if starts else ""


@lru_cache(maxsize=None)
def is_users(filename: str) -> bool:
    """Any file outside site-packages and Python's library, and the packages that the user has declared their own."""
    if filename.startswith("<"):  # A prompt, a cell or exec(). Graphs that fx generates hold libraries' code too.
        return not filename.startswith(("<frozen", "<eval_with_key", "<__array_function__", "<decorator-gen"))
    name = installed_as(filename)
    if is_ours(filename):
        return False
    if name:
        return any((name + ".").startswith(package + ".") for package in settings.own)
    # A torch built from source stands outside site-packages.
    return not (
        _is_beside(filename, os.__file__) or _is_beside(filename, getattr(sys.modules.get("torch"), "__file__", None))
    )


def origin_of(package: str) -> str:
    """Whose a top-level module is, without importing it: "python", "user", or "other" if installed or not found."""
    from importlib.machinery import BuiltinImporter, PathFinder

    if package in sys.modules:
        spec = getattr(sys.modules[package], "__spec__", None)
    else:  # Another finder may import something to answer, as setuptools' does for distutils.
        spec = BuiltinImporter.find_spec(package) or PathFinder.find_spec(package)
    if spec is None:
        return "user" if package == "__main__" else "other"
    path = next(iter(spec.submodule_search_locations or ()), spec.origin) or "built-in"
    path = os.fspath(path)  # transformers gives its modules a Path.
    if path in ("built-in", "frozen") or not (is_users(path) or installed_as(path)):
        return "python"
    return "user" if is_users(path) else "other"


def outward() -> Iterator[FrameType]:
    """The frame that asks, then each of its callers."""
    frame: Optional[FrameType] = sys._getframe(1)
    while frame is not None:
        yield frame
        frame = frame.f_back


def package_of(frame: FrameType) -> str:
    return str(frame.f_globals.get("__name__")).partition(".")[0]


def is_importlib(frame: FrameType) -> bool:
    # A debugger's or profiler's replacement for `__import__` only passes the request on too.
    replacement = getattr(sys.modules["builtins"].__import__, "__code__", None)
    name = str(frame.f_globals.get("__name__"))
    return (
        name == "importlib" or name.startswith(("importlib._boot", "_frozen_importlib")) or frame.f_code is replacement
    )


def caller(*through: str) -> Any:
    """The frame whose call we are handling, or None. The packages `through` count as calling for their own caller.

    So do the engine, fast paths, importlib, and the module that asks, since its handlers may stack on one function. The
    rest of our code does not: what a supplied function calls, the user has not.
    """
    asking_module = None
    for frame in outward():
        if _only_passes_calls_on(frame):
            continue
        module = str(frame.f_globals.get("__name__"))
        if asking_module is None and module.startswith("torchcompat."):
            asking_module = module
        is_a_decorator = "<decorator-gen" in frame.f_code.co_filename
        if module != asking_module and module.partition(".")[0] not in through and not is_a_decorator:
            return frame
    return None


def _only_passes_calls_on(frame: FrameType) -> bool:
    if str(frame.f_globals.get("__name__")).startswith("torchcompat.engine.") or is_importlib(frame):
        return True
    # A plain method's frame has torch's globals, so these go by their code.
    return frame.f_code.co_name in ("fast_call", "choose") and is_ours(frame.f_code.co_filename)


def called_by_user(*through: str) -> bool:
    frame = caller(*through)
    is_theirs = frame is not None and is_users(frame.f_code.co_filename)
    if frame is not None and not is_theirs:
        passed_over.add(package_of(frame))
    return is_theirs


def users_frame() -> Optional[FrameType]:
    """The user's innermost line, however many libraries lie between."""
    return next((frame for frame in outward() if is_users(frame.f_code.co_filename)), None)


def is_in_undeclared_code() -> bool:
    """Whether the user's innermost line is one that the declared releases are not meant for."""
    frame = users_frame()
    return frame is not None and installed_as(frame.f_code.co_filename).partition(".")[0] in settings.undeclared


def instruction_of(frame: FrameType) -> str:
    """The name of the instruction that the frame is running."""
    code, offset = frame.f_code.co_code, frame.f_lasti
    while opname[code[offset]] in ("CACHE", "EXTENDED_ARG"):
        offset += -2 if opname[code[offset]] == "CACHE" else 2
    return opname[code[offset]]
