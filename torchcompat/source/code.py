"""Files that are read together, and the questions that a pattern can ask of them."""

import ast
from typing import Any, Container, Dict, Iterable, Iterator, List, NamedTuple, Optional, Tuple

from . import kinds
from .inference import Callers, Instance, LibraryName, Method, argument
from .nodes import CLASS, FUNCTIONS, Node
from .results import CallInference
from .scopes import Index, Module, Parameter

_SPELLED_OUT = {"/": ("torch.div", "torch.Tensor.div"), "//": ("torch.floor_divide", "torch.Tensor.floor_divide")}
#: Calling one of these layers is calling the function.
_LOSSES = {
    Instance(LibraryName("torch.nn.BCELoss")): "torch.nn.functional.binary_cross_entropy",
    Instance(LibraryName("torch.nn.BCEWithLogitsLoss")): "torch.nn.functional.binary_cross_entropy_with_logits",
    Instance(LibraryName("torch.nn.MSELoss")): "torch.nn.functional.mse_loss",
}


class Invocation(NamedTuple):
    """A call. `receiver` is the object of a method, and counts as argument 0."""

    node: Node
    path: str
    receiver: Node = None
    #: Where the function's own arguments begin: 1 in `Base.__init__(self, ...)`.
    first: int = 0

    def argument(self, position: Optional[int], name: str) -> Node:
        if position is None:
            return argument(self.node, None, name)
        if self.receiver is not None:
            return argument(self.node, position - 1, name) if position else self.receiver
        return argument(self.node, position + self.first, name)

    def positional(self) -> int:
        return sum(type(each) is not ast.Starred for each in self.node.args) + (self.receiver is not None) - self.first

    def is_open(self) -> bool:
        """Whether `*args` or `**kwargs` may hold more."""
        starred = any(type(each) is ast.Starred for each in self.node.args)
        return starred or any(keyword.arg is None for keyword in self.node.keywords)


class Code:
    def __init__(self, modules: List[Module], index: Index, known: Container[str]):
        self.index = index
        self._calls: Dict[str, List[Invocation]] = {}
        self.callers: Callers = {}
        # First find what each call runs. Only then can parameters be followed to their arguments.
        self.infer = CallInference(modules, known, {})
        for call in index.calls:
            self._list(call)
        self._imports: Dict[str, List[Tuple[Node, str]]] = {}
        for node, imported in index.imports:
            if not imported.level and self.infer.value(imported) == LibraryName(imported.path):
                parts = imported.path.split(".")
                for length in range(1, len(parts) + 1):
                    self._imports.setdefault(".".join(parts[:length]), []).append((node, imported.path))
        self.infer = CallInference(modules, known, self.callers)
        self.value = self.infer.value

    def _list(self, call: Node) -> None:
        callee, target = self.infer.value(call.func), self.infer.target(call)
        if type(target) is Method or isinstance(target, FUNCTIONS):
            function = target.function if type(target) is Method else target
            self.callers.setdefault(function, []).append((call, int(type(target) is Method)))
        if type(callee) is LibraryName:
            explicit = callee.text.endswith(".__init__")
            self._add(Invocation(call, callee.text[: -len(".__init__")] if explicit else callee.text, None, explicit))
        elif callee in _LOSSES:
            self._add(Invocation(call, _LOSSES[callee]))
        elif type(callee) is CLASS and target is None:  # It has its base's constructor.
            self._add_for_base(call, callee)
        elif type(call.func) is ast.Attribute and target is None:
            owner = call.func.value
            if call.func.attr == "__init__" and getattr(getattr(owner, "func", None), "id", "") == "super":
                self._add_for_base(call, call.scope.owner and call.scope.owner.node)
            else:
                self._add(Invocation(call, "." + call.func.attr, owner))

    def _add_for_base(self, call: Node, cls: Node) -> None:
        for base in list(self.infer.lineage(cls))[1:]:
            if type(base) is LibraryName:
                self._add(Invocation(call, base.text))
            if type(base) is not CLASS or "__init__" in base.scope.names:
                break

    def _add(self, invocation: Invocation) -> None:
        self._calls.setdefault(invocation.path, []).append(invocation)

    def calls(self, paths: Iterable[str]) -> Iterator[Invocation]:
        for path in paths:
            yield from self._calls.get(path, ())
            home, _, name = path.rpartition(".")
            for each in self._calls.get("." + name, ()) if home else ():
                if self._is_one(each.receiver, home, name):
                    yield each._replace(path=path)

    def passed_as(self, node: Node) -> List[Node]:
        """What the callers give, if the node is a parameter. Else the node itself."""
        binding = getattr(node, "binding", None)
        return self.infer.arguments_for(binding) if type(binding) is Parameter else [node]

    def imports(self, path: str) -> List[Tuple[Node, str]]:
        """The statements that import this name or one under it, each with the name that it imports."""
        return self._imports.get(path, [])

    def uses(self, path: str) -> Iterator[Node]:
        """Where the name is read, unless the repository supplies it itself."""
        home, dot, name = path.rpartition(".")
        if any(self.value(node) == LibraryName(path) for node in self.index.stores.get(name, ())):
            return
        for node in self.index.uses.get(name, ()):
            is_member = type(node) is ast.Attribute and dot and (not home or self._is_one(node.value, home, name))
            if is_member or self.value(node) == LibraryName(path):
                yield node

    def _is_one(self, node: Node, cls: str, member: str) -> bool:
        value = self.value(node)
        if cls == "torch.Tensor":
            return value in kinds.TENSORS or (value is None and member in kinds.ONLY_OF_TENSORS)
        return type(value) is Instance and LibraryName(cls) in self.infer.lineage(value.of)

    def operations(self, symbol: str, arity: int) -> Iterator[Tuple[Node, List[Node]]]:
        """Each use of the operator, with its operands."""
        if arity == 1:
            key: Any = (kinds.UNARY_SYMBOLS[symbol], False)
        else:
            key = (kinds.SYMBOLS[symbol], False) if symbol in kinds.SYMBOLS else (kinds.SYMBOLS[symbol[:-1]], True)
        for call in self.calls(_SPELLED_OUT.get(symbol, ()) if arity == 2 else ()):
            operands = [call.argument(0, "input"), call.argument(1, "other")]
            if None not in operands and call.argument(None, "rounding_mode") is None:
                yield call.node, operands
        for node in self.index.operations.get(key, ()):
            if type(node) is ast.Compare:
                yield node, [node.left, node.comparators[0]]
            elif type(node) is ast.AugAssign:
                yield node, [node.target, node.value]
            else:
                yield node, [node.operand] if arity == 1 else [node.left, node.right]
