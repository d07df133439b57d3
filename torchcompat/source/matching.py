"""Where a sign shows."""

import ast
from typing import Iterator

from . import kinds
from .code import Code, Invocation
from .custom_rules import SHAPES, Hit
from .inference import constant
from .parsing import ASYNC
from .paths import expand
from .patterns import Call, Import, Name, Operator, Sign
from .scopes import NAME, NOT_CONSTANT, Node, literal

_WORDS = {"byte": "uint8", "inverted": "uint8", "long": "integer"}


def hits(sign: Sign, code: Code) -> Iterator[Hit]:
    paths = expand(sign.paths)
    if isinstance(sign, Name):
        for path in paths:
            yield from (Hit(node, imported) for node, imported in code.imports(path))
            # A file that imports the name fails there, and that is its one finding.
            importers = {node.place.module for node, _ in code.imports(path)}
            yield from (Hit(node, path) for node in code.uses(path) if node.place.module not in importers)
    elif isinstance(sign, Import):
        for path in paths:
            for node, imported in code.imports(path):
                if imported != path or type(node) is ast.Import or node.module == path:  # Not `from torch import fft`.
                    yield Hit(node, "import of " + path)
    elif isinstance(sign, Call):
        yield from (Hit(call.node, _describe(sign, call)) for call in code.calls(paths) if _meets(sign, call, code))
    elif isinstance(sign, Operator):
        for symbol in paths:
            for node, operands in code.operations(symbol, len(sign.operands)):
                if all(kinds.holds(code.value(each), words) for each, words in zip(operands, sign.operands)):
                    held = [_WORDS.get(value, value) for value in map(code.value, operands) if value in kinds.TENSORS]
                    yield Hit(node, "`{}` on a tensor of {}".format(symbol, " and one of ".join(held)))
    else:
        yield from SHAPES[sign.paths](code)


def _meets(sign: Call, call: Invocation, code: Code) -> bool:
    if sign.keywords and all(call.argument(None, name) is None for name in sign.keywords.split()):
        return False
    if call.positional() < sign.positional:
        return False
    if sign.without:
        position, names = sign.without
        if call.is_open() or any(call.argument(position, name) is not None for name in names.split()):
            return False
    if sign.argument:
        given = call.argument(*sign.argument)
        if given is None or (sign.holds and not kinds.holds(code.value(given), sign.holds)):
            return False
        return not sign.equals or any(_equal(given, wanted, code) for wanted in sign.equals)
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
            return literal(node) if isinstance(literal(node), str) else ""


def _describe(sign: Call, call: Invocation) -> str:
    given = [name.replace(ASYNC, "async") + "=" for name in sign.keywords.split() if call.argument(None, name)]
    if sign.argument and sign.equals:
        node = call.argument(*sign.argument)
        value = _start_of_text(node) or constant(node)
        given.append(sign.argument[1] if value is NOT_CONSTANT else repr(value))
    elif sign.argument:
        kind = " or ".join(_WORDS.get(word, word) for word in sign.holds.split())
        given.append("{}: {}".format(sign.argument[1], kind) if kind else sign.argument[1])
    text = "{}({})".format(call.path, ", ".join(given))
    if sign.positional:
        text += " with {} by position".format(call.positional() - (call.receiver is not None))
    return text + (" without " + sign.without[1].split()[0] if sign.without else "")
