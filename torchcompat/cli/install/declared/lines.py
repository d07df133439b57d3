"""One line of a requirements file, as pip reads it: https://pip.pypa.io/en/stable/reference/requirements-file-format/"""

import argparse
import os
import re
import shlex
from pathlib import Path
from typing import List, NamedTuple, NoReturn, Optional, Sequence, Tuple
from urllib.parse import urlsplit
from urllib.request import url2pathname

from packaging.markers import Marker
from packaging.requirements import Requirement

ARCHIVES = (".whl", ".zip", ".tar", ".tar.gz", ".tgz", ".tar.bz2", ".tbz", ".tar.xz", ".txz")
_URL = re.compile(r"(git|hg|svn|bzr)\+|[a-z]+://|file:", re.IGNORECASE)
_NAME = r"[A-Za-z0-9][\w.-]*"
_EXTRAS = r"\[([^\]]*)\]"
_NAME_AT = re.compile(r"({})\s*(?:{})?\s*@\s*(.+)".format(_NAME, _EXTRAS))
#: A URL may hold a semicolon too.
_MARKER = re.compile(r";(?=[\s(]*(?:['\"]|(?:python|platform|sys|os|implementation)[_.]|extra\b))")
_VARIABLE = re.compile(r"\$\{([A-Z0-9_]+)\}")


class Entry(NamedTuple):
    #: Without a URL or a marker. None if the line gives a place and no name, which only a build can tell.
    requirement: Optional[Requirement]
    #: The file, for messages.
    source: str
    #: A constraint bounds a package that something else asks for.
    is_constraint: bool = False
    #: As uv takes it. A path is an absolute file: URL.
    url: str = ""
    hashes: Tuple[str, ...] = ()
    #: Those of a line that has no name.
    extras: Tuple[str, ...] = ()
    #: The URL with each ${VARIABLE} as it was written, for whatever is shown or stored.
    written: str = ""
    #: Whether it comes from a README or a notebook, which also name what only a demo needs.
    is_suggested: bool = False


class Line(NamedTuple):
    """What it names to install, and its options."""

    wanted: str
    #: Each file to read, and whether it holds constraints.
    includes: List[Tuple[str, bool]]
    indexes: List[str]
    find_links: List[str]
    hashes: List[str]
    #: The names of the other options. A value may be a login, as that of --proxy is.
    ignored: List[str]


class _Options(argparse.ArgumentParser):
    def __init__(self) -> None:
        super().__init__(add_help=False)
        self.add_argument("-r", "--requirement", action="append", default=[])
        self.add_argument("-c", "--constraint", action="append", default=[])
        self.add_argument("-e", "--editable", action="append", default=[])
        self.add_argument("-i", "--index-url", "--extra-index-url", "--pypi-url", action="append", default=[])
        self.add_argument("-f", "--find-links", action="append", default=[])
        self.add_argument("--hash", action="append", default=[])

    def error(self, message: str) -> NoReturn:
        raise ValueError(message)


_OPTIONS = _Options()


def requirement(text: str) -> Requirement:
    """Old pips took `>=5.1.*`, which omegaconf 2.0 has in its metadata."""
    return Requirement(re.sub(r"([<>]=?\s*[\d.]*\d)\.\*", r"\1", text))


def logical_lines(text: str) -> List[str]:
    """Without comments and blank lines, and joined where one ends with a backslash."""
    text = re.sub(r"(?m)(^|[ \t])#.*", "", text.replace("\ufeff", "").replace("\xa0", " "))
    joined = re.sub(r"\\[ \t]*(\n|\Z)", "", text)
    return [line.strip() for line in joined.splitlines() if line.strip()]


def split(text: str) -> Line:
    """Raises ValueError for options that cannot be read."""
    start = re.search(r"(^|\s)--?[a-zA-Z]", text)
    wanted, rest = (text[: start.start()], text[start.start() :]) if start else (text, "")
    marker = ""
    if re.match(r"-e|--editable", rest) and _MARKER.search(rest):
        rest, marker = _MARKER.split(rest, maxsplit=1)
    # A backslash is part of a Windows path.
    options, others = _OPTIONS.parse_known_args(shlex.split(rest.replace("\\", "/")))
    ignored = [word.partition("=")[0] for word in others if word.startswith("-")]
    if options.editable:
        wanted = options.editable[0]
        wanted = wanted if is_url(wanted) or _NAME_AT.fullmatch(wanted) else os.path.join(os.curdir, wanted)
    includes = [(name, False) for name in options.requirement] + [(name, True) for name in options.constraint]
    wanted += " ;" + marker if marker else ""
    return Line(wanted.strip(), includes, options.index_url, options.find_links, options.hash, ignored)


