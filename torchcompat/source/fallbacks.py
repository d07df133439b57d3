"""Whether a line has a fallback: which errors its `try` and `suppress` blocks survive, and which calls they retry.

The running program, `check` and `install` all ask here.
"""

import ast
import re
from typing import Any, FrozenSet, Iterable, List, NamedTuple, Optional, Sequence

from .blocks import last_name, run_within
from .nodes import FUNCTIONS, NOT_CONSTANT, literal

ANYTHING = frozenset({"Exception", "BaseException"})
#: What Python raises for each kind of thing that is missing, under each name that a handler may give it.
MISSING_MODULE, MISSING_IMPORTED_NAME = frozenset({"ImportError", "ModuleNotFoundError"}), frozenset({"ImportError"})
MISSING_ATTRIBUTE, MISSING_PARAMETER = frozenset({"AttributeError"}), frozenset({"TypeError"})
_LEAVING = {"exit", "_exit", "quit"}
_SIMPLE = ast.Assign, ast.AnnAssign, ast.AugAssign, ast.Expr, ast.Return
#: A handler that fills the result with these has given up on the batch.
_PLACEHOLDER = re.compile(r"(new_)?(zeros|ones|full|empty|tensor|rand|randn)(_like)?|\w*Tensor|clone|detach")


def gives_up(statements: Sequence[ast.stmt]) -> bool:
    """Whether they end by raising or exiting, so that the program demands what led there."""
    last = statements[-1] if statements else None
    return isinstance(last, ast.Raise) or last_name(getattr(getattr(last, "value", None), "func", None)) in _LEAVING


class Catch(NamedTuple):
    errors: FrozenSet[str]
    survives: bool


def catches(node: ast.AST) -> List[Catch]:
    """One for each handler of a `try`, or `suppress` of a `with`, in order. No other node has any."""
    if isinstance(node, ast.Try):
        return [
            Catch(_names([each.type]) if each.type else ANYTHING, not gives_up(each.body)) for each in node.handlers
        ]
    managers = [item.context_expr for item in node.items] if isinstance(node, ast.With) else []
    calls = [each for each in managers if isinstance(each, ast.Call) and last_name(each.func) == "suppress"]
    return [Catch(_names(call.args), True) for call in calls]


def _names(expressions: Sequence[ast.AST]) -> FrozenSet[str]:
    return frozenset(last_name(node) for expression in expressions for node in ast.walk(expression))


class Fallback(NamedTuple):
    block: Any
    catch: Catch


def fallback_for(errors: FrozenSet[str], blocks: Iterable[Any]) -> Optional[Fallback]:
    """Where such an error is caught, if the program then carries on. `blocks` are those around it, innermost first."""
    for block in blocks:
        catch = next((catch for catch in catches(block) if catch.errors & (errors | ANYTHING)), None)
        if catch is not None:
            return Fallback(block, catch) if catch.survives else None
    return None


def blocks_around(tree: Any, line: int) -> List[Any]:
    """Those whose errors are caught, innermost first, without any outside the function that holds the line."""
    around: List[Any] = []
    statements = list(getattr(tree, "body", ()))
    while statements:
        statement = next((each for each in statements if each.lineno <= line <= last_line(each)), None)
        if isinstance(statement, FUNCTIONS):
            around = []
        elif statement is not None and catches(statement) and line <= last_line(statement.body[-1]):
            around.insert(0, statement)
        inner = ast.iter_child_nodes(statement) if statement is not None else ()
        statements = [each for each in inner if isinstance(each, (ast.stmt, ast.ExceptHandler))]
    return around


def last_line(node: Any) -> int:
    return getattr(node, "end_lineno", None) or max(getattr(each, "lineno", 0) for each in ast.walk(node))


def retried_errors(block: Any, function: str) -> FrozenSet[str]:
    """The errors after which a `try` makes its one call, of `function`, another way. Empty for any other block."""
    statement = _only_statement_of(block)
    calls = _calls_in([statement] if statement else [])
    if not calls:
        return frozenset()
    # If none has that name, it was imported under another, and is the outermost.
    call = next((each for each in calls if last_name(each.func) == function), calls[0])
    handlers = zip(block.handlers, catches(block))
    return frozenset().union(*(catch.errors for handler, catch in handlers if _repeats(handler, statement, call)))


def try_around(tree: Any, line: int) -> Any:
    """The one that does a single thing, on this line."""
    return next((block for block in blocks_around(tree, line)[:1] if _only_statement_of(block)), None)


def _only_statement_of(block: Any) -> Any:
    """A `with` around it does not count, nor does a note such as `is_old = True` beside it."""
    body = block.body if isinstance(block, ast.Try) else []
    while len(body) == 1 and isinstance(body[0], ast.With):
        body = body[0].body
    work = [each for each in body if not (isinstance(each, ast.Assign) and isinstance(literal(each.value), bool))]
    return work[0] if len(work) == 1 and isinstance(work[0], _SIMPLE) else None


def _repeats(handler: ast.ExceptHandler, statement: Any, call: ast.Call) -> bool:
    """It gives the same input to the same function, or to another one for the same result."""
    if any(
        last_name(other.func) == last_name(call.func) and _has_input_of(call, other)
        for other in _calls_in(handler.body)
    ):
        return True
    for other in run_within(handler.body):
        is_alike = type(other) is type(statement) and not isinstance(other, ast.Expr)
        calls = _calls_in([other]) if is_alike and _targets(other) == _targets(statement) else []
        is_a_placeholder = any(_PLACEHOLDER.fullmatch(last_name(each.func)) for each in calls)
        if calls and call.args and not is_a_placeholder and _has_input_of(call, calls[0]):
            return True
    return False


def _has_input_of(call: ast.Call, other: ast.Call) -> bool:
    """A handler that goes on to the next sample, or to a default one, does not."""
    is_on_a_tensor = isinstance(call.func, ast.Attribute) and all(
        literal(each) is not NOT_CONSTANT for each in call.args[:1]
    )
    first = getattr(call.func, "value") if is_on_a_tensor else next(iter(call.args), None)
    return first is None or ast.dump(first) in map(ast.dump, ast.walk(other))


def _calls_in(nodes: Any) -> List[ast.Call]:
    """The outer ones first."""
    return [node for node in run_within(nodes) if isinstance(node, ast.Call)]


def _targets(statement: Any) -> List[str]:
    targets = getattr(statement, "targets", None) or filter(None, [getattr(statement, "target", None)])
    return [ast.dump(target) for target in targets]
