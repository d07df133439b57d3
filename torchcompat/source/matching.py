"""Where a pattern shows."""

import ast
from typing import Iterator

from . import kinds
from .code import Code, Invocation
from .custom_rules import CUSTOM_RULES, Hit
from .inference import constant
from .nodes import NAME, NOT_CONSTANT, Node, text_of
from .parsing import ASYNC
from .paths import expand
from .patterns import Call, Import, Name, Operator, Pattern

_WORDS = {"byte": "uint8", "inverted": "uint8", "long": "integer"}


def hits(pattern: Pattern, code: Code) -> Iterator[Hit]:
    paths = expand(pattern.paths)
    if isinstance(pattern, Name):
        for path in paths:
            yield from (Hit(node, imported) for node, imported in code.imports(path))
            # A file that imports the name fails there, and that is its one finding.
            importers = {node.place.module for node, _ in code.imports(path)}
            yield from (Hit(node, path) for node in code.uses(path) if node.place.module not in importers)
    elif isinstance(pattern, Import):
        for path in paths:
            for node, imported in code.imports(path):
                if imported != path or type(node) is ast.Import or node.module == path:  # Not `from torch import fft`.
                    yield Hit(node, "import of " + path)
    elif isinstance(pattern, Call):
        calls = (call for call in code.calls(paths) if _meets(pattern, call, code))
        yield from (Hit(call.node, _describe(pattern, call)) for call in calls)
    elif isinstance(pattern, Operator):
        for symbol in paths:
            for node, operands in code.operations(symbol, len(pattern.operands)):
                if all(kinds.holds(code.value(each), words) for each, words in zip(operands, pattern.operands)):
                    held = [_WORDS.get(value, value) for value in map(code.value, operands) if value in kinds.TENSORS]
                    yield Hit(node, "`{}` on a tensor of {}".format(symbol, " and one of ".join(held)))
    else:
        yield from CUSTOM_RULES[pattern.paths](code)


def _meets(pattern: Call, call: Invocation, code: Code) -> bool:
    if pattern.keywords and all(call.argument(None, name) is None for name in pattern.keywords.split()):
        return False
    if call.positional() < pattern.positional:
        return False
    if pattern.without:
        position, names = pattern.without
        if call.is_open() or any(call.argument(position, name) is not None for name in names.split()):
            return False
    if pattern.argument:
        given = call.argument(*pattern.argument)
        if given is None or (pattern.holds and not kinds.holds(code.value(given), pattern.holds)):
            return False
        return not pattern.equals or any(_equal(given, wanted, code) for wanted in pattern.equals)
    return True


def _equal(node: Node, wanted: object, code: Code) -> bool:
    if isinstance(wanted, str) and wanted.endswith("*"):
        return any(_start_of_text(each).startswith(wanted[:-1]) for each in code.passed_as(node))
    return constant(node) == wanted


def _start_of_text(node: Node) -> str:
    """Through variables, formatting and torch.device."""
    while True:
        called = getattr(getattr(node, "func", None), "attr", "")
        if type(node) is NAME:
            node = getattr(node, "binding", None)
        elif type(node) is ast.BinOp:
            node = node.left
        elif type(node) is ast.JoinedStr and node.values:
            node = node.values[0]
        elif called == "format" or (called == "device" and node.args):
            node = node.func.value if called == "format" else node.args[0]
        else:
            return text_of(node)


def _describe(pattern: Call, call: Invocation) -> str:
    given = [name.replace(ASYNC, "async") + "=" for name in pattern.keywords.split() if call.argument(None, name)]
    if pattern.argument and pattern.equals:
        node = call.argument(*pattern.argument)
        value = _start_of_text(node) or constant(node)
        given.append(pattern.argument[1] if value is NOT_CONSTANT else repr(value))
    elif pattern.argument:
        kind = " or ".join(_WORDS.get(word, word) for word in pattern.holds.split())
        given.append("{}: {}".format(pattern.argument[1], kind) if kind else pattern.argument[1])
    text = "{}({})".format(call.path, ", ".join(given))
    if pattern.positional:
        text += " with {} by position".format(call.positional() - (call.receiver is not None))
    return text + (" without " + pattern.without[1].split()[0] if pattern.without else "")
