"""Telling from a library's source whether a line tests for a name, or uses it."""

import ast
import linecache
import warnings
from functools import lru_cache
from typing import Any, FrozenSet, Iterator, Tuple

_ABSENCE = {"AttributeError", "ImportError", "ModuleNotFoundError"}
_ANYTHING = {"Exception", "BaseException"}
_SIMPLE = ast.Import, ast.ImportFrom, ast.Assign, ast.Expr, ast.Return
#: A block that catches everything is a test only if it is this short. A longer one guards real work.
_SHORT = 3
Probes = Iterator[Tuple[int, str]]


@lru_cache(maxsize=None)
def is_probe(filename: str, line: int, name: str) -> bool:
    """Whether this line asks for `name`, spelt out, and is ready to hear no."""
    nearby = linecache.getlines(filename)[max(line - 20, 0) : line + 20]
    return any(name in text for text in nearby) and (line, name) in _probes_in(filename)


@lru_cache(maxsize=32)
def _probes_in(filename: str) -> FrozenSet[Tuple[int, str]]:
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # Of the file's own escapes, which its import has reported.
            tree = ast.parse("".join(linecache.getlines(filename)))
    except (SyntaxError, ValueError):  # The file has changed since it was imported.
        return frozenset()
    return frozenset(probe for node in ast.walk(tree) for probe in _probes_at(node))


def _probes_at(node: Any) -> Probes:
    if isinstance(node, ast.Call) and (getattr(node.func, "id", ""), len(node.args)) in (
        ("hasattr", 2),
        ("getattr", 3),
    ):
        yield from _on_each_line(node, _text(node.args[1]))
    elif isinstance(node, ast.Compare) and isinstance(node.ops[0], (ast.In, ast.NotIn)):  # "silu" in dir(F)
        yield from _on_each_line(node, _text(node.left))
    elif isinstance(node, ast.Try) and any(_expects_absence(handler, node) for handler in node.handlers):
        for statement in node.body:
            yield from _names_read(statement)


def _expects_absence(handler: ast.ExceptHandler, block: ast.Try) -> bool:
    if isinstance(handler.body[-1], ast.Raise):
        return False
    caught = {getattr(each, "id", "") for each in ast.walk(handler.type)} if handler.type else _ANYTHING
    is_short = len(block.body) <= _SHORT and all(isinstance(statement, _SIMPLE) for statement in block.body)
    return bool(caught & _ABSENCE or (caught & _ANYTHING and is_short))


def _names_read(node: Any) -> Probes:
    if isinstance(node, (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda)):
        return  # It runs later, outside the block.
    if isinstance(node, ast.ImportFrom):
        for alias in node.names:
            yield from _on_each_line(node, alias.name)
    elif isinstance(node, ast.Attribute):
        yield from _on_each_line(node, node.attr)
    for child in ast.iter_child_nodes(node):
        yield from _names_read(child)


def _on_each_line(node: Any, name: str) -> Probes:
    """Pythons disagree on which of an expression's lines is the running one."""
    last = getattr(node, "end_lineno", None) or max(getattr(each, "lineno", 0) for each in ast.walk(node))
    return ((line, name) for line in range(node.lineno, last + 1) if name)


def _text(node: Any) -> str:
    value = vars(node).get("value", vars(node).get("s"))  # `s` before Python 3.8.
    return value if isinstance(value, str) else ""
