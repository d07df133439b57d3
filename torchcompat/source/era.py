"""What a repository tells people to install: the releases of torch and other libraries that its files name."""

import html
import os
import re
import unicodedata
from functools import lru_cache
from typing import Dict, Iterable, Iterator, List, NamedTuple, Optional, Pattern, Sequence, Tuple

from . import files, layout, lists
from .distributions import OTHER_SPELLINGS

#: The day on which each torch release came to PyPI.
_TORCH_DAYS = """
    2018-12-07:1.0 2019-04-30:1.1 2019-08-08:1.2 2019-10-10:1.3 2020-01-15:1.4 2020-04-21:1.5 2020-07-28:1.6
    2020-10-27:1.7 2021-03-04:1.8 2021-06-15:1.9 2021-10-21:1.10 2022-03-10:1.11 2022-06-28:1.12 2022-10-28:1.13
    2023-03-15:2.0 2023-10-04:2.1 2024-01-30:2.2 2024-04-24:2.3 2024-07-24:2.4 2024-10-17:2.5 2025-01-29:2.6
    2025-04-23:2.7 2025-08-06:2.8 2025-10-15:2.9 2026-01-21:2.10 2026-03-23:2.11 2026-05-13:2.12 2026-07-08:2.13
    2026-09-02:2.14 2026-10-28:2.15 2026-12-17:2.16
"""
#: The first NGC PyTorch container, by year and month, of each release.
_NGC = """
    18.09:1.0 19.03:1.1 19.07:1.2 19.10:1.3 19.11:1.4 20.02:1.5 20.06:1.6 20.08:1.7 20.11:1.8 21.03:1.9 21.07:1.10
    21.11:1.11 22.03:1.12 22.06:1.13 22.12:2.0 23.04:2.1 23.11:2.2 24.02:2.3 24.05:2.4 24.08:2.5 24.11:2.6
    25.02:2.7 25.05:2.8 25.09:2.9 25.11:2.10
"""
_CONTAINER = re.compile(r"(?:nvidia/pytorch:|pytorch[ -])(\d\d\.\d\d)-py", re.IGNORECASE)
#: Other lists, such as environment_dml.yaml, are mostly for other platforms.
_USUAL_LISTS = ("requirements.txt", lists.SETUP_PY, lists.SETUP_CFG, lists.PYPROJECT)
_TORCH_RELEASE = r"v?(0\.[1-4]|1\.(?:1[0-3]|\d)|2\.[1-9]?\d)"
_OTHER_RELEASE = r"v?([0-3]\.\d\d?(?:\.\d\d?)?)"
#: After a number, this rules out texts such as "2.5x faster" and "1.5 GB".
_NOT_A_MEASUREMENT = r"(?!\d|x\b|\s*(?:[×%倍]|x\s+\w+er\b|times|hours|[kmg](?:b|hz)\b))"
#: What may stand between the name and its release: a link's address, a tag, emphasis, the start of a TOML table.
_MARKUP = re.compile(
    r"\]\((?![^)]*\.whl)[^)]*\)|\]\[\w*\]|</\w+>|[*`]|(?<==)\s*\[?\s*{[^}]*?\bversion\s*=|(?<=torch)\]",
    re.IGNORECASE,
)

_LARGEST_FILE = 4 << 20
#: Only the start of a longer line is searched, since the patterns would be slow on embedded data.
_LONGEST_LINE = 1000

#: The ways to name a release, the most precise first. `<=` counts as exact, since pip then takes that release.
EXACT, CONTAINER, AT_LEAST, MENTIONED, BELOW = range(5)


class Pin(NamedTuple):
    """A line that names a release of a library."""

    #: The name of its distribution.
    library: str
    release: str
    kind: int
    #: The file and line.
    source: str
    #: With `AT_LEAST`: the first release that the line excludes, if it has an upper bound too.
    below: Optional[str] = None

    @property
    def is_bound(self) -> bool:
        return self.kind in (AT_LEAST, BELOW)


class _Rank(NamedTuple):
    """Of several pins of one library, that with the lowest rank counts. The fields are compared in this order."""

    folder_depth: int
    is_prose: bool
    kind: int
    is_unusual_list: bool
    file_name: str
    line: int


def torch_of_day(day: str) -> str:
    """The newest release on a day such as "2021-03-04"."""
    return _release_at(_TORCH_DAYS, day)


def _release_at(table: str, time: str) -> str:
    """The last release in the table that had come by this time."""
    newest = "0.4"
    for entry in table.split():
        start, release = entry.split(":")
        if start <= time:
            newest = release
    return newest


def pins(libraries: Sequence[str], roots: Iterable[str], paths: Iterable[str]) -> Dict[str, Pin]:
    """Each library's pin, from these files or else from those above the `roots`."""
    nearby = [path for root in roots for path in _files_above(root)]
    return {**pins_in(libraries, nearby), **pins_in(libraries, paths)}


