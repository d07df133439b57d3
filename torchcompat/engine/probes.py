"""Whether a library looks a name up to use it, or to learn which release it is running on."""

import ast
import dis
from functools import lru_cache
from types import CodeType, FrameType
from typing import Any

from torchcompat.source.blocks import ANYTHING, catches, run_within, tree_of

from .callers import is_users, package_of

#: The instructions that name an attribute in source, and what each raises without it.
_RAISES = {"LOAD_ATTR": "AttributeError", "LOAD_METHOD": "AttributeError", "IMPORT_FROM": "ImportError"}
#: Where numba looks up the names that a function uses, to compile it.
_NUMBA = {"resolve_module_constants", "resolve_func_from_module", "find_callname", "get_getattr", "_infer_getattr"}


def is_probe(frame: FrameType) -> bool:
    """True for a library's `hasattr`, `getattr`, or `try` that expects the name to be missing."""
    code = frame.f_code
    if code.co_name in _NUMBA and package_of(frame) == "numba":
        return False
    return not is_users(code.co_filename) and _probes(code, code.co_filename, frame.f_lasti, frame.f_lineno)


@lru_cache(maxsize=4096)
def _probes(code: CodeType, filename: str, offset: int, line: int) -> bool:
    instruction = [each for each in dis.get_instructions(code) if each.offset <= offset][-1]
    error = _RAISES.get(instruction.opname)
    if error is None:
        return True
    blocks: Any = (node for node in ast.walk(tree_of(filename)) if _expects(node, error))
    return any(getattr(node, "lineno", None) == line for block in blocks for node in run_within(block.body))


def _expects(block: Any, error: str) -> bool:
    # A catch-all around a long block guards the work in it. Around one statement, it is a test.
    return any(error in catch.errors or (catch.errors & ANYTHING and len(block.body) == 1) for catch in catches(block))
