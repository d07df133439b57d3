"""The places where Python compiles the user's files. Rewritten code is never cached, so no plain run can meet it."""

import runpy
import sys
from functools import lru_cache, partial
from importlib.machinery import SourceFileLoader
from types import CodeType
from typing import Any, Callable, Dict, Iterable, Iterator

from torchcompat.engine.api import Change, OnceImported, Patch, Supply, find
from torchcompat.engine.callers import is_users

from . import watching
from .script import MainScript
from .syntax import NAME, compile_watched


def changes(patch: Patch, watch: Callable[[str], Iterable[Change]]) -> Iterator[Change]:
    """Once torch is there, `watch(path)` binds to that path what makes a tensor's stand-in."""
    # On the loader rather than on sys.meta_path: `-m`, editable installs and spec_from_file_location all end here.
    path = "importlib.machinery.SourceFileLoader.get_code"
    yield Supply(path, value=_get_code_over(find(path), patch), counted=False)
    # A spawned child reads the main script again with runpy.run_path.
    yield Supply(runpy.__name__ + ".compile", value=_compile, counted=False)
    yield MainScript()
    yield OnceImported("torch", partial(_watch_tensors, watch))
    for module in ("numba.core.bytecode", "numba.bytecode"):
        yield OnceImported(module, partial(_hide_from_numba, module))


def _get_code_over(get_code: Any, patch: Patch) -> Any:
    def get_watched_code(self: Any, fullname: str) -> Any:
        # A subclass is another tool's loader.
        if patch.active and type(self) is SourceFileLoader and is_users(str(self.path)):
            path = str(self.get_filename(fullname))
            return compile_watched(self.get_data(path), path)
        return get_code(self, fullname)

    return get_watched_code


def _compile(source: Any, filename: str, mode: str) -> Any:
    return compile_watched(source, filename) if is_users(str(filename)) else compile(source, filename, mode)


def _watch_tensors(watch: Callable[[str], Iterable[Change]]) -> Iterator[Change]:
    yield from watch(watching.__name__ + ".stand_in")
    yield Supply(watching.__name__ + ".Tensor", value=sys.modules["torch"].Tensor, counted=False)


def _hide_from_numba(module: str) -> Iterator[Change]:
    """Numba compiles a function's bytecode, and could not type our call. It gets the code as it was written."""
    get_code_object = find(module + ".get_code_object")

    def get_plain_code_object(function: Any) -> Any:
        code = get_code_object(function)
        if code is None or not any(NAME in each.co_names for each in _within(code)):
            return code
        with open(code.co_filename, "rb") as file:
            return _plain_twins(file.read(), code.co_filename).get(code, code)

    if get_code_object is not None:
        yield Supply(module + ".get_code_object", value=get_plain_code_object, counted=False)


def _within(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _within(constant)


@lru_cache(maxsize=8)
def _plain_twins(source: bytes, path: str) -> Dict[CodeType, CodeType]:
    """Code objects are equal when their contents are, so a file that was edited meanwhile yields no false twin."""
    plain = compile(source, path, "exec", dont_inherit=True)
    return dict(zip(_within(compile_watched(source, path)), _within(plain)))
