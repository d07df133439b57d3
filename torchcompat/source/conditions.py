"""What the conditions around a line test for: a library's release, a name or a GPU.

`check` leaves out a fault whose cause the program tests for, as under `if hasattr(torch, "rfft")`. Whether a `try`
catches the fault is a question for `fallbacks`.

What a condition tests for is called a topic. It is the name of a library, such as "torch" or "python", the name of an
attribute after a dot, such as ".rfft", or one of the constants below.
"""

import ast
import re
from contextlib import suppress
from typing import Any, Dict, FrozenSet, Iterator, Set

from .code import Code
from .inference import LibraryName
from .needs import conditions_around
from .nodes import IMPORTS, Node, binding_of, last_name, literal
from .paths import expand
from .scopes import Either, Imported, Module, Unpacked

#: The topic of `if TYPE_CHECKING`, under which nothing runs.
TYPE_CHECKING_ONLY = "*"
#: The topic of a test of the machine, such as `torch.cuda.is_available()`.
HAS_GPU = "gpu"
#: The topic of a test of the program's own option, such as `args.cuda`.
GPU_OPTION = "gpu option"

#: Functions that look at what the object or module in their first argument has.
_INSPECTING_FUNCTIONS = expand("hasattr getattr dir vars signature getfullargspec find_spec version get_distribution")
_TESTS_FOR_A_GPU = {"is_available", "device_count", "is_cuda"}
_ABOUT_A_GPU = re.compile(r"cuda|gpu|cpu|device", re.IGNORECASE)
#: Names such as TORCH_VERSION, is_torch_1_7 and new_torch.
_ABOUT_A_RELEASE = re.compile(r"torch\w*?(version|_ver\b|\d|_g[et]|_l[et]|new|old)|(new|old)\w*torch", re.IGNORECASE)
_ABOUT_PYTHON = {"version_info", "hexversion", "python_version", "PY2", "PY3"}


class Conditions:
    def __init__(self, code: Code):
        self._code = code
        #: By the `id` of a node or a binding.
        self._known_topics: Dict[int, FrozenSet[str]] = {}

    def topics_around(self, node: Node) -> Set[str]:
        topics: Set[str] = set()
        for condition in conditions_around(node):
            topics |= self._topics(condition)
        return topics

    def _topics(self, item: Any) -> FrozenSet[str]:
        """Those of an expression or an `Either`. A `try` or `with` statement has none."""
        if id(item) not in self._known_topics:
            self._known_topics[id(item)] = frozenset()  # A flag that depends on itself finds this.
            with suppress(RecursionError):
                self._known_topics[id(item)] = frozenset(self._find_topics(item))
        return self._known_topics[id(item)]

    def _find_topics(self, item: Any) -> Iterator[str]:
        if type(item) is Either:
            for option in item.options:
                yield from self._topics_of_binding(option)
        elif isinstance(item, ast.AST) and not isinstance(item, ast.stmt):
            for node in ast.walk(item):
                yield from _topics_of_name(last_name(node))
                yield from self._topics_of_node(node)

    def _topics_of_node(self, node: Node) -> Iterator[str]:
        if type(node) is ast.Name:
            yield from self._topics_of_binding(binding_of(node))
        elif type(node) is ast.Attribute:
            if node.attr in ("__version__", "version", "VERSION"):
                yield from self._library_of(node.value)
            owner = self._code.value(node.value)
            if type(owner) is Module:
                yield from self._topics_of_binding(owner.scope.names.get(node.attr))
        elif type(node) is ast.Call and last_name(node.func) in _INSPECTING_FUNCTIONS and node.args:
            yield from self._topics_of_inspection(node)

    def _topics_of_inspection(self, call: Node) -> Iterator[str]:
        """`find_spec("apex.amp")` gives "apex", and `hasattr(torch, "rfft")` gives "torch" and ".rfft"."""
        module = literal(call.args[0])
        if isinstance(module, str):
            yield module.partition(".")[0]
        else:
            yield from self._library_of(call.args[0])
        attribute = literal(call.args[1]) if len(call.args) > 1 else None
        if isinstance(attribute, str):
            yield "." + attribute

    def _topics_of_binding(self, binding: Any) -> Iterator[str]:
        """A test of a variable or a function has the topics of the expression that gave it its value."""
        if type(binding) is Either:
            yield from self._topics(binding)
        elif type(binding) is Unpacked:
            yield from self._topics_of_binding(binding.whole)
        elif type(binding) is Imported:
            yield from self._topics_of_import(binding)
        elif type(binding) is ast.FunctionDef:
            for result in binding.scope.returns:  # type: ignore[attr-defined]
                yield from self._inherited_topics(result)
        elif isinstance(binding, ast.expr):
            yield from self._inherited_topics(binding)
            yield from self._topics_of_flag(binding)

    def _inherited_topics(self, expression: Node) -> FrozenSet[str]:
        """After `loss = model(x.to(device))`, a test of `loss` is no test of the program's option for the GPU."""
        return self._topics(expression) - {GPU_OPTION}

    def _topics_of_import(self, imported: Imported) -> Iterator[str]:
        module_path, _, name = imported.path.rpartition(".")
        if name == "__version__":
            yield module_path.partition(".")[0]
        if not module_path and not imported.level:  # It is a whole module, and no name in one.
            return
        module = self._code.infer.imported(imported._replace(path=module_path))
        if type(module) is Module:
            binding = module.scope.names.get(name)
            if type(binding) is not Imported:  # Following a second import could lead in a circle.
                yield from self._topics_of_binding(binding)

    def _topics_of_flag(self, value: Node) -> Iterator[str]:
        """The `True` of `HAS_APEX = True` stands for the `if` around it, or for the imports of the `try` around it."""
        condition = getattr(value, "set_under", None)
        if condition is None:
            return
        yield from self._inherited_topics(condition)
        if hasattr(condition, "handlers"):
            for statement in condition.body:
                yield from _packages_imported_by(statement)

    def _library_of(self, node: Node) -> Iterator[str]:
        value = self._code.value(node)
        if type(value) is LibraryName:
            yield value.text.partition(".")[0]


def _topics_of_name(name: str) -> Iterator[str]:
    """Those that the spelling of a variable or an attribute shows."""
    if name == "TYPE_CHECKING":
        yield TYPE_CHECKING_ONLY
    if name in _ABOUT_PYTHON:
        yield "python"
    if name in _TESTS_FOR_A_GPU:
        yield HAS_GPU
    elif _ABOUT_A_GPU.search(name):
        yield GPU_OPTION
    if _ABOUT_A_RELEASE.search(name):
        yield "torch"


def _packages_imported_by(statement: Node) -> Iterator[str]:
    if isinstance(statement, IMPORTS):
        for alias in statement.names:
            module = getattr(statement, "module", None) or alias.name
            yield module.partition(".")[0]
