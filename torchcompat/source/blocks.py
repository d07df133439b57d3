"""The source and the tree of a file of the running program. Importing `ast` takes time, so import this late."""

import ast
import linecache
import sys
import warnings
from functools import lru_cache
from typing import Any, Dict, Iterator, Optional, Sequence

from .nodes import FUNCTIONS, last_name, variable_name


def source_of(filename: str, module_globals: Optional[Dict[str, Any]] = None) -> str:
    """With `module_globals`, linecache can also find the source of a module in a zip archive."""
    # The code of `python -c` is kept only in sys.orig_argv, which came with Python 3.10.
    command = getattr(sys, "orig_argv", [])
    if filename == "<string>" and "-c" in command[:-1]:
        return command[command.index("-c") + 1]
    return "".join(linecache.getlines(filename, module_globals))


@lru_cache(maxsize=4)  # Trees are large, and the questions about one file come together.
def parse(text: str) -> ast.AST:
    """Callers share the tree, and must not change it. It is empty if the file has been edited and no longer parses."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # Importing the file has already warned of its bad escapes.
            tree = ast.parse(text)
    except (SyntaxError, ValueError):
        return ast.parse("")
    _bind_constants_of_errors(tree)
    return tree


def _bind_constants_of_errors(tree: ast.Module) -> None:
    """For `except ERRORS`, after `ERRORS = (AttributeError, TypeError)`. `check` has this from its binder."""
    constants = {}
    for statement in tree.body:
        if isinstance(statement, ast.Assign):
            classes = getattr(statement.value, "elts", [statement.value])
            if any(last_name(each).endswith(("Error", "Exception")) for each in classes):
                constants[variable_name(statement.targets[0])] = statement.value
    for node in ast.walk(tree) if constants else ():
        if isinstance(node, ast.Name) and node.id in constants:
            setattr(node, "binding", constants[node.id])


def walk_outside_functions(nodes: Sequence[ast.AST]) -> Iterator[ast.AST]:
    """These nodes and all below them, except the functions defined there, whose bodies run at another time."""
    pending = list(nodes)
    while pending:
        node = pending.pop()
        if not isinstance(node, FUNCTIONS):
            yield node
            pending += ast.iter_child_nodes(node)
