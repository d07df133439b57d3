"""Whether a library looks a name up to use it, or to learn which release it is running on."""

import ast
import dis
import linecache
from functools import lru_cache
from types import CodeType, FrameType
from typing import Any, Iterator, List, Set

from ...engine.callers import is_users

#: The instructions that name an attribute in source, and what each raises without it.
_RAISES = {"LOAD_ATTR": "AttributeError", "LOAD_METHOD": "AttributeError", "IMPORT_FROM": "ImportError"}
#: Where numba looks up the names that a function uses, to compile it.
_NUMBA = {"resolve_module_constants", "resolve_func_from_module", "find_callname", "get_getattr", "_infer_getattr"}
_SCOPES = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda)


def is_probe(frame: FrameType) -> bool:
    """True for a library's `hasattr`, `getattr`, or `try` that expects the name to be missing."""
    code = frame.f_code
    if code.co_name in _NUMBA and str(frame.f_globals.get("__name__")).startswith("numba."):
        return False
    return not is_users(code.co_filename) and _probes(code, code.co_filename, frame.f_lasti, frame.f_lineno)


@lru_cache(maxsize=4096)
def _probes(code: CodeType, filename: str, offset: int, line: int) -> bool:
    instruction = [each for each in dis.get_instructions(code) if each.offset <= offset][-1]
    error = _RAISES.get(instruction.opname)
    if error is None:
        return True
    try:
        tree = ast.parse("".join(linecache.getlines(filename)))
    except (SyntaxError, ValueError):
        return False
    return line in _guarded_lines(tree, error)


def _guarded_lines(tree: ast.AST, error: str) -> Set[int]:
    bodies = [node.body for node in ast.walk(tree) if isinstance(node, (ast.Try, ast.With)) and _expects(node, error)]
    return {line for body in bodies for statement in body for line in _lines(statement)}


def _expects(block: Any, error: str) -> bool:
    if isinstance(block, ast.With):
        words = [word for item in block.items for word in _words(item.context_expr)]
        caught = words if "suppress" in words else []
    else:
        caught = [word for each in block.handlers for word in (_words(each.type) if each.type else ["Exception"])]
    # A catch-all around a long block guards the work in it. Around one statement, it is a test.
    return error in caught or (len(block.body) == 1 and not {"Exception", "BaseException"}.isdisjoint(caught))


def _words(expression: ast.AST) -> List[str]:
    return [str(getattr(node, "id", getattr(node, "attr", ""))) for node in ast.walk(expression)]


def _lines(node: ast.AST) -> Iterator[int]:
    """Without the functions defined there, which run after the block has ended."""
    if not isinstance(node, _SCOPES):
        if hasattr(node, "lineno"):
            yield node.lineno
        for child in ast.iter_child_nodes(node):
            yield from _lines(child)
