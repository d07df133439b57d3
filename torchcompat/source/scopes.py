"""What a name can be bound to. An assignment binds it to the expression's own node, and None is the unknown."""

import ast
import sys
from typing import Any, Dict, List, NamedTuple, Optional, Set, Tuple

#: A node of `ast`. The binder notes its own findings on them, and their classes differ by Python.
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


def subscript_of(node: Node) -> Node:
    return node.slice.value if type(node.slice).__name__ == "Index" else node.slice


class Scope:
    def __init__(self, parent: Optional["Scope"], node: Node = None):
        self.parent = parent
        self.node = node
        self.names: Dict[str, Any] = {}
        #: Of a module: what `from x import *` named.
        self.stars: List["Imported"] = []
        #: Of a function: what it returns.
        self.returns: List[Node] = []
        #: Of a function: the parameters that it calls a tensor's methods on.
        self.tensors: Set[str] = set()
        #: Of a class: what its methods assign to `self.name`.
        self.attributes: Dict[str, List[Node]] = {}
        #: Of a method: its class.
        self.owner: Optional["Scope"] = None


class Module:
    def __init__(self, path: str):
        self.path = path
        self.scope = Scope(None)
        self.is_script = False
        self.imports_torch = False
        #: The cells and lines that ask to be left alone.
        self.ignored: List[Tuple[Optional[int], int]] = []


class Imported(NamedTuple):
    module: Module
    path: str
    level: int = 0


class Parameter(NamedTuple):
    function: Scope
    name: str
    position: Optional[int]
    default: Node


class Either(NamedTuple):
    """A name that branches bind differently."""

    options: List[Any]


class Part(NamedTuple):
    """One of the names that an expression is unpacked into."""

    whole: Node
    position: int


class Unbound(NamedTuple):
    """A builtin, or a name from `import *`."""

    module: Module
    name: str


class Place(NamedTuple):
    """Where a node stands: its file, and the chain of tests and handlers that decide whether it runs."""

    module: Module
    cell: Optional[int]
    guard: Node = None
    outer: Any = None

    def under(self, guard: Node) -> "Place":
        return Place(self.module, self.cell, guard, self)


class Index:
    """The nodes that a pattern may be about, each with its `place`."""

    def __init__(self) -> None:
        #: Attributes that are read, and unbound names, by their last word.
        self.uses: Dict[str, List[Node]] = {}
        #: Attributes that are assigned to.
        self.stores: Dict[str, List[Node]] = {}
        self.calls: List[Node] = []
        self.operations: Dict[Tuple[type, bool], List[Node]] = {}
        self.subscripts: List[Node] = []
        self.assertions: List[Node] = []
        self.classes: List[Node] = []
        #: Each name of each import statement.
        self.imports: List[Tuple[Node, Imported]] = []

    def absorb(self, other: "Index") -> None:
        for field, ours in vars(self).items():
            if isinstance(ours, list):
                ours += getattr(other, field)
            else:
                for key, nodes in getattr(other, field).items():
                    ours.setdefault(key, []).extend(nodes)
