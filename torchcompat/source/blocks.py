"""Reading a program's source, and what its `try` and `suppress` blocks expect. It needs `ast`, so import it late."""

import ast
import linecache
import sys
import warnings
from functools import lru_cache
from typing import Any, Dict, FrozenSet, Iterator, List, NamedTuple, Optional, Sequence

from .nodes import FUNCTIONS

ANYTHING = frozenset({"Exception", "BaseException"})
IMPORT_ERRORS = frozenset({"ImportError", "ModuleNotFoundError"})
_LEAVING = {"exit", "_exit", "quit"}


def source_of(filename: str, module_globals: Optional[Dict[str, Any]] = None) -> str:
    """`module_globals` lead to the source of a module in an archive."""
    words = getattr(sys, "orig_argv", [])  # From Python 3.10. Only there is the code of `-c` to be had.
    if filename == "<string>" and "-c" in words[:-1]:
        return words[words.index("-c") + 1]
    return "".join(linecache.getlines(filename, module_globals))


@lru_cache(maxsize=4)  # Trees are large, and the questions about a file come together.
def parse(text: str) -> ast.AST:
    """Callers share the tree, and must not change it. It is empty if the text is no longer Python."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # Of the file's own escapes, which its import has reported.
            return ast.parse(text)
    except (SyntaxError, ValueError):
        return ast.parse("")


def last_name(node: Any) -> str:
    """The `b` of `a.b` or of `b`. Empty for anything else."""
    return getattr(node, "attr", "") or getattr(node, "id", "")


def gives_up(statements: Sequence[ast.stmt]) -> bool:
    """Whether they end by raising or exiting, so that the program demands what led there."""
    last = statements[-1] if statements else None
    return isinstance(last, ast.Raise) or last_name(getattr(getattr(last, "value", None), "func", None)) in _LEAVING


class Catch(NamedTuple):
    errors: FrozenSet[str]
    survives: bool


def catches(node: ast.AST) -> List[Catch]:
    """One for each handler of a `try`, or `suppress` of a `with`, in order. No other node has any."""
    if isinstance(node, ast.Try):
        return [
            Catch(_names([each.type]) if each.type else ANYTHING, not gives_up(each.body)) for each in node.handlers
        ]
    managers = [item.context_expr for item in node.items] if isinstance(node, ast.With) else []
    calls = [each for each in managers if isinstance(each, ast.Call) and last_name(each.func) == "suppress"]
    return [Catch(_names(call.args), True) for call in calls]


def _names(expressions: Sequence[ast.AST]) -> FrozenSet[str]:
    return frozenset(last_name(node) for expression in expressions for node in ast.walk(expression))


def run_within(nodes: Sequence[ast.AST]) -> Iterator[ast.AST]:
    """These nodes and all below, without the functions defined there, which run after the block has ended."""
    pending = list(nodes)
    while pending:
        node = pending.pop()
        if not isinstance(node, FUNCTIONS):
            yield node
            pending += ast.iter_child_nodes(node)
