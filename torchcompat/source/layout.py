"""Where an import leads on disk, found without running anything."""

import os
import re
from functools import lru_cache
from typing import Dict, Iterable, Iterator, List, Optional

from . import lists

_MODULE = re.compile(r"(\w+)(\.py[cx]?|(\.[\w-]+)?\.(so|pyd))")


def names_in(folder: str) -> List[str]:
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
    """The nearest folder with git's or pip's files. Failing that, the working directory if it holds the path."""
    folders = [each for each in folders_above(path) if each not in (os.path.expanduser("~"), os.path.dirname(each))]
    marked = [each for each in folders if os.path.exists(os.path.join(each, ".git")) or lists.in_folder(each)]
    return (marked + [each for each in folders if each == os.getcwd()] + folders_above(path))[0]


def outside_packages(folder: str) -> str:
    """The first folder from here up that is no package."""
    return next((each for each in folders_above(folder) if "__init__.py" not in names_in(each)), folder)


def top_of(path: str) -> str:
    """The highest folder from which the code at this path may import."""
    return outside_packages(repository_of(path))


def import_folders_of(file: str, top: str) -> List[str]:
    """The folders that a file's author may have had on the path, the nearest first."""
    folders = folders_above(file, top)
    return folders + [os.path.join(each, "src") for each in folders] if top in folders else []


def start_of_relative_import(file: str, level: int) -> List[str]:
    """The folder at which a relative import starts."""
    return folders_above(file)[level - 1 : level]


class Finder:
    """It reads each folder once."""

    def __init__(self) -> None:
        self._modules = lru_cache(maxsize=None)(_modules_in)

    def find(self, name: str, folders: Iterable[str]) -> List[str]:
        """The module's file, or else the folders of a namespace package. Empty if there is neither."""
        bare = []
        for folder in folders:
            for path in self._modules(folder).get(name, ()):
                file = self._file_of(path)
                if file:
                    return [file]
                bare.append(path)
        return bare

    def loaded_by(self, start: List[str], dotted: str) -> List[str]:
        """The files that an import runs. `start` is a result of `find`, or a folder."""
        return [found[0] for found in self._steps(start, dotted) if not os.path.isdir(found[0])]

    def depth(self, dotted: str, folder: str) -> int:
        """How many of its parts are modules there."""
        return len(list(self._steps([folder], dotted))) - 1

    def _steps(self, found: List[str], dotted: str) -> Iterator[List[str]]:
        for name in dotted.split(".") + [""]:
            if not found:
                return
            yield found
            is_package = os.path.basename(found[0]).startswith("__init__.")
            found = self.find(name, [os.path.dirname(found[0])] if is_package else found)

    def has_code(self, name: str, folder: str) -> bool:
        """A folder of data or logs, such as `wandb`, does not count."""
        pending = self.find(name, [folder])
        for path in pending:
            if not os.path.isdir(path):
                return True
            if len(pending) < 200:
                pending += [each for paths in self._modules(path).values() for each in paths]
        return False

    def _file_of(self, path: str) -> Optional[str]:
        return next(iter(self._modules(path).get("__init__", ())), None) if os.path.isdir(path) else path


def _modules_in(folder: str) -> Dict[str, List[str]]:
    found: Dict[str, List[str]] = {}
    for name in names_in(folder):
        path, module = os.path.join(folder, name), _MODULE.fullmatch(name)
        if module or (name.isidentifier() and os.path.isdir(path)):
            found.setdefault(module.group(1) if module else name, []).append(path)
    return found
