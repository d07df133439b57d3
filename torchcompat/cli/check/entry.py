"""Which script to start, which folders its imports need on sys.path, and which lines it reaches."""

import os
import re
from collections import deque
from typing import Dict, List, NamedTuple, Optional, Sequence, Set

from torchcompat.cli import installed
from torchcompat.cli.advice import as_argument
from torchcompat.source import files, layout
from torchcompat.source.needs import Need

from .scan import Scan

#: The name of a file or folder that belongs to the tests, the build or the manual.
_AUXILIARY_NAME = re.compile(r"(.*_)?tests?(_.*)?|setup|conftest|docs")
#: A command in a README. The first group is the module after -m, and the second a script without its ".py".
_COMMAND = re.compile(r"\b(?:python[\d.]*|torchrun|launch)\s+(?:-[^m]\S*\s+)*(?:-m\s+([\w.]+)|(?:\./)?(\S+)\.py)")
#: It matches train_ms and tts_train, and not pretrain or trained.
_TRAINING_NAME = re.compile(r"(?<![a-z])train(?!ed)")
_LARGEST_README = 1 << 20


class Entry(NamedTuple):
    script: str
    #: The end of a `torchcompat run` command: any `--path`, and then the script or `-m` and its module.
    words: List[str]
    #: The repository's files that starting it loads, by their absolute paths.
    files: Set[str]
    #: For each other file, the lines under its `if __name__ == "__main__"`.
    not_run: Dict[str, Set[int]]

    def reaches(self, file: str, line: int) -> bool:
        file = os.path.abspath(file)
        return file in self.files and line not in self.not_run.get(file, ())


class _Imports(NamedTuple):
    """Where the imports of a script lead, directly or through other files."""

    #: The folders that must be on sys.path.
    folders: List[str]
    #: How many of the folders above the script `-m` must name as packages. With 0 it can be started as a file.
    package_depth: int
    files: Set[str]


class _Rank(NamedTuple):
    """Of several scripts, that with the lowest rank is chosen. The fields are compared in this order."""

    is_obscure: bool
    does_not_train: bool
    has_an_unusual_name: bool
    depth: int
    path: str


def find(scan: Scan, paths: Sequence[str], all_files: Sequence[str]) -> Optional[Entry]:
    """`paths` are those that the user has named. The result is None for a library, which has nothing to start."""
    script = _choose_script(scan, paths, all_files)
    if script is None:
        return None
    absolute = os.path.abspath(script)
    not_run = {file: lines for file, lines in scan.main_lines.items() if file != absolute}
    needs = [need for need in scan.needs if need.line not in not_run.get(os.path.abspath(need.file), ())]
    imports = _follow_imports(absolute, _top_folder(script, paths), needs)
    return Entry(script, _command_words(script, imports), imports.files, not_run)


def _top_folder(script: str, paths: Sequence[str]) -> str:
    """The highest folder from which the script may import."""
    tops = [layout.top_of(path) for path in paths]
    for top in tops:
        if top in layout.folders_above(script):
            return top
    return tops[0]


def _choose_script(scan: Scan, paths: Sequence[str], all_files: Sequence[str]) -> Optional[str]:
    in_readmes = _scripts_in_readmes(all_files)
    candidates = [os.path.normpath(path) for path in paths if os.path.isfile(path)]
    if not candidates:
        python_files = [path for path in all_files if path.endswith(".py")]
        notebooks = [path for path in all_files if path.endswith(".ipynb")]
        candidates = (
            _without_auxiliary(_evident_scripts(scan, python_files, paths, in_readmes), paths)
            or _without_auxiliary(notebooks, paths)
            or _without_auxiliary(_files_that_nothing_imports(scan, python_files, paths), paths)
        )
    return min(candidates, key=lambda path: _rank(path, in_readmes, paths), default=None)


def _evident_scripts(scan: Scan, python_files: List[str], roots: Sequence[str], in_readmes: Set[str]) -> List[str]:
    """Those that test `__name__`, those that a README starts, a package's `__main__.py`, and a train.py at the top."""
    scripts = [path for path in scan.scripts if not path.endswith(".ipynb")]
    train_scripts = {os.path.abspath(os.path.join(root, "train")) for root in roots}
    for path in python_files:
        if _stem(path) in in_readmes or _stem(path) in train_scripts or _is_main_of_a_package(path):
            scripts.append(path)
    return scripts


def _files_that_nothing_imports(scan: Scan, python_files: List[str], roots: Sequence[str]) -> List[str]:
    """Only those at the top count."""
    module_names = {"__init__"} | {part for need in scan.needs for part in need.path.split(".")}
    top_folders = {os.path.abspath(root) for root in roots}
    at_the_top = [path for path in python_files if os.path.dirname(os.path.abspath(path)) in top_folders]
    return [path for path in at_the_top if os.path.basename(_stem(path)) not in module_names]


def _without_auxiliary(paths: List[str], roots: Sequence[str]) -> List[str]:
    """A file's own name is looked at, and those of the two folders above it."""
    return [path for path in paths if not any(map(_AUXILIARY_NAME.fullmatch, _parts(path, roots)[-3:]))]


