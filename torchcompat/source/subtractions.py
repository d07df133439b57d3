"""A fallback that is spelt with operators, as in `try: 1 - mask` with `except RuntimeError: ~mask`."""

import ast
from typing import Any, FrozenSet, Set

from .blocks import last_name, run_within
from .fallbacks import catches

_OPERATORS = ast.Sub, ast.Invert, ast.BitXor
_FUNCTIONS = {"logical_not", "bitwise_not", "logical_xor", "eq"}


def errors_after_subtraction(block: Any) -> FrozenSet[str]:
    """Those after which a `try` inverts or subtracts again what its one statement subtracts. `block` may be None."""
    if block is None:
        return frozenset()
    differences = [_names_in(node) for node in run_within(block.body) if isinstance(getattr(node, "op", None), ast.Sub)]
    errors: Set[str] = set()
    for handler, catch in zip(block.handlers, catches(block)):
        attempts = [_names_in(node) for node in run_within(handler.body) if _inverts_or_subtracts(node)]
        if catch.survives and any(difference & attempt for difference in differences for attempt in attempts):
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
