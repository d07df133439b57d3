"""A fallback that is spelt with operators, as in `try: 1 - mask` with `except RuntimeError: ~mask`."""

import ast
from typing import Any, FrozenSet, Set

from .blocks import walk_outside_functions
from .fallbacks import catches
from .nodes import last_name

_OPERATORS = ast.Sub, ast.Invert, ast.BitXor
_FUNCTIONS = {"logical_not", "bitwise_not", "logical_xor", "eq"}


def errors_after_subtraction(block: Any) -> FrozenSet[str]:
    """The errors after which a `try` inverts or subtracts again a variable that its body subtracts.

    `block` may be None.
    """
    if block is None:
        return frozenset()
    subtracted: Set[str] = set()
    for node in walk_outside_functions(block.body):
        if isinstance(getattr(node, "op", None), ast.Sub):
            subtracted |= _names_in(node)

    errors: Set[str] = set()
    for handler, catch in zip(block.handlers, catches(block)):
        retries = [node for node in walk_outside_functions(handler.body) if _inverts_or_subtracts(node)]
        if catch.survives and any(subtracted & _names_in(retry) for retry in retries):
            errors |= catch.errors
    return frozenset(errors)


def _inverts_or_subtracts(node: ast.AST) -> bool:
    if isinstance(node, ast.Compare):  # mask == 0
        return isinstance(node.ops[0], ast.Eq)
    if isinstance(node, ast.Call):
        return last_name(node.func) in _FUNCTIONS
    return isinstance(getattr(node, "op", None), _OPERATORS)


def _names_in(expression: ast.AST) -> Set[str]:
    return {node.id for node in ast.walk(expression) if isinstance(node, ast.Name)}