def _parts(path: str, roots: Sequence[str]) -> List[str]:
    """The names of the folders between the nearest root and the file, and then the file's name without its suffix."""
    relative_paths = [os.path.relpath(_stem(path), root).split(os.sep) for root in roots]
    return min(relative_paths, key=len)


def _stem(path: str) -> str:
    """The absolute path without its suffix. For a package's `__main__.py`, the path of the package."""
    stem = os.path.splitext(os.path.abspath(path))[0]
    return os.path.dirname(stem) if _is_main_of_a_package(path) else stem


def _is_main_of_a_package(path: str) -> bool:
    folder, name = os.path.split(os.path.abspath(path))
    is_package = os.path.basename(folder).isidentifier() and os.path.isfile(os.path.join(folder, "__init__.py"))
    return name == "__main__.py" and is_package


def _scripts_in_readmes(all_files: Sequence[str]) -> Set[str]:
    """The stems of the scripts and modules that some README tells the reader to start."""
    stems = set()
    for path in all_files:
        if not os.path.basename(path).lower().startswith("readme"):
            continue
        try:
            text = files.read(path, _LARGEST_README)
        except OSError:
            continue
        for module, script in _COMMAND.findall(text):
            # The folder above counts too, since docs/README.md gives its commands from the top of the repository.
            for folder in layout.folders_above(path)[:2]:
                stems.add(os.path.normpath(os.path.join(folder, script or module.replace(".", os.sep))))
    return stems


def _rank(path: str, in_readmes: Set[str], roots: Sequence[str]) -> _Rank:
    *folders, name = _parts(path, roots)
    trains = bool(_TRAINING_NAME.search(name))
    is_easy_to_find = len(folders) <= 1 or _is_main_of_a_package(path)
    is_prominent = name == "train" or _stem(path) in in_readmes or (trains and is_easy_to_find)
    return _Rank(
        is_obscure=not is_prominent,
        does_not_train=not trains,
        has_an_unusual_name=name not in ("train", "run", "main"),
        depth=len(folders),
        path=path,
    )


def _follow_imports(script: str, top: str, needs: Sequence[Need]) -> _Imports:
    needs_by_file: Dict[str, List[Need]] = {}
    for need in needs:
        needs_by_file.setdefault(os.path.abspath(need.file), []).append(need)

    # A relative import in the script itself works only if it is started with -m.
    package_depth = max((need.level for need in needs_by_file.get(script, ()) if not need.optional), default=0)
    if _is_main_of_a_package(script):
        package_depth = max(package_depth, 1)

    finder = layout.Finder()
    candidates = layout.import_folders_of(script, top)
    folders: List[str] = []
    reached = {script}
    pending = deque([script])
    while pending:
        file = pending.popleft()
        for need in needs_by_file.get(file, ()):
            if need.level:
                start = layout.start_of_relative_import(file, need.level)
            else:
                folder = _folder_that_provides(need, candidates, finder)
                if folder is None:
                    continue
                if _is_hidden_by_a_file_beside(script, need, folder, finder):
                    package_depth = max(package_depth, 1)  # With -m, the script's own folder is not on sys.path.
                folders.append(folder)
                start = [folder]
            for loaded in finder.loaded_by(start, need.path):
                if loaded not in reached:
                    reached.add(loaded)
                    pending.append(loaded)
    return _Imports(folders, package_depth, reached)


def _folder_that_provides(need: Need, candidates: List[str], finder: layout.Finder) -> Optional[str]:
    """None if the module is not the repository's, or if the standard library has one of that name."""
    folders = [folder for folder in candidates if finder.has_code(need.package, folder)]
    if not folders or any(map(installed.is_in_standard_library, installed.locate(need.package, finder))):
        return None
    # For `utils.audio`, the folder with utils/audio.py beats a nearer one that has only utils.py.
    return max(folders, key=lambda folder: finder.depth(need.path, folder))


def _is_hidden_by_a_file_beside(script: str, need: Need, folder: str, finder: layout.Finder) -> bool:
    """Python puts a script's folder first on sys.path, so `tasks/utils.py` hides the `utils` at the top."""
    own_folder = os.path.dirname(script)
    return folder != own_folder and any(map(os.path.isfile, finder.find(need.package, [own_folder])))


def _command_words(script: str, imports: _Imports) -> List[str]:
    if imports.package_depth and not script.endswith(".ipynb"):
        root = _root_of_package(script, imports)
        program = ["-m", os.path.relpath(_stem(script), root).replace(os.sep, ".")]
        folders = [root] + imports.folders
        added_by_python = os.getcwd()
    else:
        program = [as_argument(script) if script.startswith("-") else script]
        folders = imports.folders
        added_by_python = os.path.dirname(os.path.abspath(script))

    options = []
    for folder in dict.fromkeys(folders):
        if folder != added_by_python:
            options += ["--path", as_argument(folder)]
    return options + program


def _root_of_package(script: str, imports: _Imports) -> str:
    """The folder from which `-m` names the script: outside its packages, and as high as any that it imports from."""
    above = layout.folders_above(script)
    outside = layout.outside_packages(above[min(imports.package_depth, len(above) - 1)])
    return min([outside] + [folder for folder in imports.folders if folder in above], key=len)
