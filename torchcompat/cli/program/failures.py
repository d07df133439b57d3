"""Reading a traceback as text, which is all that is left of one that a child process raised."""

import ast
import re
from pathlib import PurePath
from typing import Iterator, List, NamedTuple, Optional, Set

from torchcompat.source.blocks import parse, source_of
from torchcompat.source.nodes import last_name

_FRAME = re.compile(r' +File "(.+)", line (\d+)')
#: The margin that Python draws beside the members of an exception group.
_MARGIN = re.compile(r"(?m)^ +[|+] ")
_GPU_QUERIES = {"is_available", "device_count"}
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


class Frame(NamedTuple):
    file: str
    line: int


def frames_in(traceback: str) -> List[Frame]:
    return [Frame(file, int(line)) for file, line in _FRAME.findall(traceback)]


def failures_in(traceback: str) -> List[Failure]:
    """The errors of a chain, the first cause first.

    The lines of source in the traceback are left out, since a program may quote an error's text without raising it.
    """
    # Each frame starts an entry. Only the last frame of each error gets a message, and the others are dropped below.
    entries = [Failure("", "", 0)]
    for text in _MARGIN.sub("", traceback).splitlines():
        frame = _FRAME.match(text)
        is_source = text.startswith(" ") and not entries[-1].message
        if frame:
            entries.append(Failure("", frame.group(1), int(frame.group(2))))
        elif not is_source:
            entries[-1] = entries[-1]._replace(message=entries[-1].message + text + "\n")
    return [entry for entry in entries if entry.message not in ("", "Traceback (most recent call last):\n")]


def demands_a_gpu(failure: Failure) -> bool:
    """Whether the program's own test for a GPU raised it, or a division by the number of GPUs."""
    if _is_torchs_error_for_no_gpu(failure):
        return True
    tree = parse(source_of(failure.file))
    statement = _statement_at(tree, failure.line)
    if statement is None:
        return False
    gpu_variables = _gpu_variables(tree)
    return any(_tests_for_a_gpu(cause, gpu_variables) for cause in _causes(failure, statement, tree))


def _is_torchs_error_for_no_gpu(failure: Failure) -> bool:
    file = "/".join(PurePath(failure.file).parts)
    return any(file.endswith("/" + end) and failure.message.startswith(text) for end, text in _FROM_TORCH.items())


def _gpu_variables(tree: ast.AST) -> Set[str]:
    """The names that are assigned the result of a test for a GPU, as in `n_gpus = torch.cuda.device_count()`."""
    names: Set[str] = set()
    for node in ast.walk(tree):
        # A program that says `"cuda" if is_available() else "cpu"` copes without a GPU.
        if (
            isinstance(node, ast.Assign)
            and not isinstance(node.value, ast.IfExp)
            and _tests_for_a_gpu(node.value, set())
        ):
            names.update(last_name(target) for target in node.targets)
    return names - {""}


def _causes(failure: Failure, statement: ast.stmt, tree: ast.AST) -> Iterator[ast.AST]:
    """The expressions whose value made the statement fail."""
    if failure.message.startswith("ZeroDivisionError"):
        yield from _divisors(statement)
    elif isinstance(statement, ast.Assert) and failure.message.startswith("AssertionError"):
        yield statement.test
    elif isinstance(statement, ast.Raise):
        for node in ast.walk(tree):
            if isinstance(node, ast.If) and statement in node.body + node.orelse:
                yield node.test


def _statement_at(tree: ast.AST, line: int) -> Optional[ast.stmt]:
    """The last one to start by this line. Python 3.6 does not say where a statement ends."""
    started = [node for node in ast.walk(tree) if isinstance(node, ast.stmt) and node.lineno <= line]
    return max(started, key=lambda node: (node.lineno, node.col_offset), default=None)


def _divisors(statement: ast.stmt) -> Iterator[ast.AST]:
    for node in ast.walk(statement):
        if isinstance(node, (ast.BinOp, ast.AugAssign)) and isinstance(node.op, (ast.Div, ast.FloorDiv, ast.Mod)):
            yield node.right if isinstance(node, ast.BinOp) else node.value


def _tests_for_a_gpu(expression: ast.AST, gpu_variables: Set[str]) -> bool:
    """Whether it calls `cuda.is_available` or `cuda.device_count`, or reads a name that holds their answer."""
    return any(
        last_name(node) in gpu_variables
        or (isinstance(node, ast.Attribute) and node.attr in _GPU_QUERIES and last_name(node.value) == "cuda")
        or (isinstance(node, ast.Name) and node.id == "device_count")
        for node in ast.walk(expression)
    )
