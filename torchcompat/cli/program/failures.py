"""Reading a traceback as text, which is all that is left of one that a child process raised."""

import ast
import re
from pathlib import PurePath
from typing import Iterator, List, NamedTuple, Optional, Set, Tuple

from torchcompat.source.blocks import parse, source_of
from torchcompat.source.nodes import last_name

_FRAME = re.compile(r' +File "(.+)", line (\d+)')
#: The margin that Python draws beside the members of an exception group.
_MARGIN = re.compile(r"(?m)^ +[|+] ")
_ASKS_FOR_A_GPU = {"is_available", "device_count"}
#: Errors that mean "no GPU" only in these files of torch. Any program may raise them too, so no record lists them.
_FROM_TORCH = {
    "torch/_utils.py": "AttributeError: 'NoneType' object has no attribute 'lower'",  # 1.7
    "torch/cuda/streams.py": "TypeError: object.__new__() takes",  # CPU builds
}


class Failure(NamedTuple):
    """One error of a chain: "Type: message", and the line that raised it."""

    message: str
    file: str
    line: int


def frames_in(traceback: str) -> List[Tuple[str, int]]:
    return [(file, int(line)) for file, line in _FRAME.findall(traceback)]


def failures_in(traceback: str) -> List[Failure]:
    """Source lines are left out: a program may well quote an error's text without raising it."""
    found = [Failure("", "", 0)]
    for text in _MARGIN.sub("", traceback).splitlines():
        frame = _FRAME.match(text)
        if frame:
            found.append(Failure("", frame.group(1), int(frame.group(2))))
        elif found[-1].message or not text.startswith(" "):
            found[-1] = found[-1]._replace(message=found[-1].message + text + "\n")
    return [failure for failure in found if failure.message not in ("", "Traceback (most recent call last):\n")]


def demands_a_gpu(failure: Failure) -> bool:
    """Whether the program's own test for a GPU raised it, or a division by the number of GPUs."""
    file = "/".join(PurePath(failure.file).parts)
    if any(file.endswith("/" + end) and failure.message.startswith(text) for end, text in _FROM_TORCH.items()):
        return True
    tree = parse(source_of(failure.file))
    answers = {
        name
        for node in ast.walk(tree)
        if isinstance(node, ast.Assign) and _asks(node.value, set())
        for name in map(last_name, node.targets)
        if name and not isinstance(node.value, ast.IfExp)  # "cuda" if is_available() else "cpu" copes without one.
    }
    statement = _statement_at(tree, failure.line)
    if statement is None:
        return False
    if failure.message.startswith("ZeroDivisionError"):
        return any(_asks(divisor, answers) for divisor in _divisors(statement))
    if isinstance(statement, ast.Assert):
        return failure.message.startswith("AssertionError") and _asks(statement.test, answers)
    branches = (node for node in ast.walk(tree) if isinstance(node, ast.If) and statement in node.body + node.orelse)
    return isinstance(statement, ast.Raise) and any(_asks(branch.test, answers) for branch in branches)


def _statement_at(tree: ast.AST, line: int) -> Optional[ast.stmt]:
    """The last one to start by this line. Python 3.6 does not say where a statement ends."""
    started = [node for node in ast.walk(tree) if isinstance(node, ast.stmt) and node.lineno <= line]
    return max(started, key=lambda node: (node.lineno, node.col_offset), default=None)


def _divisors(statement: ast.stmt) -> Iterator[ast.AST]:
    for node in ast.walk(statement):
        if isinstance(node, (ast.BinOp, ast.AugAssign)) and isinstance(node.op, (ast.Div, ast.FloorDiv, ast.Mod)):
            yield node.right if isinstance(node, ast.BinOp) else node.value


def _asks(expression: ast.AST, answers: Set[str]) -> bool:
    """Whether it calls `cuda.is_available` or `cuda.device_count`, or reads a name that holds their answer."""
    return any(
        last_name(node) in answers
        or (isinstance(node, ast.Attribute) and node.attr in _ASKS_FOR_A_GPU and last_name(node.value) == "cuda")
        or (isinstance(node, ast.Name) and node.id == "device_count")
        for node in ast.walk(expression)
    )
