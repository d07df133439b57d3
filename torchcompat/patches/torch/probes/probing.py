"""Telling from a library's source whether a line tests for a name, or uses it."""

import ast
import linecache
from functools import lru_cache
from typing import Any, FrozenSet, Iterator, Set, Tuple

from torchcompat.source.blocks import ANYTHING, IMPORT_ERRORS, catches, run_within, tree_of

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
    return frozenset(probe for node in ast.walk(tree_of(filename)) for probe in _probes_at(node))


def _probes_at(node: Any) -> Probes:
    if isinstance(node, ast.Call) and (getattr(node.func, "id", ""), len(node.args)) in (
        ("hasattr", 2),
        ("getattr", 3),
    ):
        yield from _on_each_line(node, _text(node.args[1]))
    elif isinstance(node, ast.Compare) and isinstance(node.ops[0], (ast.In, ast.NotIn)):  # "silu" in dir(F)
        yield from _on_each_line(node, _text(node.left))
    else:
        caught = {error for catch in catches(node) if catch.survives for error in catch.errors}
        catches_all = bool(caught & ANYTHING) and _is_short(node.body)
        for inner in run_within(node.body) if caught else ():
            yield from _names_expected_missing(inner, caught, catches_all)


def _is_short(body: Any) -> bool:
    return len(body) <= _SHORT and all(isinstance(each, _SIMPLE) for each in body)


def _names_expected_missing(node: Any, caught: Set[str], catches_all: bool) -> Probes:
    if isinstance(node, ast.ImportFrom) and (catches_all or caught & IMPORT_ERRORS):
        for alias in node.names:
            yield from _on_each_line(node, alias.name)
    elif isinstance(node, ast.Attribute) and (catches_all or "AttributeError" in caught):
        yield from _on_each_line(node, node.attr)


def _on_each_line(node: Any, name: str) -> Probes:
    """Pythons disagree on which of an expression's lines is the running one."""
    last = getattr(node, "end_lineno", None) or max(getattr(each, "lineno", 0) for each in ast.walk(node))
    return ((line, name) for line in range(node.lineno, last + 1) if name)


def _text(node: Any) -> str:
    value = vars(node).get("value", vars(node).get("s"))  # `s` before Python 3.8.
    return value if isinstance(value, str) else ""
