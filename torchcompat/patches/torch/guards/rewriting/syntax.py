"""Compiling a module with `watch(x)[i]` in place of `x[i]`.

Only the subscripted value is wrapped, so Python itself still orders the evaluation, builds the key and runs `+=`.
"""

import ast
from types import CodeType
from typing import Any, Iterator, List, Union

from . import watching

#: Two underscores at each end: no class mangles it, and `import *` and most listings of globals leave it out.
NAME = "__torchcompat_watch__"
# By name, since the node classes differ between Python versions.
_LITERALS = {"Constant", "Num", "Str", "Bytes", "NameConstant", "Ellipsis", "JoinedStr"}
_CONTAINERS = {"List", "Tuple", "Dict", "ListComp", "DictComp"}
# An annotation may be kept as text, which must stay the user's.
_ANNOTATIONS = {"annotation", "returns", "type_params"}


def compile_watched(source: Union[str, bytes], filename: str) -> CodeType:
    try:
        tree: Any = compile(source, filename, "exec", ast.PyCF_ONLY_AST, dont_inherit=True)
        subscripts = [node for node in _nodes(tree) if _needs_watching(node)]
        for node in subscripts:
            function = ast.copy_location(ast.Name(NAME, ast.Load()), node)
            node.value = ast.copy_location(ast.Call(function, [node.value], []), node)
        if subscripts:
            _import_watch(tree.body)
        return compile(tree, filename, "exec", dont_inherit=True)
    except RecursionError:  # Python compiles deeper expressions from text than from a tree.
        return compile(source, filename, "exec", dont_inherit=True)


def _nodes(tree: ast.AST) -> Iterator[Any]:
    pending: List[Any] = [tree]
    while pending:
        node = pending.pop()
        if isinstance(node, list):
            pending += node
        elif isinstance(node, ast.AST):
            yield node
            pending += [getattr(node, field, None) for field in node._fields if field not in _ANNOTATIONS]


def _needs_watching(node: Any) -> bool:
    if not isinstance(node, ast.Subscript) or isinstance(node.ctx, ast.Del):
        return False
    return type(node.value).__name__ not in _LITERALS | _CONTAINERS and not _is_basic(node.slice)


def _is_basic(key: Any) -> bool:
    """Constants and slices, as in `x[0, :n]` or `d["name"]`, which torch checks on the host."""
    kind = type(key).__name__
    if kind == "Index":
        return _is_basic(key.value)
    if kind in ("Tuple", "ExtSlice"):  # A tuple inside a tuple is a list of indices.
        parts = key.elts if kind == "Tuple" else key.dims
        return all(not isinstance(getattr(part, "value", part), ast.Tuple) and _is_basic(part) for part in parts)
    return _is_basic(key.operand) if kind == "UnaryOp" else kind == "Slice" or kind in _LITERALS


def _import_watch(body: List[Any]) -> None:
    """After the docstring and the `__future__` imports, which must come first."""
    start = int(isinstance(body[0], ast.Expr) and type(body[0].value).__name__ in ("Constant", "Str"))
    while isinstance(body[start], ast.ImportFrom) and body[start].module == "__future__":
        start += 1
    statement = ast.ImportFrom(watching.__name__, [ast.alias("watch", NAME)], 0)
    body.insert(start, ast.fix_missing_locations(ast.copy_location(statement, body[start])))