def pins_in(libraries: Sequence[str], paths: Iterable[str]) -> Dict[str, Pin]:
    """For each library the topmost file decides. There a pin beats a bound, and both beat prose."""
    ranked: List[Tuple[_Rank, Pin]] = []
    for path in paths:
        for number, line in _lines_to_search(path):
            for pin in pins_on_line(libraries, line, "{}:{}".format(path, number)):
                ranked.append((_rank(pin, path, number), pin))
    best: Dict[str, Pin] = {}
    for _, pin in sorted(ranked, key=lambda pair: pair[0]):
        best.setdefault(pin.library, pin)
    return best


def _rank(pin: Pin, path: str, line: int) -> _Rank:
    folder, name = os.path.split(os.path.abspath(path))
    depth = folder.count(os.sep)
    if os.path.basename(folder) == "requirements":  # Its lists are those of the folder above.
        depth -= 1
    return _Rank(
        folder_depth=depth,
        is_prose=lists.is_instructions(path) or name.endswith(".ipynb"),
        kind=pin.kind,
        is_unusual_list=name.lower() not in _USUAL_LISTS,
        file_name=name.lower(),
        line=line,
    )


def pins_on_line(libraries: Sequence[str], line: str, source: str) -> Iterator[Pin]:
    # A quick test comes first, since few lines name a library. People write "parselmouth" for "praat-parselmouth".
    lowered = line.lower()
    named = [library for library in libraries if library.rpartition("-")[2] in lowered]
    if not named:
        return
    line = _MARKUP.sub("", unicodedata.normalize("NFKC", html.unescape(line))).replace("≥", ">=")
    for library in named:
        pin = _pin_of(library, line, source)
        if pin is not None:
            yield pin


def _pin_of(library: str, line: str, source: str) -> Optional[Pin]:
    container = _CONTAINER.search(line) if library == "torch" else None
    if container:
        return Pin(library, _release_at(_NGC, container.group(1)), CONTAINER, source)
    releases: Dict[int, str] = {}
    for kind, pattern in _patterns(library):
        match = pattern.search(line)
        if match:
            releases.setdefault(kind, match.group(1))
    if not releases:
        return None
    kind = min(releases)
    return Pin(library, releases[kind], kind, source, releases.get(BELOW) if kind == AT_LEAST else None)


@lru_cache(maxsize=None)
def _patterns(library: str) -> List[Tuple[int, Pattern[str]]]:
    """Each way to write a release of the library, with its kind. The first group of each pattern is the release."""
    extras = r"(?:\[[^]]*\])?"
    spellings = [library, *(spelling for spelling, meant in OTHER_SPELLINGS.items() if meant == library)]
    any_spelling = "|".join(each.replace("-", "[-_]") for each in sorted(spellings, key=len, reverse=True))
    name = r"(?<![\w-])(?:{}){}".format(any_spelling, extras)
    release = (_TORCH_RELEASE if library == "torch" else _OTHER_RELEASE) + _NOT_A_MEASUREMENT
    name_and_earlier_bounds = name + r"""(?:\s*=\s*["'])?\s*\(?(?:[<>!]=?\s*[\d.]+\s*,\s*)*"""
    texts = [
        # torch==1.4, conda's pytorch=1.4, Poetry's torch = "^1.4" and Docker's pytorch/pytorch:1.4
        (EXACT, name + r"""\s*(?:\(?[=~]={0,2}|=\s*["'][=~^]*|/pytorch:)\s*""" + release),
        # torch-1.4.0-cp36-cp36m-linux_x86_64.whl
        (EXACT, name + "-" + release + r"[^\s/]*\.whl"),
        (EXACT, name_and_earlier_bounds + r"<=\s*" + release),
        (AT_LEAST, name_and_earlier_bounds + r">=?\s*" + release),
        # PyTorch 1.4, and PyTorch version: 1.4
        (MENTIONED, name + r"[\s:(|_-]*(?:(?:version|ver\.?|版本)(?: is|为)?[\s:=>]*)?" + release),
        (BELOW, name_and_earlier_bounds + r"<\s*v?(\d+(?:\.\d+)*)"),
    ]
    # Chinese puts no space before the name, so its characters must not count as part of a word.
    return [(kind, re.compile(text, re.IGNORECASE | re.ASCII)) for kind, text in texts]


def _files_above(root: str) -> List[str]:
    """The files in the root's own folder, and those at the top of the git repository that holds it."""
    above = layout.folders_above(root)
    folders = {above[0]}
    for folder in above[:-1]:
        if os.path.exists(os.path.join(folder, ".git")):
            folders.add(folder)
            break
    return [os.path.join(folder, name) for folder in folders for name in layout.names_in(folder)]


def _lines_to_search(path: str) -> Iterator[Tuple[int, str]]:
    """The lines of a file that may name a release, with their numbers."""
    is_list = lists.kind_of(path) is not None or "dockerfile" in os.path.basename(path).lower()
    is_notebook = path.endswith(".ipynb")
    if not (is_list or is_notebook or lists.is_instructions(path)):
        return
    try:
        text = files.read(path, _LARGEST_FILE)
    except OSError:
        return  # The guess can do without this file. If it is a notebook, the scan of the code reports it.
    for number, line in enumerate(text.split("\n"), 1):
        line = line[:_LONGEST_LINE]
        if is_list:
            yield number, re.sub(r"(^|\s)#.*", "", line)
        elif not is_notebook or re.search(r"[!%](pip3?|conda) install", line):
            yield number, line
