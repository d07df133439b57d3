"""Finding the places in the code that match a pattern."""

import ast
from typing import Iterator

from . import kinds
from .code import Code, LibraryCall
from .custom_rules import CUSTOM_RULES, Hit
from .inference import constant
from .needs import must_succeed
from .nodes import NAME, NOT_CONSTANT, Node, attribute_name, binding_of, function_called, text_of
from .parsing import ASYNC
from .paths import expand
from .patterns import Call, Import, Name, Operator, Pattern

#: The kinds that a report shows under another name.
_SHOWN_AS = {"byte": "uint8", "inverted": "uint8", "long": "integer"}


def hits(pattern: Pattern, code: Code) -> Iterator[Hit]:
    if isinstance(pattern, Name):
        return _hits_of_name(pattern, code)
    if isinstance(pattern, Import):
        return _hits_of_import(pattern, code)
    if isinstance(pattern, Call):
        return _hits_of_call(pattern, code)
    if isinstance(pattern, Operator):
        return _hits_of_operator(pattern, code)
    return CUSTOM_RULES[pattern.paths](code)


def _hits_of_name(pattern: Name, code: Code) -> Iterator[Hit]:
    for path in expand(pattern.paths):
        importers = set()
        for node, imported in code.imports(path):
            yield Hit(node, imported, path=path)
            # `from torch import rfft` under a `try` says nothing of a `torch.rfft` elsewhere.
            if type(node) is ast.Import or must_succeed(node):
                importers.add(node.place.module)
        # A file that fails at the import does not get to its uses of the name, so those are not reported too.
        for node in code.uses(path):
            if node.place.module not in importers:
                yield Hit(node, path, path=path)


def _hits_of_import(pattern: Import, code: Code) -> Iterator[Hit]:
    for path in expand(pattern.paths):
        for node, imported in code.imports(path):
            # `from torch import fft` needs no module torch.fft. It gets the function of that name just as well.
            may_be_an_attribute = type(node) is ast.ImportFrom and imported == path and node.module != path
            if not may_be_an_attribute:
                yield Hit(node, "import of " + path, path=path)


def _hits_of_call(pattern: Call, code: Code) -> Iterator[Hit]:
    for call in code.calls(expand(pattern.paths)):
        if (
            _has_a_keyword(pattern, call)
            and call.positional_count() >= pattern.positional
            and _omits_the_parameter(pattern, call)
            and _has_the_argument(pattern, call, code)
        ):
            yield Hit(call.node, _describe(pattern, call), path=call.path)


def _hits_of_operator(pattern: Operator, code: Code) -> Iterator[Hit]:
    for symbol in expand(pattern.paths):
        for node, operands in code.operations(symbol, len(pattern.operands)):
            if all(kinds.is_one_of(code.value(each), wanted) for each, wanted in zip(operands, pattern.operands)):
                values = [code.value(operand) for operand in operands]
                dtypes = [_SHOWN_AS.get(value, value) for value in values if value in kinds.TENSORS]
                yield Hit(node, "`{}` on a tensor of {}".format(symbol, " and one of ".join(dtypes)))


# Each of the next three tests one field of a `Call` pattern, and is true if the pattern leaves that field out.


def _has_a_keyword(pattern: Call, call: LibraryCall) -> bool:
    if not pattern.keywords:
        return True
    return any(call.argument(None, name) is not None for name in pattern.keywords.split())


def _omits_the_parameter(pattern: Call, call: LibraryCall) -> bool:
    if not pattern.without:
        return True
    if call.has_starred_arguments():
        return False
    position, names = pattern.without
    return all(call.argument(position, name) is None for name in names.split())


def _has_the_argument(pattern: Call, call: LibraryCall, code: Code) -> bool:
    if not pattern.argument:
        return True
    given = call.argument(*pattern.argument)
    if given is None:
        return False
    if pattern.holds and not kinds.is_one_of(code.value(given), pattern.holds):
        return False
    return not pattern.equals or any(_equals(given, wanted, code) for wanted in pattern.equals)


def _equals(node: Node, wanted: object, code: Code) -> bool:
    if isinstance(wanted, str) and wanted.endswith("*"):
        return any(_start_of_text(each).startswith(wanted[:-1]) for each in code.passed_as(node))
    return constant(node) == wanted


def _start_of_text(node: Node) -> str:
    """The literal with which a string begins: "cuda:" for `torch.device("cuda:" + str(rank))`. Empty if unknown."""
    while True:
        method = attribute_name(function_called(node))
        if type(node) is NAME:
            node = binding_of(node)
        elif type(node) is ast.BinOp:
            node = node.left
        elif type(node) is ast.JoinedStr and node.values:
            node = node.values[0]
        elif method == "format":
            node = node.func.value
        elif method == "device" and node.args:
            node = node.args[0]
        else:
            return text_of(node)


def _describe(pattern: Call, call: LibraryCall) -> str:
    """The call as a report shows it, with only the arguments that the pattern is about."""
    arguments = [name.replace(ASYNC, "async") + "=" for name in pattern.keywords.split() if call.argument(None, name)]
    if pattern.argument:
        arguments.append(_describe_argument(pattern, pattern.argument[1], call.argument(*pattern.argument)))
    text = "{}({})".format(call.path, ", ".join(arguments))
    if pattern.positional:
        in_parentheses = call.positional_count() if call.receiver is None else call.positional_count() - 1
        text += " with {} by position".format(in_parentheses)
    if pattern.without:
        _, names = pattern.without
        text += " without " + names.split()[0]
    return text


def _describe_argument(pattern: Call, name: str, node: Node) -> str:
    if pattern.equals:
        value = _start_of_text(node) or constant(node)
        return name if value is NOT_CONSTANT else repr(value)
    if pattern.holds:
        return "{}: {}".format(name, " or ".join(_SHOWN_AS.get(kind, kind) for kind in pattern.holds.split()))
    return name
