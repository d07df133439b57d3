"""Whether a line has a fallback: which errors its `try` and `suppress` blocks survive, and which calls they retry.

The running program, `check` and `install` all ask here.
"""

import ast
import re
from typing import Any, FrozenSet, Iterable, List, NamedTuple, Optional, Sequence, Set

from .blocks import walk_outside_functions
from .nodes import FUNCTIONS, IMPORTS, NOT_CONSTANT, TRY, binding_of, function_called, last_name, literal, variable_name

# An error is given as the set of class names under which a handler catches it.
ANYTHING = frozenset({"Exception", "BaseException"})
MISSING_MODULE = frozenset({"ImportError", "ModuleNotFoundError"})
MISSING_IMPORTED_NAME = frozenset({"ImportError"})
MISSING_ATTRIBUTE = frozenset({"AttributeError"})
MISSING_PARAMETER = frozenset({"TypeError"})

_EXIT_FUNCTIONS = {"exit", "_exit", "quit"}
_SIMPLE_STATEMENTS = ast.Assign, ast.AnnAssign, ast.AugAssign, ast.Expr, ast.Return
#: A handler that makes its result with one of these functions skips the batch, and does not compute it another way.
_MAKES_A_PLACEHOLDER = re.compile(r"(new_)?(zeros|ones|full|empty|tensor|rand|randn)(_like)?|\w*Tensor|clone|detach")


def ends_in_raise_or_exit(statements: Sequence[ast.stmt]) -> bool:
    if not statements:
        return False
    last = statements[-1]
    if isinstance(last, ast.Raise):
        return True
    expression = getattr(last, "value", None)
    return last_name(function_called(expression)) in _EXIT_FUNCTIONS


class Catch(NamedTuple):
    """An `except` clause, or a call of `contextlib.suppress`."""

    errors: FrozenSet[str]
    #: Whether the program carries on afterwards.
    survives: bool


def catches(node: ast.AST) -> List[Catch]:
    """One for each handler of a `try`, or each `suppress` of a `with`, in order. Other nodes have none."""
    found = []
    if isinstance(node, TRY):
        for handler in node.handlers:
            errors = _class_names([handler.type]) if handler.type else ANYTHING
            found.append(Catch(errors, survives=not ends_in_raise_or_exit(handler.body)))
    elif isinstance(node, ast.With):
        for item in node.items:
            manager = item.context_expr
            if isinstance(manager, ast.Call) and last_name(manager.func) == "suppress":
                found.append(Catch(_class_names(manager.args), survives=True))
    return found


def _class_names(expressions: Sequence[ast.AST]) -> FrozenSet[str]:
    """A constant such as `ERRORS = (AttributeError, TypeError)` counts for the classes that it holds."""
    nodes = [node for expression in expressions for node in ast.walk(expression)]
    constants = [value for value in map(binding_of, nodes) if isinstance(value, (ast.Tuple, ast.Name, ast.Attribute))]
    nodes += [node for constant in constants for node in ast.walk(constant)]
    return frozenset(map(last_name, nodes))


class Fallback(NamedTuple):
    #: The `try` or `with` statement.
    block: Any
    catch: Catch


def fallback_for(errors: FrozenSet[str], blocks: Iterable[Any]) -> Optional[Fallback]:
    """Where such an error is caught, if the program then carries on. `blocks` are those around it, innermost first."""
    for block in blocks:
        for catch in catches(block):
            if catch.errors & (errors | ANYTHING):
                return Fallback(block, catch) if catch.survives else None
    return None


def block_that_expects(errors: FrozenSet[str], node: Any, blocks: Any) -> Any:
    """The block that is there for this very error, and not merely for whatever may go wrong in it. Else None."""
    fallback = fallback_for(errors, blocks)
    if fallback is None:
        return None
    block, caught = fallback.block, fallback.catch.errors
    if caught & errors:  # The handler names the error.
        return block
    # Otherwise the handler is a catch-all, and what the block does must show its purpose.
    function = last_name(function_called(node) or node)
    if caught & retried_errors(block, function):
        return block
    return None if _does_more_than_look_up(block, node) else block


def _does_more_than_look_up(block: Any, node: Any) -> bool:
    """Whether a catch-all block makes a call whose failure it may be there for."""
    other_calls = [each for each in walk_outside_functions(block.body) if isinstance(each, ast.Call)]
    other_calls = [call for call in other_calls if call is not node]
    if isinstance(node, IMPORTS):  # Only a call that uses what was imported counts.
        imported = names_imported_by([node])
        return any(variable_name(each) in imported for call in other_calls for each in ast.walk(call))
    if isinstance(node, ast.Call) and node.keywords:
        return True
    return bool(other_calls)


def names_imported_by(nodes: List[Any]) -> Set[str]:
    imports = [node for node in nodes if isinstance(node, IMPORTS)]
    return {alias.asname or alias.name.partition(".")[0] for node in imports for alias in node.names}


