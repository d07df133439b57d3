"""What an expression holds, as far as source shows: worked out on demand, and across the files that are read together.

A value is a kind (see `kinds`), a `LibraryName` into a library, a `Module`, the node of a function or a class, an
`Instance`, a `Method`, a `Loaded` checkpoint, or None for the unknown.
"""

import ast
import builtins
import os
from typing import Any, Container, Dict, Iterable, Iterator, List, NamedTuple, Optional, Tuple

from . import kinds
from .layout import folders_above
from .nodes import CLASS, FUNCTIONS, NAME, Node, literal, subscript_of
from .scopes import Either, Imported, Module, Parameter, Part, Unbound

#: A folder of the repository with one of these names is not what `import` finds.
_LIBRARIES = {"torch", "torchaudio", "numpy", "scipy", "librosa", "matplotlib", "tensorflow"}
#: Each call of a function, and the number of its parameters that the call fills by itself.
Callers = Dict[Node, List[Tuple[Node, int]]]


class LibraryName(NamedTuple):
    text: str


class Instance(NamedTuple):
    #: A class's node, or its `LibraryName`.
    of: Any
    tag: str = "instance"  # Tuples of different classes would be equal without it.


class Method(NamedTuple):
    function: Node
    tag: str = "method"


class Loaded(NamedTuple):
    """The result of this call of torch.load, or a part of it."""

    call: Node
    tag: str = "loaded"


def argument(call: Node, position: Optional[int], name: str) -> Node:
    """The node that the call plainly gives for this parameter, or None."""
    if position is not None and 0 <= position < len(call.args):
        starred = any(type(each) is ast.Starred for each in call.args[: position + 1])
        return None if starred else call.args[position]
    return next((keyword.value for keyword in call.keywords if keyword.arg == name), None)


def constant(node: Node) -> Any:
    while type(node) is NAME:
        node = getattr(node, "binding", None)
    if type(node) is ast.UnaryOp and type(node.op) is ast.USub and type(literal(node.operand)) in (int, float):
        return -literal(node.operand)
    return literal(node)


def agreed(values: Iterable[Any]) -> Any:
    """The one value that all are, apart from None."""
    distinct = set(values) - {"none"}
    if len(distinct) == 1:
        return distinct.pop()
    return "tensor" if distinct and distinct.issubset(kinds.TENSORS) else None


