"""Parsing what this Python refuses: Python 2, syntax newer than itself, and IPython's magics.

Each statement that does not parse is rewritten or left out. The others keep their line numbers.
"""

import ast
import re
import textwrap
import warnings
from typing import Any, Iterator, List, NamedTuple, Optional, Tuple

#: Takes the place of the keyword argument `async`, which does not parse from 3.7 on.
ASYNC = "__async__"

_TOKEN = re.compile(
    r"""\#[^\n]*|\"\"\"(?:[^"\\]|\\.|"(?!""))*\"\"\"|'''(?:[^'\\]|\\.|'(?!''))*'''"""
    r"""|"(?:[^"\\\n]|\\.)*"|'(?:[^'\\\n]|\\.)*'|\\\n|[][(){}\n]""",
    re.DOTALL,
)
_TIMED = re.compile(r"([ \t]*)%(?:time|timeit|prun)(?:[ \t]+-\w+(?:[ \t]+\d+)?)*[ \t]+(?=\S)")
_IPYTHON = re.compile(
    r"([ \t]*)(?:(?:[\w, ]+=[ \t]*)?(?:!(?!=)|%)|\?|[\w.*]+\?\??[ \t]*$"
    r"|(?:pip|conda|cd|ls|cat|rm|cp|mv|mkdir|run|env|load_ext|matplotlib)[ \t]+[^\s=(])(?:\\\n|.)*",
    re.MULTILINE,
)
_PYTHON_2 = [
    (re.compile(r"(^|[:;]\s*)(?:print|exec)\b\s*(?=[^\s(=.,])(?:>>)?"), r"\1_ = "),
    (re.compile(r"^(except\b.*),\s*(\w+\s*:)"), r"\1 as \2"),
    (re.compile(r"(^|:\s*)raise\b(?=\s*[\w.]+\s*,)"), r"\1_ ="),
    (re.compile(r"\b(\d+)L\b"), r"\1"),
    (re.compile(r"(?<![\w.])0(\d+)\b(?!\.)"), r"\1"),
    (re.compile(r"""\bur(?=['"])"""), "r"),
    (re.compile(r"`([^`]+)`"), r"(\1)"),
    (re.compile("<>"), "!="),
]
#: Its indent, its signature and its body.
_FUNCTION = re.compile(
    r"(?m)^( *)((?:async )?def [^#\n]*(?:(?<!:)\n\1[ )][^#\n]*)*:)(\n(?:\1 .*\n| *(?:#.*)?\n)+)",
)
_BLOCKS = {"elif": "elif _:", "except": "except:", "def": "def _():", "class": "class _:"}
_REFUSALS = SyntaxError, ValueError, MemoryError, RecursionError  # Deep nesting raises the last two.


class Parsed(NamedTuple):
    tree: Any
    #: The lines of statements in Python 2's syntax, which were read all the same.
    python_2: List[int]
    #: The lines of statements that were left out.
    skipped: List[int]


def parse(text: str, ipython: bool) -> Parsed:
    """Raises SyntaxError if the text is beyond repair."""
    if "async" in text:
        text = re.sub(r"\basync(?=\s*=(?!=))", ASYNC, text)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # Of bad escapes and the like, in code that is not ours.
        try:
            return Parsed(ast.parse(text), [], [])
        except _REFUSALS:
            return _repair(textwrap.dedent(text) if ipython else text.expandtabs(8), ipython)


def parse_outline(text: str) -> Any:
    """A tree for what runs as the file loads. Most of a file is bodies of functions, which are cut by their indent."""

    def without_body(function: Any) -> str:
        return "{}{} pass{}".format(function.group(1), function.group(2), "\n" * function.group(3).count("\n"))

    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        try:
            return ast.parse(_FUNCTION.sub(without_body, text))
        except _REFUSALS:  # The cut fell inside a string.
            return parse(text, False).tree


def _repair(text: str, ipython: bool) -> Parsed:
    python_2: List[int] = []
    skipped: List[int] = []
    pieces, line = [], 1
    for original, python in _statements(text, ipython):
        body = python.lstrip()
        indent = python[: len(python) - len(body)]
        if not _parses(body):
            converted = _from_python_2(body)
            (skipped if converted is None else python_2).append(line)
            body = _placeholder(body) if converted is None else converted
        pieces.append(indent + body + "\n" * (original.count("\n") - body.count("\n")))
        line += original.count("\n")
    try:
        return Parsed(ast.parse("".join(pieces)), python_2, skipped)
    except (ValueError, MemoryError, RecursionError):
        raise SyntaxError("nested too deeply") from None


def _statements(text: str, ipython: bool) -> Iterator[Tuple[str, str]]:
    """Each logical line, as it is written and without its magic."""
    start = 0
    while start < len(text):
        timed = _TIMED.match(text, start) if ipython else None
        magic = _IPYTHON.match(text, start) if ipython and not timed else None
        if magic:  # Quotes and brackets need not balance in it.
            end = magic.end() + 1
            python = "" if magic.group().lstrip().startswith("%%") else magic.group(1) + "pass"
        else:
            end = _end_of_statement(text, start)
            python = timed.group(1) + text[timed.end() : end] if timed else text[start:end]
        yield text[start:end], python.rstrip()
        start = end


def _end_of_statement(text: str, start: int) -> int:
    depth = 0
    for token in _TOKEN.finditer(text, start):
        mark = token.group()
        if mark == "\n" and (depth <= 0 or text.startswith(("def ", "class ", "import "), token.end())):
            return token.end()  # Those words end a bracket that was never closed.
        depth += (mark in ("(", "[", "{")) - (mark in (")", "]", "}"))
    return len(text)


def _first_word(statement: str) -> str:
    return re.split(r"\W", re.sub(r"^async\s+", "", statement), maxsplit=1)[0]


def _opens_block(statement: str) -> bool:
    return _TOKEN.sub(lambda token: "" if token.group()[0] == "#" else "_", statement).rstrip().endswith(":")


def _parses(statement: str) -> bool:
    """Whether it would, among the statements that it needs around it."""
    if not statement or (statement.startswith("#") and "\0" not in statement):
        return True
    word = _first_word(statement)
    before = "if _: pass\n " if word in ("elif", "else") else "try: pass\n " if word in ("except", "finally") else ""
    after = "\n  pass" if _opens_block(statement) else ""
    after += "\n finally: pass" if word == "try" else "\n def _(): pass" if statement.startswith("@") else ""
    if word == "match" and after:  # Its cases cannot be tried alone, so they and it all become `if`.
        return False
    try:
        ast.parse("async def _():\n " + before + statement + after + "\n")
    except _REFUSALS:
        return False
    return True


def _from_python_2(statement: str) -> Optional[str]:
    converted = statement
    for pattern, replacement in _PYTHON_2:
        converted = pattern.sub(replacement, converted)
    return converted if converted != statement and _parses(converted) else None


def _placeholder(statement: str) -> str:
    if statement.startswith(("@", "#")):
        return ""
    word = _first_word(statement)
    if _opens_block(statement):
        return _BLOCKS.get(word, "if _:")
    if word in ("if", "elif", "else", "try", "except", "finally"):  # A clause on one line, which others may follow.
        return {"if": "if _:", **_BLOCKS}.get(word, word + ":") + " pass"
    return "pass"
