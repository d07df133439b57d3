"""Which script to start, and what its imports need on the path."""

import os
import re
from contextlib import suppress
from typing import Dict, List, Sequence, Set, Tuple

from torchcompat.cli import installed
from torchcompat.cli.advice import as_argument
from torchcompat.source import files, layout
from torchcompat.source.needs import Need

from .scan import Scan

_ASIDE = re.compile(r"(.*_)?tests?(_.*)?|setup|conftest|docs")
_STARTED = re.compile(r"\b(?:python[\d.]*|torchrun|launch)\s+(?:-[^m]\S*\s+)*(?:-m\s+([\w.]+)|(?:\./)?(\S+)\.py)")


def words_to_start(scan: Scan, paths: Sequence[str], found: Sequence[str]) -> List[str]:
    """The end of a `torchcompat run` command."""
    named = _named_in_readmes(found)
    scripts = [os.path.normpath(path) for path in paths if path.endswith(".py")]
    plain = [path for path in found if path.endswith(".py") and (_stem(path) in named or _is_train(path, paths))]
    scripts = scripts or [path for path in scan.scripts + plain if not path.endswith(".ipynb")]
    if not scripts:
        return ["SCRIPT.py"]
    script = min(scripts, key=lambda path: _rank(path, named))
    tops = [layout.top_of(path) for path in paths]
    top = next((each for each in tops if each in layout.folders_above(script)), tops[0])
    homes, level = _homes(os.path.abspath(script), top, scan.needs)
    folder = os.path.dirname(os.path.abspath(script))
    words = [script if not script.startswith("-") else as_argument(script)]
    if level:
        above = layout.folders_above(script)
        nearest = layout.outside_packages(above[min(level, len(above) - 1)])
        root = min([nearest] + [each for each in homes if each in above], key=len)
        words, homes = ["-m", os.path.relpath(_stem(script), root).replace(os.sep, ".")], [root] + homes
    given = os.getcwd() if level else folder  # python puts this one on the path itself.
    return [word for home in dict.fromkeys(homes) if home != given for word in ("--path", as_argument(home))] + words


def _stem(path: str) -> str:
    return os.path.splitext(os.path.abspath(path))[0]


def _is_train(path: str, roots: Sequence[str]) -> bool:
    """It needs no test of `__name__` to be taken for a script."""
    return any(_stem(path) == os.path.abspath(os.path.join(root, "train")) for root in roots)


def _named_in_readmes(found: Sequence[str]) -> Set[str]:
    stems = set()
    for path in found:
        with suppress(OSError):
            text = files.read(path, 1 << 20) if os.path.basename(path).lower().startswith("readme") else ""
            for module, script in _STARTED.findall(text):
                for folder in layout.folders_above(path)[:2]:  # That of `docs` speaks from the root.
                    stems.add(os.path.normpath(os.path.join(folder, script or module.replace(".", os.sep))))
    return stems


def _rank(path: str, named: Set[str]) -> Tuple[object, ...]:
    *folders, name = os.path.relpath(_stem(path)).split(os.sep)
    aside = any(map(_ASIDE.fullmatch, [name, *folders[-2:]]))
    trains = bool(re.search(r"(?<![a-z])train(?!ed)", name))
    known = name == "train" or _stem(path) in named or (trains and path.count(os.sep) <= 1)
    return aside, not known, not trains, name not in ("train", "run", "main"), len(folders), path


def _homes(script: str, top: str, needs: Sequence[Need]) -> Tuple[List[str], int]:
    """The folders from which it imports, directly or not, and how many packages `-m` must name. 0 is a script."""
    by_file: Dict[str, List[Need]] = {}
    for need in needs:
        by_file.setdefault(os.path.abspath(need.file), []).append(need)
    finder, candidates = layout.Finder(), layout.homes_of(script, top)
    homes: List[str] = []
    level = max((need.level for need in by_file.get(script, ()) if not need.optional), default=0)
    reached = [script]
    for file in reached:  # It grows.
        for need in by_file.get(file, ()):
            name, start = need.path.partition(".")[0], layout.above(file, need.level)
            if not need.level:
                options = [home for home in candidates if finder.has_code(name, home)]
                if not options or any(map(installed.is_pythons, installed.locate(name, finder))):
                    continue
                # The one that has most of the dotted name. `tasks/utils.py` would hide the root's `utils.audio`.
                start = [max(options, key=lambda home: finder.depth(need.path, home))]
                if start != candidates[:1] and any(map(os.path.isfile, finder.find(name, candidates[:1]))):
                    level = level or 1
                homes += start
            reached += [each for each in finder.loaded_by(start, need.path) if each not in reached]
    return homes, level
