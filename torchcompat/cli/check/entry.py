"""Which script to start, what its imports need on the path, and what it reaches."""

import os
import re
from contextlib import suppress
from typing import Dict, List, NamedTuple, Optional, Sequence, Set, Tuple

from torchcompat.cli import installed
from torchcompat.cli.advice import as_argument
from torchcompat.source import files, layout
from torchcompat.source.needs import Need

from .scan import Scan

_ASIDE = re.compile(r"(.*_)?tests?(_.*)?|setup|conftest|docs")
_STARTED = re.compile(r"\b(?:python[\d.]*|torchrun|launch)\s+(?:-[^m]\S*\s+)*(?:-m\s+([\w.]+)|(?:\./)?(\S+)\.py)")


class Entry(NamedTuple):
    script: str
    #: The end of a `torchcompat run` command.
    words: List[str]
    #: The repository's files that starting it loads, by their absolute paths.
    files: Set[str]
    #: By file, the lines that run only when that file is the script.
    not_run: Dict[str, Set[int]]

    def reaches(self, file: str, line: int) -> bool:
        file = os.path.abspath(file)
        return file in self.files and line not in self.not_run.get(file, ())


def find(scan: Scan, paths: Sequence[str], found: Sequence[str]) -> Optional[Entry]:
    """None for a library, which has nothing to start."""
    script = _choose_script(scan, paths, found)
    if script is None:
        return None
    tops = [layout.top_of(path) for path in paths]
    top = next((each for each in tops if each in layout.folders_above(script)), tops[0])
    start = os.path.abspath(script)
    not_run = {file: lines for file, lines in scan.main_lines.items() if file != start}
    needs = [need for need in scan.needs if need.line not in not_run.get(os.path.abspath(need.file), ())]
    homes, level, loaded = _follow_imports(start, top, needs)
    level = max(level, int(_is_a_packages_main(script)))
    return Entry(script, _words(script, homes, 0 if script.endswith(".ipynb") else level), set(loaded), not_run)


def _choose_script(scan: Scan, paths: Sequence[str], found: Sequence[str]) -> Optional[str]:
    named = _named_in_readmes(found)
    sources = [path for path in found if path.endswith(".py")]
    given = [os.path.normpath(path) for path in paths if os.path.isfile(path)]
    known = [path for path in sources if _stem(path) in named or _is_train(path, paths) or _is_a_packages_main(path)]
    known += [path for path in scan.scripts if not path.endswith(".ipynb")]
    notebooks = [path for path in found if path.endswith(".ipynb")]
    imported = {part for need in scan.needs for part in need.path.split(".")}
    at_the_top = [path for path in sources if any(_is_directly_in(path, root) for root in paths)]
    loose = [path for path in at_the_top if os.path.basename(_stem(path)) not in {"__init__", *imported}]
    for candidates in (given, known, notebooks, loose):
        scripts = candidates if candidates is given else [path for path in candidates if not _is_aside(path, paths)]
        if scripts:
            return min(scripts, key=lambda path: _rank(path, named, paths))
    return None


def _words(script: str, homes: List[str], level: int) -> List[str]:
    words = [script if not script.startswith("-") else as_argument(script)]
    on_the_path = os.path.dirname(os.path.abspath(script))  # Python puts this one there itself.
    if level:
        above = layout.folders_above(script)
        nearest = layout.outside_packages(above[min(level, len(above) - 1)])
        root = min([nearest] + [each for each in homes if each in above], key=len)
        words, homes = ["-m", os.path.relpath(_stem(script), root).replace(os.sep, ".")], [root] + homes
        on_the_path = os.getcwd()
    options = [word for home in dict.fromkeys(homes) if home != on_the_path for word in ("--path", as_argument(home))]
    return options + words


def _is_directly_in(path: str, folder: str) -> bool:
    return os.path.dirname(os.path.abspath(path)) == os.path.abspath(folder)


def _is_aside(path: str, roots: Sequence[str]) -> bool:
    """A test, or a file of the build or the manual."""
    return any(map(_ASIDE.fullmatch, _parts(path, roots)[-3:]))


def _parts(path: str, roots: Sequence[str]) -> List[str]:
    """Its folders below the nearest of the roots, and then its name."""
    return min((os.path.relpath(_stem(path), root).split(os.sep) for root in roots), key=len)


def _stem(path: str) -> str:
    """Without its suffix. A `__main__.py` goes by its package's name."""
    stem = os.path.splitext(os.path.abspath(path))[0]
    return os.path.dirname(stem) if _is_a_packages_main(path) else stem


def _is_a_packages_main(path: str) -> bool:
    folder, name = os.path.split(os.path.abspath(path))
    is_package = os.path.basename(folder).isidentifier() and os.path.isfile(os.path.join(folder, "__init__.py"))
    return name == "__main__.py" and is_package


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


def _rank(path: str, named: Set[str], roots: Sequence[str]) -> Tuple[object, ...]:
    *folders, name = _parts(path, roots)
    trains = bool(re.search(r"(?<![a-z])train(?!ed)", name))
    known = name == "train" or _stem(path) in named or (trains and (len(folders) <= 1 or _is_a_packages_main(path)))
    return not known, not trains, name not in ("train", "run", "main"), len(folders), path


def _follow_imports(script: str, top: str, needs: Sequence[Need]) -> Tuple[List[str], int, List[str]]:
    """The folders from which it imports, how many packages `-m` must name (0 for a script), and the files it loads."""
    by_file: Dict[str, List[Need]] = {}
    for need in needs:
        by_file.setdefault(os.path.abspath(need.file), []).append(need)
    finder, candidates = layout.Finder(), layout.import_folders_of(script, top)
    homes: List[str] = []
    level = max((need.level for need in by_file.get(script, ()) if not need.optional), default=0)
    reached = [script]
    for file in reached:  # It grows.
        for need in by_file.get(file, ()):
            name, start = need.path.partition(".")[0], layout.start_of_relative_import(file, need.level)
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
    return homes, level, reached
