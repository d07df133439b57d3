"""What the tests around a line ask about: a name, a release or a GPU. `fallbacks` reads its try and except."""

import ast
import re
from contextlib import suppress
from typing import Any, Dict, FrozenSet, Iterator, Set

from .blocks import last_name
from .code import Code
from .inference import LibraryName
from .nodes import Node, literal
from .paths import expand
from .scopes import Either, Imported, Module, Part

#: Topics of a guard. The others are a library's name, and "." before an attribute's.
EVERYTHING = "*"
#: Whether there is a GPU, and whether the user asks for it.
GPU, SWITCH = "gpu", "gpu switch"

_PROBES = expand("hasattr getattr dir vars signature getfullargspec find_spec version get_distribution")
_ABOUT_A_GPU = re.compile(r"cuda|gpu|cpu|device", re.IGNORECASE)
_ABOUT_A_RELEASE = re.compile(r"torch\w*?(version|_ver\b|\d|_g[et]|_l[et]|new|old)|(new|old)\w*torch", re.IGNORECASE)
_ABOUT_PYTHON = {"version_info", "hexversion", "python_version", "PY2", "PY3"}


class Conditions:
    def __init__(self, code: Code):
        self._code = code
        self._topics: Dict[int, FrozenSet[str]] = {}

    def around(self, node: Node) -> Set[str]:
        """The topics of every guard that the node is under."""
        topics: Set[str] = set()
        place = node.place
        while place.outer is not None:
            topics |= self._of(place.guard)
            place = place.outer
        return topics

    def _of(self, item: Any) -> FrozenSet[str]:
        if id(item) not in self._topics:
            self._topics[id(item)] = frozenset()
            with suppress(RecursionError):
                self._topics[id(item)] = frozenset(self._find(item))
        return self._topics[id(item)]

    def _find(self, item: Any) -> Iterator[str]:
        if type(item) is Either:
            for option in item.options:
                yield from self._behind(option)
        elif isinstance(item, ast.AST) and not isinstance(item, ast.stmt):
            for node in ast.walk(item):
                yield from self._asked_by(node)

    def _asked_by(self, node: Node) -> Iterator[str]:
        word = last_name(node)
        if word == "TYPE_CHECKING":
            yield EVERYTHING
        if word in _ABOUT_PYTHON:
            yield "python"
        if _ABOUT_A_GPU.search(word) or word == "is_available":
            yield GPU if word in ("is_available", "device_count", "is_cuda") else SWITCH
        if _ABOUT_A_RELEASE.search(word):
            yield "torch"
        if word in ("__version__", "version", "VERSION") and type(node) is ast.Attribute:
            yield from self._library(node.value)
        if type(node) is ast.Call and last_name(node.func) in _PROBES and node.args:
            yield from self._probed_by(node)
        if type(node) is ast.Name:
            yield from self._behind(getattr(node, "binding", None))
        elif type(node) is ast.Attribute and type(self._code.value(node.value)) is Module:
            yield from self._behind(self._code.value(node.value).scope.names.get(word))

    def _probed_by(self, call: Node) -> Iterator[str]:
        subject, name = literal(call.args[0]), literal(call.args[1]) if len(call.args) > 1 else None
        yield from [subject.partition(".")[0]] if isinstance(subject, str) else self._library(call.args[0])
        if isinstance(name, str):
            yield "." + name

    def _behind(self, binding: Any) -> Iterator[str]:
        """A flag or a function says what the test that it was made from says."""
        if type(binding) is Either:
            yield from self._of(binding)
        elif type(binding) is Part:
            yield from self._behind(binding.whole)
        elif type(binding) is Imported:
            home, _, last = binding.path.rpartition(".")
            if last == "__version__":
                yield home.partition(".")[0]
            source = self._code.infer.imported(binding._replace(path=home)) if home or binding.level else None
            if type(source) is Module and type(source.scope.names.get(last)) is not Imported:
                yield from self._behind(source.scope.names.get(last))
        elif type(binding) is ast.FunctionDef:
            for result in binding.scope.returns:  # type: ignore[attr-defined]
                yield from self._of(result) - {SWITCH}
        elif isinstance(binding, ast.expr):
            # The result of some computation on a device is no switch.
            yield from self._of(binding) - {SWITCH}
            guard = getattr(binding, "set_under", None)
            if guard is not None:  # As `HAS_APEX = True` is, after an import that may fail.
                yield from self._of(guard) - {SWITCH}
                for statement in guard.body if hasattr(guard, "handlers") else ():
                    yield from _imported_by(statement)

    def _library(self, node: Node) -> Iterator[str]:
        value = self._code.value(node)
        if type(value) is LibraryName:
            yield value.text.partition(".")[0]


def _imported_by(statement: Node) -> Iterator[str]:
    if isinstance(statement, (ast.Import, ast.ImportFrom)):
        for alias in statement.names:
            yield (getattr(statement, "module", None) or alias.name).partition(".")[0]
