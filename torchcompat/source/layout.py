"""Where an import leads on disk, found without running anything."""

import os
import re
from collections import deque
from functools import lru_cache
from typing import Dict, Iterable, List, Optional

from . import lists

#: The name of a module's file, such as core.py, core.pyx or core.cpython-38-x86_64-linux-gnu.so.
_MODULE_FILE = re.compile(r"(\w+)(\.py[cx]?|(\.[\w-]+)?\.(so|pyd))")
#: The search for code in a folder stops after this many entries, since a folder of data may be huge.
_MAX_ENTRIES_TO_SEARCH = 200


def names_in(folder: str) -> List[str]:
    """Sorted. A folder that cannot be read has none."""
    try:
        return sorted(os.listdir(folder or os.curdir))
    except OSError:
        return []


def folders_above(path: str, top: str = "") -> List[str]:
    """From a folder, or the one that holds a file, up to `top` or else to the root of the disk."""
    folders = [os.path.abspath(path if os.path.isdir(path) else os.path.dirname(path))]
    while folders[-1] not in (top, os.path.dirname(folders[-1])):
        folders.append(os.path.dirname(folders[-1]))
    return folders


def repository_of(path: str) -> str:
    """The top folder of the repository that holds the path."""
    # The home folder and the root of the disk may hold a stray .git or requirements.txt, and are no repository.
    home = os.path.expanduser("~")
    candidates = [folder for folder in folders_above(path) if folder not in (home, os.path.dirname(folder))]
    for folder in candidates:
        if os.path.exists(os.path.join(folder, ".git")) or lists.in_folder(folder):
            return folder
    if os.getcwd() in candidates:
        return os.getcwd()
    return folders_above(path)[0]


def outside_packages(folder: str) -> str:
    """The first folder from here up that has no `__init__.py`."""
    for candidate in folders_above(folder):
        if "__init__.py" not in names_in(candidate):
            return candidate
    return folder


def top_of(path: str) -> str:
    """The highest folder from which the code at this path may import."""
    return outside_packages(repository_of(path))


def import_folders_of(file: str, top: str) -> List[str]:
    """The folders up to `top` that a file's author may have had on sys.path, the nearest first."""
    folders = folders_above(file, top)
    if top not in folders:
        return []
    return folders + [os.path.join(folder, "src") for folder in folders]


def start_of_relative_import(file: str, level: int) -> List[str]:
    """The folder at which an import with `level` dots starts, in a list. Empty if there is no such folder."""
    return folders_above(file)[level - 1 : level]


class Finder:
    """Finds modules as `import` would. It lists each folder once, so it does not see later changes."""

    def __init__(self) -> None:
        self._modules_in = lru_cache(maxsize=None)(_modules_in)

    def find(self, name: str, folders: Iterable[str]) -> List[str]:
        """The module's one file, or else the folders of a namespace package. Empty if there is neither."""
        namespace_folders = []
        for folder in folders:
            for path in self._modules_in(folder).get(name, ()):
                file = self._file_of(path)
                if file:
                    return [file]
                namespace_folders.append(path)
        return namespace_folders

    def loaded_by(self, start: List[str], dotted: str) -> List[str]:
        """The files that an import of the dotted name runs. `start` is a result of `find`, or a list of folders."""
        return [found[0] for found in self._find_each_part(start, dotted) if not os.path.isdir(found[0])]

    def depth(self, dotted: str, folder: str) -> int:
        """How many parts of the dotted name are modules under this folder."""
        return len(self._find_each_part([folder], dotted)) - 1

    def _find_each_part(self, start: List[str], dotted: str) -> List[List[str]]:
        """`start`, and then the result of `find` for each part of the dotted name, until one is missing."""
        if not start:
            return []
        results = [start]
        for name in dotted.split("."):
            parent = results[-1]
            is_package = os.path.basename(parent[0]).startswith("__init__.")
            found = self.find(name, [os.path.dirname(parent[0])] if is_package else parent)
            if not found:
                break
            results.append(found)
        return results

    def has_code(self, name: str, folder: str) -> bool:
        """Whether the folder has such a module. A subfolder with only data or logs, such as `wandb`, does not count."""
        pending = deque(self.find(name, [folder]))
        entries = len(pending)
        while pending:
            path = pending.popleft()
            if not os.path.isdir(path):
                return True
            if entries < _MAX_ENTRIES_TO_SEARCH:
                for paths in self._modules_in(path).values():
                    pending.extend(paths)
                    entries += len(paths)
        return False

    def _file_of(self, path: str) -> Optional[str]:
        """For a folder, its `__init__.py`, or None if it has none."""
        if not os.path.isdir(path):
            return path
        files = self._modules_in(path).get("__init__")
        return files[0] if files else None


def _modules_in(folder: str) -> Dict[str, List[str]]:
    """The files and subfolders that can be imported, by the name of the module."""
    modules: Dict[str, List[str]] = {}
    for name in names_in(folder):
        path = os.path.join(folder, name)
        module_file = _MODULE_FILE.fullmatch(name)
        if module_file:
            modules.setdefault(module_file.group(1), []).append(path)
        elif name.isidentifier() and os.path.isdir(path):
            modules.setdefault(name, []).append(path)
    return modules
