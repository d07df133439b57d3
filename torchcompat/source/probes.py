"""Finding probes: the lines that test for a name, a module or a keyword, and have a branch for its absence.

`hasattr(torch, "rfft")` is a probe, and so is `torch.rfft` under `except AttributeError`.
"""

import ast
from collections import deque
from functools import lru_cache
from typing import Any, Dict, FrozenSet, Iterator, List, NamedTuple, Optional, Set, Tuple

from .blocks import parse, source_of
from .fallbacks import (
    MISSING_ATTRIBUTE,
    MISSING_IMPORTED_NAME,
    MISSING_MODULE,
    MISSING_PARAMETER,
    block_that_expects,
    catches,
    ends_in_raise_or_exit,
    last_line,
    names_imported_by,
)
from .nodes import FUNCTIONS, function_called, last_name, text_of
from .paths import with_parents


class Probe(NamedTuple):
    """The statement that holds the test and the program's own branch."""

    #: Its first and last lines.
    first: int
    last: int
    #: The names that it assigns or imports, and the name that it tests for.
    binds: FrozenSet[str]


class _Lookup(NamedTuple):
    """A name that a node asks for, and that may be missing."""

    #: See `probe_at`.
    kind: str
    name: str
    #: What the node raises if the name is missing. None if it raises nothing, as with `hasattr`.
    errors: Optional[FrozenSet[str]]


class _Visit(NamedTuple):
    node: Any
    #: The innermost statement that holds the node, which may be the node itself.
    statement: Any
    #: The `try` and `suppress` blocks that would catch its errors, innermost first.
    blocks: Tuple[Any, ...]


def probe_at(filename: str, module_globals: Any, line: int, kind: str, name: str) -> Optional[Probe]:
    """The probe for `name` on this line, if there is one. `kind` is how the line asks for the name:

    "attribute"   torch.name
    "import"      import name, or from torch import name
    "call"        hasattr(torch, "name"), import_module("name"), "name" in dir(torch) and the like
    "keyword"     function(name=1)
    "argument"    name(value), with a value that unpatched Python refuses with a TypeError
    """
    source = source_of(filename, module_globals)
    if name.rpartition(".")[2] not in source:  # This saves parsing the file.
        return None
    statement = _probes_in(source).get((line, kind, name))
    return None if statement is None else probe_in(statement, name)


def probe_in(statement: Any, name: str) -> Probe:
    nodes: List[Any] = list(ast.walk(statement))
    assigned = {node.id for node in nodes if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)}
    return Probe(statement.lineno, last_line(statement), frozenset(assigned | names_imported_by(nodes) | {name}))


@lru_cache(maxsize=8)
def _probes_in(source: str) -> Dict[Tuple[int, str, str], Any]:
    """The statement of each probe, by line, kind and name."""
    probes = {}
    # A test that the program insists on is no probe, since it has no branch that works without the name.
    required_tests: Set[Any] = set()
    for node, statement, blocks in _walk_with_blocks(parse(source)):
        required_tests.update(_tests_required_by(node))
        for lookup in _lookups(node):
            if lookup.errors is not None:
                probe = block_that_expects(lookup.errors, node, blocks)
            else:
                probe = None if node in required_tests else statement
            if probe is not None:
                # Python releases disagree on which line of a long expression is the running one, so each is listed.
                for line in range(node.lineno, last_line(node) + 1):
                    probes[line, lookup.kind, lookup.name] = probe
    return probes


def _walk_with_blocks(tree: ast.AST) -> Iterator[_Visit]:
    """As `ast.walk`, so a node comes before those inside it."""
    pending = deque([_Visit(tree, None, ())])
    while pending:
        parent = pending.popleft()
        yield parent
        protected = parent.node.body if catches(parent.node) else ()
        for child in ast.iter_child_nodes(parent.node):
            blocks = parent.blocks
            if isinstance(parent.node, FUNCTIONS):
                blocks = ()  # A block around a definition has ended by the time that the function runs.
            elif child in protected:
                blocks = (parent.node, *blocks)
            pending.append(_Visit(child, child if isinstance(child, ast.stmt) else parent.statement, blocks))


def _lookups(node: Any) -> Iterator[_Lookup]:
    if isinstance(node, ast.Attribute):
        yield _Lookup("attribute", node.attr, MISSING_ATTRIBUTE)
    elif isinstance(node, ast.Import):
        for alias in node.names:
            for module in with_parents(alias.name):
                yield _Lookup("import", module, MISSING_MODULE)
    elif isinstance(node, ast.ImportFrom):
        for module in with_parents(node.module or ""):
            yield _Lookup("import", module, MISSING_MODULE)
        for alias in node.names:
            yield _Lookup("import", alias.name, MISSING_IMPORTED_NAME)
    elif isinstance(node, ast.Compare) and isinstance(node.ops[0], (ast.In, ast.NotIn)):  # "silu" in dir(F)
        yield _Lookup("call", text_of(node.left), None)
    elif isinstance(node, ast.Call):
        yield from _lookups_of_call(node)


def _lookups_of_call(call: ast.Call) -> Iterator[_Lookup]:
    function = last_name(call.func)
    for keyword in call.keywords:
        if keyword.arg:
            yield _Lookup("keyword", keyword.arg, MISSING_PARAMETER)
    yield _Lookup("argument", function, MISSING_PARAMETER)

    if function in ("hasattr", "getattr"):
        has_no_default = function == "getattr" and len(call.args) == 2
        yield _Lookup("call", _text_argument(call, 1), MISSING_ATTRIBUTE if has_no_default else None)
    elif function in ("import_module", "__import__", "find_spec"):
        for module in with_parents(_text_argument(call, 0)):
            yield _Lookup("call", module, None if function == "find_spec" else MISSING_MODULE)


def _text_argument(call: ast.Call, position: int) -> str:
    return text_of(call.args[position]) if position < len(call.args) else ""


def _tests_required_by(node: Any) -> Iterator[Any]:
    """The tests for a name that must find it, because an `assert` or `if` otherwise raises or exits."""
    if isinstance(node, ast.Assert):
        yield from _tests_required_for(node.test, True)
    elif isinstance(node, ast.If):
        fails_if_true = ends_in_raise_or_exit(node.body)
        fails_if_false = ends_in_raise_or_exit(node.orelse)
        if fails_if_true and not fails_if_false:
            yield from _tests_required_for(node.test, False)
        elif fails_if_false and not fails_if_true:
            yield from _tests_required_for(node.test, True)


def _tests_required_for(expression: Any, outcome: bool) -> Iterator[Any]:
    """The tests in the expression that must find their name for it to have this outcome."""
    if isinstance(expression, ast.UnaryOp) and isinstance(expression.op, ast.Not):
        yield from _tests_required_for(expression.operand, not outcome)
    elif isinstance(expression, ast.BoolOp):
        # Every operand must have the outcome for an `and` to be true, and for an `or` to be false.
        if isinstance(expression.op, ast.And if outcome else ast.Or):
            for operand in expression.values:
                yield from _tests_required_for(operand, outcome)
    elif isinstance(expression, ast.Compare):
        if isinstance(expression.ops[0], ast.In if outcome else ast.NotIn):
            yield expression
    elif outcome and last_name(function_called(expression)) == "hasattr":
        yield expression
