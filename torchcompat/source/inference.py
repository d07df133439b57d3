"""What an expression holds, as far as the source shows. It is worked out on demand, across all the files being read.

A value is one of these:

    a kind, such as "long"          a tensor or a Python constant: see `patterns` for the list
    a LibraryName                   something that a library defines, such as torch.nn.Linear
    a Module                        one of the files being read
    a node of `ast`                 a function or a class that those files define
    an Instance, a Method           an object of a class, and a method that is bound to one
    a Checkpoint                    what torch.load returned
    None                            unknown

This file handles every expression but a call. `results` adds calls.
"""

import ast
import builtins
import os
from typing import Any, Container, Dict, Iterable, Iterator, List, NamedTuple, Optional, Set

from . import kinds
from .layout import folders_above
from .nodes import CLASS, FUNCTIONS, NAME, Node, attribute_name, binding_of, literal, subscript_of, variable_name
from .scopes import Either, Imported, Module, Parameter, Unbound, Unpacked

#: Importing one of these gives the library, even if the repository has a folder of that name.
_LIBRARIES = {"torch", "torchaudio", "numpy", "scipy", "librosa", "matplotlib", "tensorflow"}
#: Across files, a class can appear to be its own base. This limit ends such a circle.
_MAX_INHERITANCE_DEPTH = 8
#: Later bases are mixins, and following them all could take exponential time.
_MAX_BASES = 2


class LibraryName(NamedTuple):
    #: The whole dotted name, such as "torch.nn.Linear".
    text: str


# Named tuples compare as plain tuples do. The `tag` keeps those of different classes from being equal.


class Instance(NamedTuple):
    #: The node of its class, or the `LibraryName` of a library's class.
    of: Any
    tag: str = "instance"


class Method(NamedTuple):
    function: Node
    tag: str = "method"


class Checkpoint(NamedTuple):
    """The result of this call of torch.load, or an entry of that result."""

    call: Node
    tag: str = "loaded"


class Caller(NamedTuple):
    """A call of one of the repository's functions."""

    call: Node
    #: 1 if Python supplies `self`, else 0.
    implicit_arguments: int


#: By the node of the function that is called.
Callers = Dict[Node, List[Caller]]


def argument(call: Node, position: Optional[int], name: str) -> Node:
    """The expression that a call gives for a parameter. None if it gives none, or if `*args` hides the position."""
    if position is not None and 0 <= position < len(call.args):
        if any(type(each) is ast.Starred for each in call.args[: position + 1]):
            return None
        return call.args[position]
    for keyword in call.keywords:
        if keyword.arg == name:
            return keyword.value
    return None


def constant(node: Node) -> Any:
    """As `literal`, but it also follows variables and reads a negative number."""
    while type(node) is NAME:
        node = binding_of(node)
    if type(node) is ast.UnaryOp and type(node.op) is ast.USub and type(literal(node.operand)) in (int, float):
        return -literal(node.operand)
    return literal(node)


def common_value(values: Iterable[Any]) -> Any:
    """The value of something that may be any of these. The constant None is ignored, as it is mostly a default."""
    distinct = set(values) - {"none"}
    if len(distinct) == 1:
        return distinct.pop()
    if distinct and distinct.issubset(kinds.TENSORS):
        return "tensor"
    return None


def is_static(function: Node) -> bool:
    return any(variable_name(each) == "staticmethod" for each in getattr(function, "decorator_list", ()))


def _import_path_of(module: Module) -> str:
    """Its absolute path without ".py". For an `__init__.py`, that of its folder."""
    stem = os.path.splitext(os.path.abspath(module.path))[0]
    return os.path.dirname(stem) if os.path.basename(stem) == "__init__" else stem


