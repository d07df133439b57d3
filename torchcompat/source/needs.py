"""What each import statement needs, and whether the program can do without it."""

import ast
from typing import Iterator, List, NamedTuple, Optional, Tuple

from .fallbacks import MISSING_MODULE, catches, fallback_for
from .nodes import Node, is_main_test
from .scopes import Imported


class Need(NamedTuple):
    """One name that an import statement imports."""

    file: str
    cell: Optional[int]
    line: int
    #: "a.b" in `from a.b import c`, whose `path` is "a.b.c".
    module: str
    path: str
    #: The number of leading dots of a relative import.
    level: int
    #: Whether an `if` decides that the statement runs. That of `__name__ == "__main__"` does not count.
    in_branch: bool
    #: Whether the program goes on if the import fails.
    optional: bool
    #: For an import in an `except` clause, the dotted names that each `try` around it imports first.
    instead_of: Tuple[Tuple[str, ...], ...]

    @property
    def package(self) -> str:
        """The top-level module: "a" in `from a.b import c`."""
        return self.module.partition(".")[0]

    @property
    def tried_first(self) -> List[str]:
        return [path for paths in self.instead_of for path in paths]


def need_of(node: Node, imported: Imported) -> Need:
    in_branch = False
    optional = False
    instead_of: List[Tuple[str, ...]] = []
    for condition in conditions_around(node):
        if isinstance(condition, ast.expr):
            if not is_main_test(condition):
                in_branch = True
        elif _is_in_a_handler_of(condition, node):
            paths = tuple(path for statement in condition.body for path in _paths_imported_by(statement))
            if paths:
                instead_of.insert(0, paths)
            else:  # The handler is for some other error, which may never come.
                optional = True
        elif fallback_for(MISSING_MODULE, [condition]) is not None:
            optional = True
    return Need(
        file=imported.module.path,
        cell=node.place.cell,
        line=node.lineno,
        module=getattr(node, "module", imported.path) or "",
        path=imported.path,
        level=imported.level,
        in_branch=in_branch,
        optional=optional,
        instead_of=tuple(instead_of),
    )


def conditions_around(node: Node) -> Iterator[Node]:
    """The tests, and the `try` and `with` statements, that the node is under. The innermost comes first."""
    place = node.place
    while place.outer is not None:
        yield place.condition
        place = place.outer


def is_under_a_test(node: Node) -> bool:
    return any(isinstance(condition, ast.expr) for condition in conditions_around(node))


def must_succeed(node: Node) -> bool:
    """Whether it runs under no test, and no handler would survive its failure."""
    if is_under_a_test(node):
        return False
    return not any(catch.survives for condition in conditions_around(node) for catch in catches(condition))


def _is_in_a_handler_of(block: Node, statement: Node) -> bool:
    return any(statement in handler.body for handler in getattr(block, "handlers", ()))


def _paths_imported_by(statement: Node) -> List[str]:
    """Relative imports are left out."""
    if type(statement) is ast.Import:
        return [alias.name for alias in statement.names]
    if type(statement) is ast.ImportFrom and not statement.level:
        return ["{}.{}".format(statement.module, alias.name).replace(".*", "") for alias in statement.names]
    return []