class Inference:
    def __init__(self, modules: Iterable[Module], known: Container[str], callers: Callers):
        """`known` are the library names that `import *` may bring."""
        self._known, self._callers = known, callers
        self._values: Dict[int, Any] = {}
        self._modules: Dict[str, Module] = {}
        for module in modules:
            stem = os.path.splitext(os.path.abspath(module.path))[0]
            if not module.path.endswith(".ipynb"):
                self._modules[os.path.dirname(stem) if os.path.basename(stem) == "__init__" else stem] = module
        self._importable = {part for path in self._modules for part in path.split(os.sep)} - _LIBRARIES
        self._folders: Dict[Module, List[str]] = {}
        self._imports: Dict[Imported, Any] = {}

    def value(self, item: Any) -> Any:
        """Of a node or a binding."""
        key = id(item)
        if key not in self._values:
            self._values[key] = None  # What a cycle finds.
            method = getattr(self, "_of_" + type(item).__name__, None)
            try:
                self._values[key] = method(item) if method else kinds.OF_CONSTANT.get(type(literal(item)))
            except RecursionError:
                return None
        return self._values[key]

    def lineage(self, cls: Any, depth: int = 0) -> Iterator[Any]:
        """The class and its bases: nodes for the repository's, paths for libraries'."""
        yield cls
        if type(cls) is CLASS and depth < 8:  # A name can be its own base, across files.
            for base in cls.bases[:2]:
                yield from self.lineage(self.value(base), depth + 1)

    def member(self, owner: Any, name: str) -> Any:
        if type(owner) is LibraryName:
            return LibraryName(owner.text + "." + name)
        if type(owner) is Module:
            if name in owner.scope.names:
                return self.value(owner.scope.names[name])
            inner = self._modules.get(os.path.join(os.path.dirname(os.path.abspath(owner.path)), name))
            return inner if inner and owner.path.endswith("__init__.py") else self._from_stars(owner, name, set())
        if type(owner) is Instance or type(owner) is CLASS:
            for cls in self.lineage(owner.of if type(owner) is Instance else owner):
                if type(cls) is CLASS and name in cls.scope.attributes:
                    return agreed(filter(None, map(self.value, cls.scope.attributes[name])))
                if type(cls) is CLASS and name in cls.scope.names:
                    found = self.value(cls.scope.names[name])
                    bound = isinstance(found, FUNCTIONS) and type(owner) is Instance and not is_static(found)
                    return Method(found) if bound else found
        return owner if owner in kinds.TENSORS and name in ("data", "T", "grad") else None

    def arguments_for(self, item: Parameter) -> List[Node]:
        return [
            argument(call, None if item.position is None else item.position - filled, item.name) or item.default
            for call, filled in self._callers.get(item.function.node, ())
        ]

    def _from_stars(self, module: Module, name: str, seen: Any) -> Any:
        seen.add(module)
        for star in reversed(module.scope.stars):
            source = self.value(star)
            if type(source) is LibraryName and source.text + "." + name in self._known and not hasattr(builtins, name):
                return LibraryName(source.text + "." + name)
            if type(source) is Module and source not in seen:
                names = source.scope.names
                found = self.value(names[name]) if name in names else self._from_stars(source, name, seen)
                if found is not None or name in names:
                    return found
        return None

    def imported(self, item: Imported) -> Any:
        if item not in self._imports:
            self._imports[item] = None
            self._imports[item] = self._import(item)
        return self._imports[item]

    _of_Imported = imported

    def _import(self, item: Imported) -> Any:
        parts = item.path.split(".") if item.path else []
        if not item.level and parts[0] not in self._importable:
            return LibraryName(item.path)
        if item.module not in self._folders:
            self._folders[item.module] = folders_above(item.module.path)
        folders = self._folders[item.module]
        for folder in folders[item.level - 1 : item.level] if item.level else folders:
            for length in range(len(parts), -1 if item.level else 0, -1):
                found: Any = self._modules.get(os.path.join(folder, *parts[:length]))
                if found is not None and found is not item.module:
                    for name in parts[length:]:
                        found = self.member(found, name)
                    return found
        return None if item.level else LibraryName(item.path)

    def _of_Unbound(self, item: Unbound) -> Any:
        found = self._from_stars(item.module, item.name, set()) if item.module.scope.stars else None
        return found or (LibraryName("builtins." + item.name) if hasattr(builtins, item.name) else None)

    def _of_Either(self, item: Either) -> Any:
        return agreed(map(self.value, item.options))

    def _of_Parameter(self, item: Parameter) -> Any:
        function = item.function
        if item.position == 0 and item.name == "self" and function.owner:
            return Instance(function.owner.node)
        found = agreed(filter(None, map(self.value, self.arguments_for(item))))
        annotation = next((each.annotation for each in function.node.args.args if each.arg == item.name), None)
        is_tensor = self.value(annotation) == LibraryName("torch.Tensor") or item.name in function.tensors
        return found or ("tensor" if is_tensor else None)

    def _of_Name(self, node: Node) -> Any:
        return self.value(getattr(node, "binding", None))

    def _of_FunctionDef(self, node: Node) -> Any:
        return node

    _of_ClassDef = _of_Lambda = _of_FunctionDef

    def _of_Attribute(self, node: Node) -> Any:
        return self.member(self.value(node.value), node.attr)

    def _of_Subscript(self, node: Node) -> Any:
        if literal(subscript_of(node)) == 1 and self._has_indices(node.value):
            return "long"
        whole = self.value(node.value)
        return "float" if whole == "pairs" else whole if whole in kinds.TENSORS or type(whole) is Loaded else None

    def _of_Part(self, item: Part) -> Any:
        return ("long" if item.position == 1 else "tensor") if self._has_indices(item.whole) else None

    def _has_indices(self, call: Node) -> bool:
        if type(call) is not ast.Call or getattr(call.func, "attr", "") not in kinds.WITH_INDICES:
            return False
        method: Node = call.func
        owner = self.value(method.value)
        dimension = argument(call, int(owner == LibraryName("torch")), "dim")
        if method.attr in ("max", "min") and self.value(dimension) != "int":  # With a tensor there, it is elementwise.
            return False
        return owner == LibraryName("torch") or owner in kinds.TENSORS or method.attr == "topk"

    def _of_IfExp(self, node: Node) -> Any:
        return agreed([self.value(node.body), self.value(node.orelse)])

    def _of_Compare(self, node: Node) -> Any:
        ordering = len(node.ops) == 1 and type(node.ops[0]) in kinds.SYMBOLS.values()
        sides = node.left, node.comparators[0]
        return "bool" if ordering and any(self.value(side) in kinds.TENSORS for side in sides) else None

    def _of_UnaryOp(self, node: Node) -> Any:
        operand = self.value(node.operand)
        if type(node.op) is ast.Invert:
            return {"byte": "inverted", "inverted": "byte"}.get(operand, operand)
        return None if type(node.op) is ast.Not else operand

    def _of_BinOp(self, node: Node) -> Any:
        return kinds.of_arithmetic(type(node.op), self.value(node.left), self.value(node.right))

    def _of_AugAssign(self, node: Node) -> Any:
        before = self.value(node.target)
        return before if before in kinds.TENSORS else kinds.of_arithmetic(type(node.op), before, self.value(node.value))


def is_static(function: Node) -> bool:
    return any(getattr(each, "id", "") == "staticmethod" for each in getattr(function, "decorator_list", ()))
