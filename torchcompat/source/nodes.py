"""Reading one node of `ast`, whose classes differ by Python."""

import ast
import sys
from typing import Any, Dict

#: The binder notes its own findings on them.
Node = Any
NOT_CONSTANT: Any = object()
# Typed as Any, so that a test for one of these leaves a node free to have the binder's notes.
CLASS: Any = ast.ClassDef
NAME: Any = ast.Name
FUNCTIONS: Any = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda)

if sys.version_info >= (3, 8):
    CONSTANTS: Dict[type, str] = {ast.Constant: "value"}
else:
    CONSTANTS = {ast.Num: "n", ast.Str: "s", ast.Bytes: "s", ast.NameConstant: "value"}


def literal(node: Node) -> Any:
    field = CONSTANTS.get(type(node))
    return getattr(node, field) if field else NOT_CONSTANT


def text_of(node: Node) -> str:
    """Empty for anything but a string literal."""
    return literal(node) if isinstance(literal(node), str) else ""


def subscript_of(node: Node) -> Node:
    return node.slice.value if type(node.slice).__name__ == "Index" else node.slice