def parse(line: Line, source: str, folders: Sequence[Path]) -> Optional[Entry]:
    """None if its marker is false here. A path starts at the first folder that has it. Raises ValueError."""
    wanted, *marker = _MARKER.split(line.wanted.rstrip("; "), maxsplit=1)
    wanted = wanted.strip()
    if marker and not Marker(marker[0].strip()).evaluate({"extra": ""}):
        return None
    hashes = tuple(line.hashes)
    named = _NAME_AT.fullmatch(wanted)
    if named:
        name, extras, place = named.group(1), named.group(2) or "", named.group(3)
    elif is_url(wanted) or _is_path(wanted):
        place, extras = _without_extras(wanted)
        name = ""
    else:
        return Entry(requirement(with_variables(wanted)), source, hashes=hashes)

    fragment = _Fragment("", "", (), "")
    if is_url(place):
        place, _, text = place.partition("#")
        fragment = _parse_fragment(text)
    written = _as_url(place, folders) + fragment.rest
    name = name or fragment.name or _name_of_wheel(place)
    listed = tuple(each.strip() for each in (extras or fragment.extras).split(",") if each.strip())
    return Entry(
        Requirement("{}[{}]".format(name, ",".join(listed))) if name else None,
        source,
        url=with_variables(written),
        hashes=hashes + fragment.hashes,
        extras=listed,
        written=written,
    )


class _Fragment(NamedTuple):
    """What follows the # of a URL."""

    #: These two are from `egg=`.
    name: str
    extras: str
    hashes: Tuple[str, ...]
    #: The other fields, such as `subdirectory=`, with their #.
    rest: str


def _parse_fragment(text: str) -> _Fragment:
    name = extras = ""
    hashes, others = [], []
    for field in filter(None, text.split("&")):
        key, _, value = field.partition("=")
        if key == "egg":
            egg, egg_extras = _without_extras(value)
            name = name or re.split(r"[=<>]|-(?:\d|dev$)", egg)[0]  # Without its version.
            extras = extras or egg_extras
        elif key in ("sha256", "sha384", "sha512"):
            hashes.append("{}:{}".format(key, value))
        else:
            others.append(field)
    return _Fragment(name, extras, tuple(hashes), "#" + "&".join(others) if others else "")


def is_url(text: str) -> bool:
    return bool(_URL.match(text))


def with_variables(text: str) -> str:
    return _VARIABLE.sub(lambda match: os.environ.get(match.group(1)) or match.group(), text)


def local_path(url: str) -> Optional[Path]:
    """The file or folder of a file: URL."""
    return Path(url2pathname(urlsplit(url).path)) if url.lower().startswith("file:") else None


def located(name: str, folders: Sequence[Path]) -> Path:
    """pip takes a path from its working directory, which was the list's folder or the repository's."""
    name = with_variables(name)
    path = local_path(name) or Path(os.path.expanduser(name.replace("\\", "/")))
    options = [Path(os.path.abspath(folder / path)) for folder in folders]
    return next((each for each in options if os.path.exists(each)), options[0])


def _is_path(text: str) -> bool:
    path = _without_extras(text)[0]
    return path.startswith(".") or "/" in path or "\\" in path or path.lower().endswith(ARCHIVES)


def _without_extras(text: str) -> Tuple[str, str]:
    match = re.fullmatch(r"(.*?)\s*" + _EXTRAS, text)
    return (match.group(1), match.group(2)) if match else (text, "")


def _as_url(place: str, folders: Sequence[Path]) -> str:
    if not is_url(with_variables(place)) or place.lower().startswith("file:"):
        return located(place, folders).as_uri()
    # Older pips took scp's spelling, and git's own protocol, which GitHub no longer serves.
    place = re.sub(r"^git\+(\w+@[\w.-]+):", r"git+ssh://\1/", place)
    place = re.sub(r"^(git\+)?git://github\.com/", "git+https://github.com/", place)
    return re.sub(r"^git://", "git+git://", place)


def _name_of_wheel(place: str) -> str:
    match = re.search(r"(?:^|[/\\])([A-Za-z0-9][\w.]*)-\d[^/\\]*\.whl(?:\?|$)", place)
    return match.group(1) if match else ""