class Inference:
    def __init__(self, modules: Iterable[Module], known_names: Container[str], callers: Callers):
        """`known_names` are the dotted names in libraries that `import *` may bring."""
        self._known_names = known_names
        self._callers = callers
        self._modules = {_import_path_of(each): each for each in modules if not each.path.endswith(".ipynb")}
        #: The names of the repository's files and folders. An import of any other name is a library's.
        self._own_names = {part for path in self._modules for part in path.split(os.sep)} - _LIBRARIES
        # What has been worked out so far. Values are kept by the `id` of their node or binding.
        self._values: Dict[int, Any] = {}
        self._imports: Dict[Imported, Any] = {}
        self._folders_above: Dict[Module, List[str]] = {}

    def value(self, item: Any) -> Any:
        """The value of a node or a binding. For an item of the class X, the method `_value_of_X` works it out."""
        key = id(item)
        if key not in self._values:
            self._values[key] = None  # A value that depends on itself finds this, and so is unknown.
            method = getattr(self, "_value_of_" + type(item).__name__, self._value_of_literal)
            try:
                self._values[key] = method(item)
            except RecursionError:
                return None
        return self._values[key]

    def class_and_bases(self, cls: Any, depth: int = 0) -> Iterator[Any]:
        """Each is a node if the repository defines it, a `LibraryName` if a library does, and else None."""
        yield cls
        if type(cls) is CLASS and depth < _MAX_INHERITANCE_DEPTH:
            for base in cls.bases[:_MAX_BASES]:
                yield from self.class_and_bases(self.value(base), depth + 1)

    def member(self, owner: Any, name: str) -> Any:
        """The value of `owner.name`, where `owner` is a value too."""
        if type(owner) is LibraryName:
            return LibraryName(owner.text + "." + name)
        if type(owner) is Module:
            return self._member_of_module(owner, name)
        if type(owner) is Instance:
            return self._member_of_class(owner.of, name, on_an_instance=True)
        if type(owner) is CLASS:
            return self._member_of_class(owner, name, on_an_instance=False)
        if owner in kinds.TENSORS and name in ("data", "T", "grad"):
            return owner
        return None

    def _member_of_module(self, module: Module, name: str) -> Any:
        if name in module.scope.names:
            return self.value(module.scope.names[name])
        if module.path.endswith("__init__.py"):
            submodule = self._modules.get(os.path.join(os.path.dirname(os.path.abspath(module.path)), name))
            if submodule is not None:
                return submodule
        return self._from_star_imports(module, name, set())

    def _member_of_class(self, cls: Any, name: str, on_an_instance: bool) -> Any:
        for base in self.class_and_bases(cls):
            if type(base) is not CLASS:
                continue
            if name in base.scope.attributes:
                return self._common_known_value(base.scope.attributes[name])
            if name in base.scope.names:
                found = self.value(base.scope.names[name])
                if on_an_instance and isinstance(found, FUNCTIONS) and not is_static(found):
                    return Method(found)
                return found
        return None

    def _common_known_value(self, nodes: Iterable[Node]) -> Any:
        """An expression of unknown value does not overrule those whose value is known."""
        values = [self.value(node) for node in nodes]
        return common_value(value for value in values if value is not None)

    def arguments_for(self, parameter: Parameter) -> List[Node]:
        """The expression that the parameter gets in each call of its function."""
        arguments = []
        for call, implicit_arguments in self._callers.get(parameter.function.node, ()):
            position = None if parameter.position is None else parameter.position - implicit_arguments
            arguments.append(argument(call, position, parameter.name) or parameter.default)
        return arguments

    def _from_star_imports(self, module: Module, name: str, visited: Set[Module]) -> Any:
        visited.add(module)
        for star_import in reversed(module.scope.star_imports):  # A later import replaces an earlier one's names.
            source = self.value(star_import)
            if type(source) is LibraryName:
                path = source.text + "." + name
                if path in self._known_names and not hasattr(builtins, name):
                    return LibraryName(path)
            elif type(source) is Module and source not in visited:
                if name in source.scope.names:
                    return self.value(source.scope.names[name])
                found = self._from_star_imports(source, name, visited)
                if found is not None:
                    return found
        return None

    def imported(self, item: Imported) -> Any:
        """The value of an imported name. Unlike `value`, this may be given an object that is about to be freed."""
        if item not in self._imports:
            self._imports[item] = None  # A circular import finds this.
            self._imports[item] = self._resolve_import(item)
        return self._imports[item]

    def _resolve_import(self, item: Imported) -> Any:
        parts = item.path.split(".") if item.path else []
        is_relative = item.level > 0
        if not is_relative and parts[0] not in self._own_names:
            return LibraryName(item.path)

        # The longest start of the dotted name that is a file is the module, and the other parts are members of it.
        # In `from . import name` that start may be empty, and the module is then the package's `__init__.py`.
        shortest = 0 if is_relative else 1
        for folder in self._folders_to_search(item):
            for length in reversed(range(shortest, len(parts) + 1)):
                found: Any = self._modules.get(os.path.join(folder, *parts[:length]))
                if found is not None and found is not item.module:
                    for name in parts[length:]:
                        found = self.member(found, name)
                    return found
        return None if is_relative else LibraryName(item.path)

    def _folders_to_search(self, item: Imported) -> List[str]:
        """The source does not show sys.path, so an absolute import may start at any folder above its file."""
        if item.module not in self._folders_above:
            self._folders_above[item.module] = folders_above(item.module.path)
        folders = self._folders_above[item.module]
        return folders[item.level - 1 : item.level] if item.level else folders

    def _value_of_literal(self, node: Node) -> Any:
        return kinds.OF_CONSTANT.get(type(literal(node)))

    def _value_of_Imported(self, item: Imported) -> Any:
        return self.imported(item)

    def _value_of_Unbound(self, item: Unbound) -> Any:
        found = self._from_star_imports(item.module, item.name, set())
        if found is None and hasattr(builtins, item.name):
            return LibraryName("builtins." + item.name)
        return found

    def _value_of_Either(self, item: Either) -> Any:
        return common_value(map(self.value, item.options))

    def _value_of_Parameter(self, parameter: Parameter) -> Any:
        function = parameter.function
        if parameter.position == 0 and parameter.name == "self" and function.class_scope:
            return Instance(function.class_scope.node)
        from_callers = self._common_known_value(self.arguments_for(parameter))
        if from_callers is not None:
            return from_callers
        if self._is_annotated_as_tensor(parameter) or parameter.name in function.tensor_parameters:
            return "tensor"
        return None

    def _is_annotated_as_tensor(self, parameter: Parameter) -> bool:
        for declared in parameter.function.node.args.args:
            if declared.arg == parameter.name:
                return self.value(declared.annotation) == LibraryName("torch.Tensor")
        return False

    def _value_of_Name(self, node: Node) -> Any:
        return self.value(binding_of(node))

    def _value_of_FunctionDef(self, node: Node) -> Any:
        return node

    _value_of_ClassDef = _value_of_FunctionDef
    _value_of_Lambda = _value_of_FunctionDef

    def _value_of_Attribute(self, node: Node) -> Any:
        return self.member(self.value(node.value), node.attr)

    def _value_of_Subscript(self, node: Node) -> Any:
        if literal(subscript_of(node)) == 1 and self._returns_values_and_indices(node.value):
            return "long"
        whole = self.value(node.value)
        if whole == "pairs":  # The subscript may pick the real or the imaginary parts.
            return "float"
        if whole in kinds.TENSORS or type(whole) is Checkpoint:
            return whole
        return None

    def _value_of_Unpacked(self, item: Unpacked) -> Any:
        if not self._returns_values_and_indices(item.whole):
            return None
        return "long" if item.position == 1 else "tensor"

    def _returns_values_and_indices(self, call: Node) -> bool:
        """Whether it is a call such as `x.max(1)` or `torch.sort(x)`."""
        if type(call) is not ast.Call or attribute_name(call.func) not in kinds.WITH_INDICES:
            return False
        function: Node = call.func
        owner = self.value(function.value)
        is_function_of_torch = owner == LibraryName("torch")
        if function.attr in ("max", "min"):
            # Without a dimension these return one tensor, and so they do with a second tensor in its place.
            dimension = argument(call, 1 if is_function_of_torch else 0, "dim")
            if self.value(dimension) != "int":
                return False
        return is_function_of_torch or owner in kinds.TENSORS or function.attr in kinds.ONLY_OF_TENSORS

    def _value_of_IfExp(self, node: Node) -> Any:
        return common_value([self.value(node.body), self.value(node.orelse)])

    def _value_of_Compare(self, node: Node) -> Any:
        is_elementwise = len(node.ops) == 1 and type(node.ops[0]) in kinds.SYMBOLS.values()  # Not `is` or `in`.
        sides = node.left, node.comparators[0]
        if is_elementwise and any(self.value(side) in kinds.TENSORS for side in sides):
            return "bool"
        return None

    def _value_of_UnaryOp(self, node: Node) -> Any:
        operand = self.value(node.operand)
        if type(node.op) is ast.Not:
            return None
        if type(node.op) is ast.Invert and operand == "byte":
            return "inverted"
        if type(node.op) is ast.Invert and operand == "inverted":
            return "byte"
        return operand

    def _value_of_BinOp(self, node: Node) -> Any:
        return kinds.of_arithmetic(type(node.op), self.value(node.left), self.value(node.right))

    def _value_of_AugAssign(self, node: Node) -> Any:
        before = self.value(node.target)
        if before in kinds.TENSORS:  # An operation in place keeps the dtype.
            return before
        return kinds.of_arithmetic(type(node.op), before, self.value(node.value))