def blocks_around(tree: Any, line: int) -> List[Any]:
    """The `try` and `suppress` blocks that would catch an error on this line, innermost first."""
    blocks: List[Any] = []
    statement = _child_on_line(tree, line)
    while statement is not None:
        if isinstance(statement, FUNCTIONS):
            blocks = []  # A block around a definition has ended by the time that the function runs.
        elif catches(statement) and line <= last_line(statement.body[-1]):
            blocks.insert(0, statement)
        statement = _child_on_line(statement, line)
    return blocks


def _child_on_line(parent: Any, line: int) -> Any:
    """The statement or `except` clause directly inside `parent` that holds the line, or None."""
    for child in ast.iter_child_nodes(parent):
        if isinstance(child, (ast.stmt, ast.ExceptHandler)) and child.lineno <= line <= last_line(child):
            return child
    return None


def last_line(node: Any) -> int:
    """Before Python 3.8, a node knows only the line on which it starts."""
    return getattr(node, "end_lineno", None) or max(getattr(each, "lineno", 0) for each in ast.walk(node))


def retried_errors(block: Any, function: str) -> FrozenSet[str]:
    """The errors after which a `try` makes its one call, of `function`, another way. Empty for any other block."""
    statement = _only_statement_of(block)
    calls = _calls_in([statement]) if statement else []
    if not calls:
        return frozenset()
    # If no call has that name, the function was imported under another one. It is then taken to be the outermost call.
    calls_by_name = [call for call in calls if last_name(call.func) == function]
    call = calls_by_name[0] if calls_by_name else calls[0]

    errors: Set[str] = set()
    for handler, catch in zip(block.handlers, catches(block)):
        if _calls_the_same_function(handler, call) or _computes_the_same_result(handler, statement, call):
            errors |= catch.errors
    return frozenset(errors)


def try_around(tree: Any, line: int) -> Any:
    """The innermost block around the line, if that is a `try` with a single statement. Else None."""
    blocks = blocks_around(tree, line)
    if blocks and _only_statement_of(blocks[0]):
        return blocks[0]
    return None


def _only_statement_of(block: Any) -> Any:
    """The one simple statement of a `try`, or None. A `with` around it and a flag beside it do not count."""
    if not isinstance(block, TRY):
        return None
    body = block.body
    while len(body) == 1 and isinstance(body[0], ast.With):
        body = body[0].body
    statements = [statement for statement in body if not _sets_a_flag(statement)]
    if len(statements) == 1 and isinstance(statements[0], _SIMPLE_STATEMENTS):
        return statements[0]
    return None


def _sets_a_flag(statement: ast.stmt) -> bool:
    """As `is_old = True` does."""
    return isinstance(statement, ast.Assign) and isinstance(literal(statement.value), bool)


def _calls_the_same_function(handler: ast.ExceptHandler, call: ast.Call) -> bool:
    """Whether the handler gives the call's input to that function again."""
    for retry in _calls_in(handler.body):
        if last_name(retry.func) == last_name(call.func) and _has_the_same_input(call, retry):
            return True
    return False


def _computes_the_same_result(handler: ast.ExceptHandler, statement: Any, call: ast.Call) -> bool:
    """Whether the handler gives the call's input to another function, and assigns or returns as `statement` does."""
    if isinstance(statement, ast.Expr) or not call.args:
        return False
    for other in walk_outside_functions(handler.body):
        if type(other) is not type(statement) or _targets(other) != _targets(statement):
            continue
        calls = _calls_in([other])
        makes_a_placeholder = any(_MAKES_A_PLACEHOLDER.fullmatch(last_name(each.func)) for each in calls)
        if calls and not makes_a_placeholder and _has_the_same_input(call, calls[0]):
            return True
    return False


def _has_the_same_input(call: ast.Call, retry: ast.Call) -> bool:
    """A handler that goes on to the next sample, or to a default one, does not use the same input."""
    main_input = _main_input(call)
    if main_input is None:
        return True
    wanted = ast.dump(main_input)
    return any(ast.dump(node) == wanted for node in ast.walk(retry))


def _main_input(call: ast.Call) -> Optional[ast.AST]:
    """The `x` of `torch.stft(x, 512)`, and also of `x.stft(512)` and `x.inverse()`."""
    first = call.args[0] if call.args else None
    if isinstance(call.func, ast.Attribute) and (first is None or literal(first) is not NOT_CONSTANT):
        return call.func.value
    return first


def _calls_in(nodes: Any) -> List[ast.Call]:
    """An outer call comes before those in its arguments."""
    return [node for node in walk_outside_functions(nodes) if isinstance(node, ast.Call)]


def _targets(statement: Any) -> List[str]:
    """What the statement assigns to, in a form that can be compared."""
    if isinstance(statement, ast.Assign):
        return [ast.dump(target) for target in statement.targets]
    if isinstance(statement, (ast.AnnAssign, ast.AugAssign)):
        return [ast.dump(statement.target)]
    return []
