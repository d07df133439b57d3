"""Guessing the torch release that a repository was written for, from what it tells people to install."""

import html
import os
import re
import unicodedata
from typing import Iterable, Iterator, List, NamedTuple, Optional, Tuple

from . import files, layout

#: The first NGC PyTorch container, by year and month, of each release.
_NGC = (
    "18.09:1.0 19.03:1.1 19.07:1.2 19.10:1.3 19.11:1.4 20.02:1.5 20.06:1.6 20.08:1.7 20.11:1.8 21.03:1.9 21.07:1.10 "
    "21.11:1.11 22.03:1.12 22.06:1.13 22.12:2.0 23.04:2.1 23.11:2.2 24.02:2.3 24.05:2.4 24.08:2.5 24.11:2.6 "
    "25.02:2.7 25.05:2.8 25.09:2.9 25.11:2.10"
)
#: One that existed, and no measure such as "2.5x faster".
_RELEASE = r"v?(0\.[1-4]|1\.(?:1[0-3]|\d)|2\.[1-9]?\d)"
_RELEASE += r"(?!\d|x\b|\s*(?:[×%倍]|x\s+\w+er\b|times|hours|[kmg](?:b|hz)\b))"
_NAME = r"(?<![\w-])(?:py)?torch(?:-[cg]pu)?(?:\[[^]]*\])?"
# By how much each says. The first group is the release.
_PATTERNS = [
    re.compile(pattern, re.IGNORECASE | re.ASCII)  # Chinese puts no space before the name.
    for pattern in (
        _NAME + r"""\s*(?:\(?[=~]={0,2}|=\s*["'][=~^]*|/pytorch:)\s*""" + _RELEASE,
        _NAME + r"-" + _RELEASE + r"[^\s/]*\.whl",
        r"(?:nvidia/pytorch:|pytorch[ -])(\d\d\.\d\d)-py",
        _NAME + r"""(?:\s*=\s*["'])?\s*\(?(?:<=?\s*[\d.]+\s*,\s*)?>=?\s*""" + _RELEASE,
        _NAME + r"[\s:(|_-]*(?:(?:version|ver\.?|版本)(?: is|为)?[\s:=>]*|<=\s*)?" + _RELEASE,
    )
]
#: What may stand between the name and its release: a link's address, a tag, emphasis, the start of a TOML table.
_MARKUP = re.compile(
    r"\]\((?![^)]*\.whl)[^)]*\)|\]\[\w*\]|</\w+>|[*`]|(?<==)\s*\[?\s*{[^}]*?\bversion\s*=|(?<=torch)\]",
    re.IGNORECASE,
)
_DECLARES = re.compile(
    r"(.*(requir|depend).*|reqs?([_.-].*)?|constraints.*)\.(txt|in|pip)|requirements|setup\.(py|cfg)"
    r"|pyproject\.toml|pipfile|.*(env|conda|requir).*\.ya?ml|.*dockerfile.*",
    re.IGNORECASE,
)


class Era(NamedTuple):
    release: str
    #: The file and line that say so, or None if the user does.
    source: Optional[str]


def guess(roots: Iterable[str], paths: Iterable[str]) -> Optional[Era]:
    """The topmost file decides, a pin beats a bound, and both beat prose. Failing that, the folders above may tell."""
    nearby = (path for root in roots for path in _above(root))
    found = [hint for path in paths for hint in _hints(path)] or [hint for path in nearby for hint in _hints(path)]
    return min(found)[-1] if found else None


def _above(root: str) -> List[str]:
    """The files beside a single file, and at the top of the repository that holds it."""
    above = layout.folders_above(root)
    tops = [folder for folder in above[:-1] if os.path.exists(os.path.join(folder, ".git"))]
    return [os.path.join(folder, name) for folder in {above[0], *tops[:1]} for name in layout.names_in(folder)]


def _hints(path: str) -> Iterator[Tuple[int, bool, int, str, int, Era]]:
    folder, name = os.path.split(os.path.abspath(path))
    listed = os.path.basename(folder) == "requirements" and name.endswith(".txt")
    prose, notebook = name.lower().startswith(("readme", "install")), name.endswith(".ipynb")
    if not (listed or prose or notebook or _DECLARES.fullmatch(name)):
        return
    try:
        text = files.read(path, 4 << 20)
    except OSError:
        return  # A hint is no loss, and a file of code is reported when it is scanned.
    for number, line in enumerate(text.split("\n"), 1):
        if "torch" not in line.lower() or (notebook and not re.search(r"[!%](pip3?|conda) install", line)):
            continue
        line = line[:1000] if prose or notebook else re.sub(r"(^|\s)#.*", "", line[:1000])
        line = _MARKUP.sub("", unicodedata.normalize("NFKC", html.unescape(line))).replace("≥", ">=")
        for rank, pattern in enumerate(_PATTERNS):
            match = pattern.search(line)
            if match:
                release = _of_container(match.group(1)) if match.group(1)[2:3] == "." else match.group(1)
                era = Era(release, "{}:{}".format(path, number))
                yield folder.count(os.sep) - listed, prose or notebook, rank, name.lower(), number, era
                break


def _of_container(tag: str) -> str:
    steps = [step.split(":") for step in _NGC.split()]
    return ([release for first, release in steps if first <= tag] or ["0.4"])[-1]
