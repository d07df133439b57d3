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

#: What decides where a statement ends: a comment, a string, a continued line, a bracket or a line end.
_TOKEN = re.compile(
    r"""\#[^\n]*|\"\"\"(?:[^"\\]|\\.|"(?!""))*\"\"\"|'''(?:[^'\\]|\\.|'(?!''))*'''"""
    r"""|"(?:[^"\\\n]|\\.)*"|'(?:[^'\\\n]|\\.)*'|\\\n|[][(){}\n]""",
    re.DOTALL,
)
#: `%time` and the like with their options, after which comes Python. The group is the indent.
_TIMING_MAGIC = re.compile(r"([ \t]*)%(?:time|timeit|prun)(?:[ \t]+-\w+(?:[ \t]+\d+)?)*[ \t]+(?=\S)")
#: A line with no Python in it, such as `!ls`, `files = !ls`, `%cd data`, `name?` or `pip install x`.
_IPYTHON_LINE = re.compile(
    r"([ \t]*)(?:(?:[\w, ]+=[ \t]*)?(?:!(?!=)|%)|\?|[\w.*]+\?\??[ \t]*$"
    r"|(?:pip|conda|cd|ls|cat|rm|cp|mv|mkdir|run|env|load_ext|matplotlib)[ \t]+[^\s=(])(?:\\\n|.)*",
    re.MULTILINE,
)
#: Each form of Python 2, with a replacement that parses and keeps the expressions in it.
_PYTHON_2 = [
    (re.compile(r"(^|[:;]\s*)(?:print|exec)\b\s*(?=[^\s(=.,])(?:>>)?"), r"\1_ = "),  # print x
    (re.compile(r"^(except\b.*),\s*(\w+\s*:)"), r"\1 as \2"),  # except Error, error:
    (re.compile(r"(^|:\s*)raise\b(?=\s*[\w.]+\s*,)"), r"\1_ ="),  # raise Error, "text"
    (re.compile(r"\b(\d+)L\b"), r"\1"),  # 10L
    (re.compile(r"(?<![\w.])0(\d+)\b(?!\.)"), r"\1"),  # 0755
    (re.compile(r"""\bur(?=['"])"""), "r"),  # ur"text"
    (re.compile(r"`([^`]+)`"), r"(\1)"),  # `x`
    (re.compile("<>"), "!="),
]
#: A function's definition. The groups are its indent, its signature and its body.
_FUNCTION = re.compile(
    r"(?m)^( *)((?:async )?def [^#\n]*(?:(?<!:)\n\1[ )][^#\n]*)*:)(\n(?:\1 .*\n| *(?:#.*)?\n)+)",
)
_PLACEHOLDER_HEADERS = {"if": "if _:", "elif": "elif _:", "except": "except:", "def": "def _():", "class": "class _:"}
_PARSER_ERRORS = SyntaxError, ValueError, MemoryError, RecursionError  # Deep nesting raises the last two.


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
        warnings.simplefilter("ignore")  # The parser warns of bad escapes and the like, which are not our subject.
        try:
            return Parsed(ast.parse(text), [], [])
        except _PARSER_ERRORS:
            return _repair(textwrap.dedent(text) if ipython else text.expandtabs(8), ipython)


def parse_outline(text: str) -> Any:
    """A tree of what runs as the file is imported. To save time, the bodies of functions are cut out first."""

    def without_body(function: Any) -> str:
        return "{}{} pass{}".format(function.group(1), function.group(2), "\n" * function.group(3).count("\n"))

    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        try:
            return ast.parse(_FUNCTION.sub(without_body, text))
        except _PARSER_ERRORS:  # The cut fell inside a string.
            return parse(text, False).tree


