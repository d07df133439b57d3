"""Which lines test for a name, a module or a keyword, and are ready to hear that there is none."""

import ast
from functools import lru_cache
from typing import Any, Dict, FrozenSet, Iterator, List, NamedTuple, Optional, Set, Tuple

from .blocks import last_name, parse, run_within, source_of
from .fallbacks import (
    MISSING_ATTRIBUTE,
    MISSING_IMPORTED_NAME,
    MISSING_MODULE,
    MISSING_PARAMETER,
    catches,
    fallback_for,
    gives_up,
    last_line,
    retried_errors,
)
from .nodes import FUNCTIONS, text_of


class Probe(NamedTuple):
    """The statement that holds the test and the program's own branch: its lines, and the names that it binds."""

    first: int
    last: int
    binds: FrozenSet[str]


def probe_at(filename: str, module_globals: Any, line: int, kind: str, name: str) -> Optional[Probe]:
    """`kind` is how the line asks: by an "attribute", an "import", a "call" such as `hasattr`, or a "keyword".

    By an "argument", it calls the function `name` with a value that bare Python refuses with a TypeError.
    """
    source = source_of(filename, module_globals)
    statement = _probes_in(source).get((line, kind, name)) if name.rpartition(".")[2] in source else None
    return None if statement is None else probe_in(statement, name)


def probe_in(statement: Any, name: str) -> Probe:
    nodes: List[Any] = list(ast.walk(statement))
    binds = {node.id for node in nodes if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)}
    return Probe(statement.lineno, last_line(statement), frozenset(binds | _imported_by(nodes) | {name}))


@lru_cache(maxsize=8)
def _probes_in(source: str) -> Dict[Tuple[int, str, str], Any]:
    found = {}
    pending: List[Any] = [(parse(source), None, ())]
    demanded: Set[Any] = set()
    for node, statement, blocks in pending:  # `blocks` are those whose errors are caught, innermost first.
        statement = node if isinstance(node, ast.stmt) else statement
        demanded.update(_demanded_by(node))
        for kind, name, errors in _questions(node):
            if errors is None:  # It raises nothing, as `hasattr` does.
                block = None if node in demanded else statement
            else:
                block = _block_that_expects(errors, node, blocks)
            if block:  # Pythons disagree on which of an expression's lines is the running one.
                found.update({(line, kind, name): block for line in range(node.lineno, last_line(node) + 1)})
        guarded = node.body if catches(node) else ()
        runs_later = isinstance(node, FUNCTIONS)
        for child in ast.iter_child_nodes(node):
            pending.append((child, statement, () if runs_later else (node, *blocks) if child in guarded else blocks))
    return found


def _questions(node: Any) -> Iterator[Tuple[str, str, Optional[FrozenSet[str]]]]:
    """What a node spells out, and the errors that it raises without it. None if it raises none."""
    if isinstance(node, ast.Attribute):
        yield "attribute", node.attr, MISSING_ATTRIBUTE
    elif isinstance(node, (ast.Import, ast.ImportFrom)):
        is_from = isinstance(node, ast.ImportFrom)
        for path in [getattr(node, "module") or ""] if is_from else [alias.name for alias in node.names]:
            yield from (("import", module, MISSING_MODULE) for module in _with_parents(path))
        yield from (("import", alias.name, MISSING_IMPORTED_NAME) for alias in node.names if is_from)
    elif isinstance(node, ast.Compare) and isinstance(node.ops[0], (ast.In, ast.NotIn)):  # "silu" in dir(F)
        yield "call", text_of(node.left), None
    elif isinstance(node, ast.Call):
        function, texts = last_name(node.func), [*map(text_of, node.args), "", ""]
        yield from (("keyword", each.arg, MISSING_PARAMETER) for each in node.keywords if each.arg)
        yield "argument", function, MISSING_PARAMETER
        if function in ("hasattr", "getattr"):
            yield "call", texts[1], MISSING_ATTRIBUTE if function == "getattr" and len(node.args) == 2 else None
        elif function in ("import_module", "__import__", "find_spec"):
            errors = None if function == "find_spec" else MISSING_MODULE
            yield from (("call", module, errors) for module in _with_parents(texts[0]))


def _block_that_expects(errors: FrozenSet[str], node: Any, blocks: Any) -> Any:
    """The one that is there for this very error, and not merely for whatever may go wrong in it. Else None."""
    fallback = fallback_for(errors, blocks)
    if fallback is None:
        return None
    block, caught = fallback.block, fallback.catch.errors
    is_retried = caught & retried_errors(block, last_name(getattr(node, "func", node)))
    return block if caught & errors or is_retried or not _guards_work(block, node) else None


def _guards_work(block: Any, node: Any) -> bool:
    """A catch-all around a call is there for what the call does. An import stays a test unless a call uses it."""
    calls = [each for each in run_within(block.body) if isinstance(each, ast.Call) and each is not node]
    if isinstance(node, (ast.Import, ast.ImportFrom)):
        return any(getattr(each, "id", None) in _imported_by([node]) for call in calls for each in ast.walk(call))
    return bool(calls) or (isinstance(node, ast.Call) and bool(node.keywords))


def _demanded_by(node: Any) -> Iterator[Any]:
    """The tests that must be true, or else the program only raises or exits."""
    if isinstance(node, ast.Assert):
        yield from _must_be(node.test, True)
    elif isinstance(node, ast.If) and gives_up(node.body) != gives_up(node.orelse):
        yield from _must_be(node.test, gives_up(node.orelse))


def _must_be(test: Any, value: bool) -> Iterator[Any]:
    if isinstance(test, ast.UnaryOp) and isinstance(test.op, ast.Not):
        yield from _must_be(test.operand, not value)
    elif isinstance(test, ast.BoolOp) and isinstance(test.op, ast.And) == value:
        yield from (demand for each in test.values for demand in _must_be(each, value))
    elif isinstance(test, ast.Compare):
        yield from [test] if isinstance(test.ops[0], ast.In) == value else ()
    elif value and last_name(getattr(test, "func", None)) == "hasattr":
        yield test


def _imported_by(nodes: List[Any]) -> Set[str]:
    imports = [node for node in nodes if isinstance(node, (ast.Import, ast.ImportFrom))]
    return {alias.asname or alias.name.partition(".")[0] for node in imports for alias in node.names}


def _with_parents(path: str) -> List[str]:
    return [path.rsplit(".", count)[0] for count in range(path.count(".") + 1)]
