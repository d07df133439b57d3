"""Adding to a torchcompat.ini, for `install` and `check --save`. What the user wrote there stays as they wrote it."""

import os
import re
import shutil
from pathlib import Path
from typing import Any, List, Mapping, Optional, Sequence, Tuple

from torchcompat import _registry
from torchcompat.engine import options, settings_file
from torchcompat.engine.settings import NOTHING, one_spelling

Values = Mapping[str, Sequence[str]]
#: Trust and the device are the user's to give.
_OURS_TO_WRITE = "written-for", "own", "enable", "disable", "path", "as-of", "skip", "with"
_OPPOSITES = {"with": "skip", "skip": "with"}
_KEY = re.compile(r"\s*([\w-]+)\s*[=:]")
_COMMENT = re.compile(r"\s+[#;]|^[#;]|$")


def save(path: Any, values: Values) -> None:
    """Raises OSError where it cannot be written, and leaves the old file whole."""
    path, text = Path(path), merged(path, values)
    if path.is_file() and text == settings_file.text_of(path):
        return
    draft = path.with_name(".{}.{}".format(path.name, os.urandom(4).hex()))
    try:
        with open(draft, "x", encoding="utf-8", errors="surrogateescape", newline="") as file:
            file.write(text)
        if path.is_file():
            shutil.copymode(str(path), str(draft))
        draft.replace(path)
    finally:
        if draft.exists():
            draft.unlink()


def merged(path: Any, values: Values) -> str:
    """The text of the file with these values in it. Raises ValueError if the file is there and is not valid."""
    exists = os.path.isfile(path)
    text, present = (settings_file.text_of(path), settings_file.read(path)) if exists else ("", {})
    lines = text.splitlines()
    if not any(line.lstrip().startswith("[") for line in lines):
        lines.append("[{}]".format(settings_file.SECTION))
    for key, given in {**values, **{key: values.get(key, ()) for key in _OPPOSITES}}.items():
        if key not in _OURS_TO_WRITE or any(len(value.splitlines()) > 1 for value in given):
            raise ValueError("{} = {!r} cannot be written to {}".format(key, given, path))
        before = present.get(key, [])
        after = _combined(key, before, list(given), str(path))
        overruled = set(map(_package_in, values.get(_OPPOSITES.get(key, ""), ())))  # The user's later choice wins.
        after = [each for each in after if each in given or _package_in(each) not in overruled]
        if after != before:
            _put(lines, key, before, after)
    newline = "\r\n" if "\r\n" in text else "\n"
    return text if lines == text.splitlines() else newline.join(lines) + newline


def as_flags(values: Values) -> List[str]:
    """The words for `run` that say the same."""
    flags = []
    for key, given in values.items():
        if key == "path":
            flags += [word for folder in given for word in ("--path", folder)]
        elif given and key not in ("as-of", "skip", "with"):
            flags += ["--" + key, ",".join(given)]
    return flags


def _combined(key: str, before: List[str], given: List[str], source: str) -> List[str]:
    """A release in the file beats the one that we guess. A day or a requirement is a later choice of the user's."""
    if key == "written-for":
        if NOTHING in map(one_spelling, before):
            return before
        declared = {options.library_and_release(_registry, entry, source)[0] for entry in before}
        return before + [
            each for each in given if options.library_and_release(_registry, each, source)[0] not in declared
        ]
    if key == "as-of":
        return given or before
    if key == "with":
        replaced = set(map(_package_in, given))
        before = [each for each in before if each in given or _package_in(each) not in replaced]
    return before + [each for each in dict.fromkeys(given) if each not in before]


def _package_in(requirement: str) -> str:
    name = re.match(r"[\w.-]+(?=\s*($|[\[<>=!~;@(]))", requirement)
    return one_spelling(name.group()) if name else requirement


def _put(lines: List[str], key: str, before: List[str], after: List[str]) -> None:
    shown = [re.sub(r"\s+;", ";", value) for value in after]  # After a space, a marker's ";" would begin a comment.
    place = _lines_of(lines, key)
    if place is None:
        keys = [line for line in lines if _KEY.match(line)]
        indent = keys[0][: len(keys[0]) - len(keys[0].lstrip())] if keys else ""
        lines.append("{}{} = {}".format(indent, key, ", ".join(shown)))
    elif after[: len(before)] == before:
        value, comment = _value_and_comment(lines[place[1]])
        joint = ", " if before and not value.endswith(",") else " "
        lines[place[1]] = value + joint + ", ".join(shown[len(before) :]) + comment
    else:
        first, last = place
        comments = [_value_and_comment(line)[1].strip() for line in lines[first : last + 1]]
        start = lines[first][: _end_of_key(lines[first])]
        lines[first : last + 1] = [*filter(None, comments), start + " " + ", ".join(shown)]


def _end_of_key(line: str) -> int:
    return min(position for position in (line.find("="), line.find(":")) if position >= 0) + 1


def _lines_of(lines: List[str], key: str) -> Optional[Tuple[int, int]]:
    """The first and the last line of a key. A line that is indented further continues its value."""
    found: List[int] = []
    current, depth = None, 0
    for number, line in enumerate(lines):
        value, _ = _value_and_comment(line)
        if not value.strip():
            continue
        indent, match = len(line) - len(line.lstrip()), _KEY.match(line)
        if current is None or indent <= depth:
            current, depth = one_spelling(match.group(1)) if match else None, indent
        if current == key:
            found.append(number)
    return (found[0], found[-1]) if found else None


def _value_and_comment(line: str) -> Tuple[str, str]:
    start = next(_COMMENT.finditer(line)).start()
    return line[:start].rstrip(), line[start:]
