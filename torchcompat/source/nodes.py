"""Reading one node of `ast`, whose classes differ between Python releases."""

import ast
import sys
from typing import Any, Dict

#: A node is typed as Any because the binder adds attributes to it: `binding`, `place` and `scope`.
Node = Any
NOT_CONSTANT: Any = object()
# These are typed as Any too. After `type(node) is ast.Name`, mypy would refuse the binder's attributes.
CLASS: Any = ast.ClassDef
NAME: Any = ast.Name
FUNCTIONS: Any = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda)
IMPORTS: Any = (ast.Import, ast.ImportFrom)
TRY: Any = (ast.Try, getattr(ast, "TryStar", ast.Try))

# The classes of literals, each with the field that holds the value.
if sys.version_info >= (3, 8):
    CONSTANTS: Dict[type, str] = {ast.Constant: "value"}
else:
    CONSTANTS = {ast.Num: "n", ast.Str: "s", ast.Bytes: "s", ast.NameConstant: "value"}


def literal(node: Node) -> Any:
    """The value of a literal, or NOT_CONSTANT for any other node."""
    field = CONSTANTS.get(type(node))
    return getattr(node, field) if field else NOT_CONSTANT


def text_of(node: Node) -> str:
    """The value of a string literal. Empty for any other node."""
    value = literal(node)
    return value if isinstance(value, str) else ""


def subscript_of(node: Node) -> Node:
    """The `i` of `x[i]`. Before Python 3.9 it is wrapped in an `ast.Index`."""
    return node.slice.value if type(node.slice).__name__ == "Index" else node.slice


def variable_name(node: Node) -> str:
    """The `a` of a plain `a`. Empty for any other node."""
    return getattr(node, "id", "")


def attribute_name(node: Node) -> str:
    """The `b` of `a.b`. Empty for any other node."""
    return getattr(node, "attr", "")


def last_name(node: Node) -> str:
    """The `b` of `a.b` or of `b`. Empty for any other node."""
    return attribute_name(node) or variable_name(node)


def function_called(node: Node) -> Node:
    """The `f` of `f(x)`. None for a node that is no call."""
    return getattr(node, "func", None)


def binding_of(node: Node) -> Any:
    """What the binder found a variable to be bound to. None if that is unknown, or if the node is no variable."""
    return getattr(node, "binding", None)


def is_main_test(test: Node) -> bool:
    """Whether it is `__name__ == "__main__"`, either way round."""
    if type(test) is not ast.Compare or type(test.ops[0]) not in (ast.Eq, ast.In):
        return False
    return "__name__" in (variable_name(test.left), variable_name(test.comparators[0]))
