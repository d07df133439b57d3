"""Adding to a torchcompat.ini, for `install` and `check --save`. What the user wrote there stays as they wrote it."""

import os
import re
import shutil
from pathlib import Path
from typing import Any, List, Mapping, Optional, Sequence, Tuple

from torchcompat.engine import options, settings_file
from torchcompat.engine.settings import NOTHING, one_spelling
from torchcompat.patches import registry

Values = Mapping[str, Sequence[str]]
#: Trust and the device are the user's to give.
_OURS_TO_WRITE = "written-for", "own", "enable", "disable", "path", "as-of", "skip", "with"
_OPPOSITES = {"with": "skip", "skip": "with"}
_COMMENT = re.compile(r"\s+[#;]|^[#;]|$")


def save(path: Any, values: Values, chosen: Sequence[str] = ()) -> None:
    """Raises OSError where it cannot be written, and leaves the old file whole."""
    path, text = Path(path), merged(path, values, chosen)
    if path.is_file() and text == settings_file.text_of(path):
        return
    draft = path.with_name(".{}.{}".format(path.name, os.urandom(4).hex()))
    try:
        with open(draft, "x", encoding="utf-8", errors="surrogateescape", newline="") as file:
            file.write(text)
        if path.is_file():
            shutil.copymode(str(path), str(draft))
        if getattr(os, "geteuid", lambda: None)() == 0:  # A file of root's would not count for the repository's owner.
            owner = (path if path.is_file() else path.parent).stat()
            os.chown(str(draft), owner.st_uid, owner.st_gid)
        draft.replace(path)
    finally:
        if draft.exists():
            draft.unlink()


def merged(path: Any, values: Values, chosen: Sequence[str] = ()) -> str:
    """The text of the file with these values in it. Raises ValueError if the file is there and is not valid.

    `chosen` are the releases that the user has just named, which replace the file's.
    """
    exists = os.path.isfile(path)
    text, present = (settings_file.text_of(path), settings_file.read(path)) if exists else ("", {})
    lines = text.splitlines()
    if not any(line.lstrip().startswith("[") for line in lines):
        lines.append("[{}]".format(settings_file.SECTION))
    for key, given in {**values, **{key: values.get(key, ()) for key in _OPPOSITES}}.items():
        if key not in _OURS_TO_WRITE or any(len(value.splitlines()) > 1 for value in given):
            raise ValueError("{} = {!r} cannot be written to {}".format(key, given, path))
        before = present.get(key, [])
        kept = _without(before, chosen, str(path)) if key == "written-for" else before
        after = _combined(key, kept, list(given), str(path))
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
        return before + _without(given, before, source)
    if key == "as-of":
        return given or before
    if key == "with":
        replaced = set(map(_package_in, given))
        before = [each for each in before if each in given or _package_in(each) not in replaced]
    return before + [each for each in dict.fromkeys(given) if each not in before]


def _without(entries: Sequence[str], others: Sequence[str], source: str) -> List[str]:
    """Those releases whose library the others do not name."""

    def library(entry: str) -> str:
        return NOTHING if one_spelling(entry) == NOTHING else options.library_and_release(registry, entry, source)[0]

    named = set(map(library, others))
    return [entry for entry in entries if library(entry) not in named]


def _package_in(requirement: str) -> str:
    name = re.match(r"[\w.-]+(?=\s*($|[\[<>=!~;@(]))", requirement)
    return one_spelling(name.group()) if name else requirement


def _put(lines: List[str], key: str, before: List[str], after: List[str]) -> None:
    shown = [re.sub(r"\s+;", ";", value) for value in after]  # After a space, a marker's ";" would begin a comment.
    place = _lines_of(lines, key)
    if place is None:
        lines.append("{} = {}".format(key, ", ".join(shown)))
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
    """The first and the last line of a key, in a file that is valid."""
    found, current = [], ""
    for number, line in enumerate(lines):
        if settings_file.key_on(line) in settings_file.KEYS or line.lstrip().startswith("["):
            current = settings_file.key_on(line)
        if current == key and _value_and_comment(line)[0].strip():
            found.append(number)
    return (found[0], found[-1]) if found else None


def _value_and_comment(line: str) -> Tuple[str, str]:
    start = next(_COMMENT.finditer(line)).start()
    return line[:start].rstrip(), line[start:]
