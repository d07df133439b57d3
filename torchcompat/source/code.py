"""A set of files that are read together, and the questions that a pattern can ask about them."""

import ast
from typing import Container, Dict, Iterable, Iterator, List, NamedTuple, Optional, Tuple

from . import kinds
from .inference import Caller, Callers, Instance, LibraryName, Method, argument
from .nodes import CLASS, FUNCTIONS, Node, binding_of, function_called, variable_name
from .paths import with_parents
from .results import CallInference
from .scopes import Imported, Index, Module, Parameter

#: The functions that do the same as an operator.
_FUNCTIONS_OF_OPERATOR = {
    "/": ("torch.div", "torch.Tensor.div"),
    "//": ("torch.floor_divide", "torch.Tensor.floor_divide"),
}
#: A call of one of these layers counts as a call of the function.
_LOSSES = {
    Instance(LibraryName("torch.nn.BCELoss")): "torch.nn.functional.binary_cross_entropy",
    Instance(LibraryName("torch.nn.BCEWithLogitsLoss")): "torch.nn.functional.binary_cross_entropy_with_logits",
    Instance(LibraryName("torch.nn.MSELoss")): "torch.nn.functional.mse_loss",
}


class LibraryCall(NamedTuple):
    """A call of something that the repository does not define."""

    node: Node
    #: The dotted name of what is called, or ".name" for a method of an unknown class.
    path: str
    #: For a method, the object before the dot. It counts as argument 0.
    receiver: Node = None
    #: How many arguments come before those that a pattern counts: 1 in `Base.__init__(self, ...)`.
    skipped_arguments: int = 0

    def argument(self, position: Optional[int], name: str) -> Node:
        if position is None:
            return argument(self.node, None, name)
        if self.receiver is None:
            return argument(self.node, position + self.skipped_arguments, name)
        if position == 0:
            return self.receiver
        return argument(self.node, position - 1, name)

    def positional_count(self) -> int:
        count = len([each for each in self.node.args if type(each) is not ast.Starred])
        if self.receiver is not None:
            count += 1
        return count - self.skipped_arguments

    def has_starred_arguments(self) -> bool:
        """Whether it has `*args` or `**kwargs`, which may hold any argument."""
        has_star = any(type(each) is ast.Starred for each in self.node.args)
        return has_star or any(keyword.arg is None for keyword in self.node.keywords)


