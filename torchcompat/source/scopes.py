"""What a name can be bound to. An assignment binds it to the expression's own node, and None is the unknown."""

from typing import Any, Dict, List, NamedTuple, Optional, Set, Tuple

from .nodes import Node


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
