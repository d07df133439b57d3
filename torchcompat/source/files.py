"""Finding a repository's files, and turning each into text."""

import codecs
import fnmatch
import io
import os
import stat
import tokenize
from typing import Iterator, List, NamedTuple, Optional, Sequence, Set

CODE = (".py", ".pyw", ".ipynb")
_SKIPPED_FOLDERS = {"site-packages", "dist-packages", "node_modules", "__pycache__"}
_IN_AN_ENVIRONMENT = {"pyvenv.cfg", "conda-meta"}


class Problem(NamedTuple):
    """Something that was not checked. Without a line, it is the whole file."""

    file: str
    reason: str
    line: Optional[int] = None
    cell: Optional[int] = None


def walk(paths: Sequence[str], excluded: Sequence[str], problems: List[Problem]) -> Iterator[str]:
    """Every file under these paths, in a fixed order. Links are followed, and each real file comes once."""
    seen: Set[str] = set()
    for root in paths:
        pending = [root]
        links: List[str] = []
        while pending or links:
            # Links come last, so that a file goes by its real name where it has one in the tree.
            path = pending.pop() if pending else links.pop()
            real = os.path.realpath(path)
            if real in seen:
                continue
            seen.add(real)
            if not os.path.isdir(path):
                yield os.path.normpath(path)
                continue
            try:
                names = sorted(os.listdir(path), reverse=True)
            except OSError as error:
                problems.append(Problem(os.path.normpath(path), error.strerror or str(error)))
                continue
            if path != root and _is_environment(path, names):
                continue
            for name in names:
                child = os.path.join(path, name)
                if name.startswith(".") or name in _SKIPPED_FOLDERS or _is_excluded(child, root, excluded):
                    continue
                if os.path.islink(child):
                    links.append(child)
                else:
                    pending.append(child)


def _is_environment(folder: str, names: List[str]) -> bool:
    """Whether venv, conda or virtualenv made the folder. `names` are those of its entries."""
    if not _IN_AN_ENVIRONMENT.isdisjoint(names):
        return True
    return any(os.path.exists(os.path.join(folder, scripts, "activate_this.py")) for scripts in ("bin", "Scripts"))


def _is_excluded(path: str, root: str, patterns: Sequence[str]) -> bool:
    if not patterns:
        return False
    forms = os.path.basename(path), os.path.relpath(path, root), os.path.normpath(path)
    return any(fnmatch.fnmatch(form, os.path.normpath(pattern)) for form in forms for pattern in patterns)


def read(path: str, limit: int) -> str:
    """The file's text, with "\\n" for every line end. Raises OSError if it is unreadable or over `limit` bytes."""
    status = os.stat(path)
    if not stat.S_ISREG(status.st_mode):  # Opening a pipe would wait for ever.
        raise OSError("not a regular file")
    if status.st_size > limit:
        raise OSError("larger than {} MB".format(limit >> 20))
    with open(path, "rb") as file:
        text = _decode(file.read())
    return text.replace("\r\n", "\n").replace("\r", "\n")


def _decode(data: bytes) -> str:
    """All that a check looks for is ASCII, so a wrong guess at the encoding loses nothing."""
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return data.decode("utf-16", "replace")
    try:
        encoding, _ = tokenize.detect_encoding(io.BytesIO(data).readline)
        return data.decode(encoding, "replace")
    except (SyntaxError, LookupError, ValueError):
        return data.decode("utf-8-sig", "replace")
