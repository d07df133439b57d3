"""What the binder records about a file: its scopes, and what each name in them is bound to.

An assignment binds a name to the node of the assigned expression. The other bindings are the classes `Imported`,
`Parameter`, `Either`, `Unpacked` and `Unbound`. A binding of None means that the source does not show the value.
"""

from typing import Any, Dict, List, NamedTuple, Optional, Set, Tuple

from .nodes import Node


class Scope:
    """The names of a module, a class, a function or a comprehension."""

    def __init__(self, parent: Optional["Scope"], node: Node = None):
        self.parent = parent
        self.node = node
        self.names: Dict[str, Any] = {}
        #: For a module, the `x` of each `from x import *`.
        self.star_imports: List["Imported"] = []
        #: For a function, the expressions that it returns.
        self.returns: List[Node] = []
        #: For a function, the parameters on which it calls a method that only tensors have.
        self.tensor_parameters: Set[str] = set()
        #: For a class, the expressions that its methods assign to each `self.name`.
        self.attributes: Dict[str, List[Node]] = {}
        #: For a method, the scope of its class.
        self.class_scope: Optional["Scope"] = None


class Module:
    """One of the files that are read."""

    def __init__(self, path: str):
        self.path = path
        self.scope = Scope(None)
        #: Whether it compares `__name__` with something, as a script does.
        self.is_script = False
        self.imports_torch = False
        #: The cell and line of each `# torchcompat: ignore`.
        self.ignored: List[Tuple[Optional[int], int]] = []


class Imported(NamedTuple):
    """A name that an import statement in `module` brings."""

    module: Module
    #: "a.b.c" for `from a.b import c`.
    path: str
    #: The number of leading dots of a relative import.
    level: int = 0


class Parameter(NamedTuple):
    function: Scope
    name: str
    #: None for a parameter that can only be given by keyword.
    position: Optional[int]
    default: Node


class Either(NamedTuple):
    """A name that the branches of an `if`, a `try` or a loop bind differently."""

    options: List[Any]


class Unpacked(NamedTuple):
    """One of the names that an expression is unpacked into, such as `indices` in `values, indices = x.max(1)`."""

    whole: Node
    position: int


class Unbound(NamedTuple):
    """A name that the file never assigns: a builtin, or a name from `import *`."""

    module: Module
    name: str


class Place(NamedTuple):
    """Where a node stands: its file, its notebook cell, and the conditions around it.

    A condition is the expression that an `if` or the like tests, or a whole `try` or `with` statement.
    """

    module: Module
    cell: Optional[int]
    #: The innermost condition, and the `Place` outside it. Both are None where there is no condition.
    condition: Node = None
    outer: Any = None

    def under(self, condition: Node) -> "Place":
        return Place(self.module, self.cell, condition, self)


class Index:
    """The nodes that a pattern may match. The binder has given each an attribute `place`."""

    def __init__(self) -> None:
        #: The attributes that are read, and the names that `import *` may have brought, by their last name.
        self.uses: Dict[str, List[Node]] = {}
        #: The attributes that are assigned to, by their last name.
        self.stores: Dict[str, List[Node]] = {}
        self.calls: List[Node] = []
        #: By the operator's class in `ast`, and whether it works in place as `+=` does.
        self.operations: Dict[Tuple[type, bool], List[Node]] = {}
        self.subscripts: List[Node] = []
        self.assertions: List[Node] = []
        self.classes: List[Node] = []
        #: Each import statement, once for each name that it imports.
        self.imports: List[Tuple[Node, Imported]] = []

    def extend(self, other: "Index") -> None:
        """Add the nodes of another file."""
        _extend_each(self.uses, other.uses)
        _extend_each(self.stores, other.stores)
        _extend_each(self.operations, other.operations)
        self.calls += other.calls
        self.subscripts += other.subscripts
        self.assertions += other.assertions
        self.classes += other.classes
        self.imports += other.imports


def _extend_each(table: Dict[Any, List[Node]], additions: Dict[Any, List[Node]]) -> None:
    for key, nodes in additions.items():
        table.setdefault(key, []).extend(nodes)
