"""Adding to a torchcompat.ini, for `install` and `check --save`. What the user wrote there stays as they wrote it."""

import os
import re
import shutil
from pathlib import Path
from typing import Any, List, Mapping, Optional, Sequence, Set, Tuple

from torchcompat.engine import options, settings_file
from torchcompat.engine.settings import NOTHING, one_spelling
from torchcompat.patches import registry

Values = Mapping[str, Sequence[str]]
#: "trust" and "device" are not among them, since only the user may decide those.
_WRITABLE_KEYS = "written-for", "own", "enable", "disable", "path", "as-of", "skip", "with"
#: A package that is added to one of these keys is taken out of the other.
_OPPOSITES = {"with": "skip", "skip": "with"}
#: It matches where a line's comment begins, or else at the line's end.
_COMMENT = re.compile(r"\s+[#;]|^[#;]|$")


def save(path: Any, values: Values, chosen: Sequence[str] = ()) -> None:
    """Write what `merged` gives. Raises OSError if that fails, and then leaves the old file whole."""
    text = merged(path, values, chosen)
    path = Path(path)
    if not path.is_file() or text != settings_file.text_of(path):
        write_whole(path, text)


def write_whole(path: Path, text: str) -> None:
    """By a rename, so that a full disk or a kill leaves the old file."""
    if path.is_symlink():  # It stays one.
        path.stat()  # A link to nothing raises, or a repository could have a file made anywhere.
        path = path.resolve()
    draft = path.with_name(".{}.{}".format(path.name, os.urandom(4).hex()))
    try:
        with open(draft, "x", encoding="utf-8", errors="surrogateescape", newline="") as file:
            file.write(text)
        _copy_mode_and_owner(path, draft)
        draft.replace(path)
    finally:
        if draft.exists():
            draft.unlink()


def _copy_mode_and_owner(path: Path, draft: Path) -> None:
    if path.is_file():
        shutil.copymode(str(path), str(draft))
    # A file that belongs to root would be ignored when the repository's owner runs the code.
    if hasattr(os, "geteuid") and os.geteuid() == 0:
        status = path.stat() if path.is_file() else path.parent.stat()
        os.chown(str(draft), status.st_uid, status.st_gid)


def merged(path: Any, values: Values, chosen: Sequence[str] = ()) -> str:
    """The text of the file with these values in it. Raises ValueError if the file is there and is not valid.

    `chosen` are the releases that the user has just named, which replace the file's.
    """
    exists = os.path.isfile(path)
    text = settings_file.text_of(path) if exists else ""
    present = settings_file.read(path) if exists else {}
    lines = text.splitlines()
    if not any(_is_a_section_header(line) for line in lines):
        lines.append("[{}]".format(settings_file.SECTION))

    # "with" may lose a package because "skip" gains it, so both are visited even if they get no values.
    keys = list(values) + [key for key in _OPPOSITES if key not in values]
    for key in keys:
        given = values.get(key, ())
        if key not in _WRITABLE_KEYS or any(len(value.splitlines()) > 1 for value in given):
            raise ValueError("{} = {!r} cannot be written to {}".format(key, given, path))
        before = present.get(key, [])
        if key == "written-for":
            after = _combined_releases(before, list(given), chosen, str(path))
        else:
            after = _combined(key, before, values)
        if after != before:
            _rewrite_key(lines, key, before, after)

    if lines == text.splitlines():
        return text
    newline = "\r\n" if "\r\n" in text else "\n"
    return newline.join(lines) + newline


def as_flags(values: Values) -> List[str]:
    """The words for `run` that say the same."""
    flags = []
    for key, given in values.items():
        if key == "path":
            flags += [word for folder in given for word in ("--path", folder)]
        elif given and key not in ("as-of", "skip", "with"):
            flags += ["--" + key, ",".join(given)]
    return flags


def _combined_releases(before: List[str], given: List[str], chosen: Sequence[str], source: str) -> List[str]:
    """A release that the user has just chosen beats the file's, and the file's beats the one that we guess."""
    kept = _for_other_libraries(before, chosen, source)
    if NOTHING in map(one_spelling, kept):  # The user has written that nothing is to be declared.
        return kept
    return kept + _for_other_libraries(given, kept, source)


def _combined(key: str, before: List[str], values: Values) -> List[str]:
    """A new day or requirement is a later choice of the user's, so it replaces the file's. Other values add up."""
    given = list(values.get(key, ()))
    if key == "as-of":
        return given or before
    replaced: Set[str] = set()
    if key == "with":
        replaced |= {_package_in(value) for value in given}
    if key in _OPPOSITES:
        replaced |= {_package_in(value) for value in values.get(_OPPOSITES[key], ())}
    kept = [value for value in before if value in given or _package_in(value) not in replaced]
    return kept + [value for value in dict.fromkeys(given) if value not in kept]


def _for_other_libraries(entries: Sequence[str], others: Sequence[str], source: str) -> List[str]:
    """Those releases whose library the others do not name."""

    def library(entry: str) -> str:
        return NOTHING if one_spelling(entry) == NOTHING else options.library_and_release(registry, entry, source)[0]

    named = set(map(library, others))
    return [entry for entry in entries if library(entry) not in named]


def _package_in(requirement: str) -> str:
    """The package's name in a requirement such as "PyWorld<0.4". A path or a URL comes back as it is."""
    name = re.match(r"[\w.-]+(?=\s*($|[\[<>=!~;@(]))", requirement)
    return one_spelling(name.group()) if name else requirement


def _rewrite_key(lines: List[str], key: str, before: List[str], after: List[str]) -> None:
    """Change the key's values in `lines`, and keep its comments."""
    texts = [re.sub(r"\s+;", ";", value) for value in after]  # After a space, a marker's ";" would begin a comment.
    span = _lines_of(lines, key)
    if span is None:
        lines.append("{} = {}".format(key, ", ".join(texts)))
        return
    first, last = span
    only_adds = after[: len(before)] == before
    if only_adds:  # The new values go at the end of the key's last line, before its comment.
        value, comment = _value_and_comment(lines[last])
        separator = ", " if before and not value.endswith(",") else " "
        lines[last] = value + separator + ", ".join(texts[len(before) :]) + comment
    else:  # The values go on one new line, and the comments of the old lines above it.
        comments = [_value_and_comment(line)[1].strip() for line in lines[first : last + 1]]
        key_as_written = lines[first][: _end_of_key(lines[first])]
        lines[first : last + 1] = [*filter(None, comments), key_as_written + " " + ", ".join(texts)]


def _is_a_section_header(line: str) -> bool:
    return line.lstrip().startswith("[")


def _end_of_key(line: str) -> int:
    """The position after the first "=" or ":"."""
    return min(position for position in (line.find("="), line.find(":")) if position >= 0) + 1


def _lines_of(lines: List[str], key: str) -> Optional[Tuple[int, int]]:
    """The first and the last line of a key, in a file that is valid."""
    found, current = [], ""
    for number, line in enumerate(lines):
        if settings_file.key_on(line) in settings_file.KEYS or _is_a_section_header(line):
            current = settings_file.key_on(line)
        if current == key and _value_and_comment(line)[0].strip():
            found.append(number)
    return (found[0], found[-1]) if found else None


def _value_and_comment(line: str) -> Tuple[str, str]:
    start = next(_COMMENT.finditer(line)).start()
    return line[:start].rstrip(), line[start:]
