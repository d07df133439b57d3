"""Whether a line has a fallback: which errors its `try` and `suppress` blocks survive, and which calls they retry.

The running program, `check` and `install` all ask here.
"""

import ast
import re
from typing import Any, FrozenSet, Iterable, List, NamedTuple, Optional, Sequence, Set

from .blocks import last_name, run_within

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


def retried_errors(block: Any, function: str) -> FrozenSet[str]:
    """The errors after which a `try` makes its one call, of `function`, another way. Empty for any other block."""
    if not _holds_one_statement(block):
        return frozenset()
    calls = _calls_in(block.body)
    # A call that stands alone is the one, under whatever name it was imported.
    call = next((each for each in calls if len(calls) == 1 or last_name(each.func) == function), None)
    errors: Set[str] = set()
    for handler, catch in zip(block.handlers, catches(block)):
        if call is not None and _repeats(handler, block.body[0], call):
            errors |= catch.errors
    return frozenset(errors)


def try_around(tree: Any, line: int) -> Any:
    """The one whose single statement is on this line."""
    nodes: List[Any] = list(ast.walk(tree))
    for node in nodes:
        if _holds_one_statement(node) and node.lineno <= line < node.handlers[0].lineno:
            return node
    return None


def _holds_one_statement(node: Any) -> bool:
    return (
        isinstance(node, ast.Try) and bool(node.handlers) and len(node.body) == 1 and isinstance(node.body[0], _SIMPLE)
    )


def _repeats(handler: ast.ExceptHandler, statement: Any, call: ast.Call) -> bool:
    """It calls the same name, or gets the same result from the same input by another function."""
    if any(last_name(other.func) == last_name(call.func) for other in _calls_in(handler.body)):
        return True
    inputs = _names_in(call.args[:1])
    for other in run_within(handler.body):
        if (
            type(other) is type(statement)
            and not isinstance(other, ast.Expr)
            and _targets(other) == _targets(statement)
        ):
            made_by = [last_name(each.func) for each in _calls_in([other])]
            is_placeholder = any(map(_PLACEHOLDER.fullmatch, made_by[:1]))
            if made_by and not is_placeholder and inputs and inputs <= _names_in([getattr(other, "value")]):
                return True
    return False


def _calls_in(nodes: Any) -> List[ast.Call]:
    return [node for node in run_within(nodes) if isinstance(node, ast.Call)]


def _names_in(nodes: Any) -> Set[str]:
    return {node.id for node in run_within(nodes) if isinstance(node, ast.Name)}


def _targets(statement: Any) -> List[str]:
    targets = getattr(statement, "targets", None) or filter(None, [getattr(statement, "target", None)])
    return [ast.dump(target) for target in targets]