class Code:
    def __init__(self, modules: List[Module], index: Index, known_names: Container[str]):
        self.index = index
        self.callers: Callers = {}
        self._library_calls: Dict[str, List[LibraryCall]] = {}
        self._library_imports: Dict[str, List[Tuple[Node, str]]] = {}

        # The first pass finds what each call runs. It cannot follow a parameter to its arguments yet.
        self.infer = CallInference(modules, known_names, {})
        for call in index.calls:
            self._list_call(call)
        for node, imported in index.imports:
            self._list_import(node, imported)

        # The second knows the callers of each function, and answers all later questions.
        self.infer = CallInference(modules, known_names, self.callers)
        self.value = self.infer.value

    def _list_import(self, node: Node, imported: Imported) -> None:
        """An import of a library's `a.b` is listed under both "a" and "a.b"."""
        if imported.level or self.infer.value(imported) != LibraryName(imported.path):
            return
        for path in with_parents(imported.path):
            self._library_imports.setdefault(path, []).append((node, imported.path))

    def _list_call(self, call: Node) -> None:
        callee = self.infer.value(call.func)
        target = self.infer.target(call)
        if type(target) is Method:
            self.callers.setdefault(target.function, []).append(Caller(call, implicit_arguments=1))
        elif isinstance(target, FUNCTIONS):
            self.callers.setdefault(target, []).append(Caller(call, implicit_arguments=0))

        if type(callee) is LibraryName and callee.text.endswith(".__init__"):
            self._add(LibraryCall(call, callee.text.rpartition(".")[0], skipped_arguments=1))
        elif type(callee) is LibraryName:
            self._add(LibraryCall(call, callee.text))
        elif callee in _LOSSES:
            self._add(LibraryCall(call, _LOSSES[callee]))
        elif type(callee) is CLASS and target is None:  # The class has no `__init__` of its own.
            self._add_call_of_base(call, callee)
        elif type(call.func) is ast.Attribute and target is None:
            if not _is_super_init(call.func):
                self._add(LibraryCall(call, "." + call.func.attr, receiver=call.func.value))
            elif call.scope.class_scope is not None:
                self._add_call_of_base(call, call.scope.class_scope.node)

    def _add_call_of_base(self, call: Node, cls: Node) -> None:
        """List it as a call of the library's class whose constructor gets the arguments, if there is one."""
        bases = list(self.infer.class_and_bases(cls))[1:]
        for base in bases:
            if type(base) is LibraryName:
                self._add(LibraryCall(call, base.text))
            if type(base) is not CLASS or "__init__" in base.scope.names:
                break

    def _add(self, call: LibraryCall) -> None:
        self._library_calls.setdefault(call.path, []).append(call)

    def calls(self, paths: Iterable[str]) -> Iterator[LibraryCall]:
        """The calls of these dotted names. "torch.Tensor.div" also finds `x.div()` where `x` is a tensor."""
        for path in paths:
            yield from self._library_calls.get(path, ())
            cls, _, method = path.rpartition(".")
            if cls:
                for call in self._library_calls.get("." + method, ()):
                    if self._is_instance(call.receiver, cls, method):
                        yield call._replace(path=path)

    def passed_as(self, node: Node) -> List[Node]:
        """If the node is a parameter, the arguments that its callers give. Else the node itself."""
        binding = binding_of(node)
        return self.infer.arguments_for(binding) if type(binding) is Parameter else [node]

    def imports(self, path: str) -> List[Tuple[Node, str]]:
        """The statements that import this name or one under it, each with the name that it imports."""
        return self._library_imports.get(path, [])

    def uses(self, path: str) -> Iterator[Node]:
        """The nodes that read this name. There are none if the repository assigns it, as in `np.float = float`."""
        name = path.rpartition(".")[2]
        if any(self.value(node) == LibraryName(path) for node in self.index.stores.get(name, ())):
            return
        for node in self.index.uses.get(name, ()):
            if self._reads_member(node, path) or self.value(node) == LibraryName(path):
                yield node

    def _reads_member(self, node: Node, path: str) -> bool:
        """Whether `x.name` matches a path such as "torch.Tensor.name", or ".name" which allows any `x`."""
        cls, dot, name = path.rpartition(".")
        if type(node) is not ast.Attribute or not dot:
            return False
        return not cls or self._is_instance(node.value, cls, name)

    def _is_instance(self, node: Node, cls: str, member: str) -> bool:
        """`member` is the name that is read from the object, which may itself show that it is a tensor."""
        value = self.value(node)
        if cls == "torch.Tensor":
            return value in kinds.TENSORS or (value is None and member in kinds.ONLY_OF_TENSORS)
        return type(value) is Instance and LibraryName(cls) in self.infer.class_and_bases(value.of)

    def operations(self, symbol: str, arity: int) -> Iterator[Tuple[Node, List[Node]]]:
        """Each use of an operator such as "-" or "+=", with its operands. `arity` is their number."""
        if arity == 1:
            for node in self.index.operations.get((kinds.UNARY_SYMBOLS[symbol], False), ()):
                yield node, [node.operand]
            return

        for call in self.calls(_FUNCTIONS_OF_OPERATOR.get(symbol, ())):
            operands = [call.argument(0, "input"), call.argument(1, "other")]
            if None not in operands and call.argument(None, "rounding_mode") is None:
                yield call.node, operands

        is_in_place = symbol not in kinds.SYMBOLS
        operator = kinds.SYMBOLS[symbol[:-1] if is_in_place else symbol]
        for node in self.index.operations.get((operator, is_in_place), ()):
            if type(node) is ast.Compare:
                yield node, [node.left, node.comparators[0]]
            elif type(node) is ast.AugAssign:
                yield node, [node.target, node.value]
            else:
                yield node, [node.left, node.right]


def _is_super_init(attribute: Node) -> bool:
    return attribute.attr == "__init__" and variable_name(function_called(attribute.value)) == "super"