def _repair(text: str, ipython: bool) -> Parsed:
    python_2: List[int] = []
    skipped: List[int] = []
    pieces = []
    line = 1
    for original, python in _statements(text, ipython):
        statement = python.lstrip()
        indent = python[: len(python) - len(statement)]
        if not _parses(statement):
            converted = _from_python_2(statement)
            if converted is None:
                skipped.append(line)
                statement = _placeholder(statement)
            else:
                python_2.append(line)
                statement = converted
        missing_line_ends = "\n" * (original.count("\n") - statement.count("\n"))
        pieces.append(indent + statement + missing_line_ends)
        line += original.count("\n")
    try:
        return Parsed(ast.parse("".join(pieces)), python_2, skipped)
    except (ValueError, MemoryError, RecursionError):
        raise SyntaxError("nested too deeply") from None


def _statements(text: str, ipython: bool) -> Iterator[Tuple[str, str]]:
    """Each logical line, both as it is written and with IPython's syntax taken out."""
    start = 0
    while start < len(text):
        timed = _TIMING_MAGIC.match(text, start) if ipython else None
        magic = _IPYTHON_LINE.match(text, start) if ipython and not timed else None
        if magic:  # It ends with its line, since quotes and brackets need not balance in it.
            end = magic.end() + 1
            is_cell_magic = magic.group().lstrip().startswith("%%")
            python = "" if is_cell_magic else magic.group(1) + "pass"
        else:
            end = _end_of_statement(text, start)
            python = timed.group(1) + text[timed.end() : end] if timed else text[start:end]
        yield text[start:end], python.rstrip()
        start = end


def _end_of_statement(text: str, start: int) -> int:
    open_brackets = 0
    for token in _TOKEN.finditer(text, start):
        if token.group() in ("(", "[", "{"):
            open_brackets += 1
        elif token.group() in (")", "]", "}"):
            open_brackets -= 1
        elif token.group() == "\n":
            # These words cannot stand inside brackets, so a bracket before them was never closed.
            next_line_starts_anew = text.startswith(("def ", "class ", "import "), token.end())
            if open_brackets <= 0 or next_line_starts_anew:
                return token.end()
    return len(text)


def _first_word(statement: str) -> str:
    return re.split(r"\W", re.sub(r"^async\s+", "", statement), maxsplit=1)[0]


def _opens_block(statement: str) -> bool:
    """Whether it ends in a colon that is not part of a comment or a string."""

    def hide(token: Any) -> str:
        return "" if token.group().startswith("#") else "_"

    return _TOKEN.sub(hide, statement).rstrip().endswith(":")


def _parses(statement: str) -> bool:
    is_comment = statement.startswith("#") and "\0" not in statement
    if not statement or is_comment:
        return True
    if _first_word(statement) == "match" and _opens_block(statement):
        return False  # A `case` cannot be parsed alone, so the `match` and its cases are all replaced by `if`.
    try:
        ast.parse(_in_context(statement))
    except _PARSER_ERRORS:
        return False
    return True


def _in_context(statement: str) -> str:
    """A whole program around the statement. It is an async function, where `return` and `await` are allowed."""
    word = _first_word(statement)
    lines = ["async def _():"]
    if word in ("elif", "else"):
        lines.append(" if _: pass")
    elif word in ("except", "finally"):
        lines.append(" try: pass")
    lines.append(" " + statement)
    if _opens_block(statement):
        lines.append("  pass")
    if word == "try":
        lines.append(" finally: pass")
    elif statement.startswith("@"):
        lines.append(" def _(): pass")
    return "\n".join(lines) + "\n"


def _from_python_2(statement: str) -> Optional[str]:
    converted = statement
    for pattern, replacement in _PYTHON_2:
        converted = pattern.sub(replacement, converted)
    return converted if converted != statement and _parses(converted) else None


def _placeholder(statement: str) -> str:
    """A statement that parses and can take this one's place, so that the blocks around it stay valid."""
    if statement.startswith(("@", "#")):
        return ""
    word = _first_word(statement)
    if _opens_block(statement):
        return _PLACEHOLDER_HEADERS.get(word, "if _:")
    if word in ("if", "elif", "else", "try", "except", "finally"):  # A clause on one line, which others may follow.
        return _PLACEHOLDER_HEADERS.get(word, word + ":") + " pass"
    return "pass"
