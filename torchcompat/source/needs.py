"""What each import statement asks for, and whether the code can do without it."""

import ast
from typing import Iterator, List, NamedTuple, Optional, Tuple

from .fallbacks import MISSING_MODULE, catches, fallback_for
from .nodes import Node
from .scopes import Imported


class Need(NamedTuple):
    file: str
    cell: Optional[int]
    line: int
    #: "a.b" in `from a.b import c`, whose `path` is "a.b.c".
    module: str
    path: str
    level: int
    #: Whether a test decides if it runs.
    in_branch: bool
    #: Whether the program goes on if it fails.
    optional: bool
    #: For an import in a handler, the modules whose absence leads there.
    instead_of: Tuple[str, ...]


def need_of(node: Node, imported: Imported) -> Need:
    in_branch = optional = False
    instead_of: List[str] = []
    for guard in conditions_around(node):
        if isinstance(guard, ast.expr):
            in_branch |= not is_main_test(guard)
        elif any(node in handler.body for handler in getattr(guard, "handlers", ())):
            instead_of = [name for each in guard.body for name in _modules_of(each)]
            optional |= not instead_of
        else:
            optional |= fallback_for(MISSING_MODULE, [guard]) is not None
    module = getattr(node, "module", imported.path) or ""
    where = imported.module.path, node.place.cell, node.lineno
    return Need(*where, module, imported.path, imported.level, in_branch, optional, tuple(instead_of))


def is_main_test(test: Node) -> bool:
    """Whether it is `__name__ == "__main__"`."""
    return getattr(getattr(test, "left", None), "id", "") == "__name__"


def conditions_around(node: Node) -> Iterator[Node]:
    """The tests, and the `try` and `with` statements, that the node is under."""
    place = node.place
    while place.outer is not None:
        yield place.guard
        place = place.outer


def always_runs(node: Node) -> bool:
    """Whether it is under no test, and nothing would survive its failure."""
    return not any(
        isinstance(each, ast.expr) or any(c.survives for c in catches(each)) for each in conditions_around(node)
    )


def _modules_of(statement: Node) -> List[str]:
    if type(statement) is ast.ImportFrom:
        return [] if statement.level else [str(statement.module)]
    return [alias.name for alias in statement.names] if type(statement) is ast.Import else []
