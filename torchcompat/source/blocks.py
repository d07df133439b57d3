"""Reading a program's source. It needs `ast`, so import it late."""

import ast
import linecache
import sys
import warnings
from functools import lru_cache
from typing import Any, Dict, Iterator, Optional, Sequence

from .nodes import FUNCTIONS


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


def run_within(nodes: Sequence[ast.AST]) -> Iterator[ast.AST]:
    """These nodes and all below, without the functions defined there, which run after the block has ended."""
    pending = list(nodes)
    while pending:
        node = pending.pop()
        if not isinstance(node, FUNCTIONS):
            yield node
            pending += ast.iter_child_nodes(node)
