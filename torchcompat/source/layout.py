"""Where an import leads on disk, found without running anything."""

import os
import re
from functools import lru_cache
from typing import Dict, Iterable, List, Optional

_MODULE = re.compile(r"(\w+)(\.py[cx]?|(\.[\w-]+)?\.(so|pyd))")
_LISTS_REQUIREMENTS = re.compile(r"requirements?.*|setup\.(py|cfg)|pyproject\.toml|environment\.ya?ml")


def names_in(folder: str) -> List[str]:
    try:
        return sorted(os.listdir(folder or os.curdir))
    except OSError:
        return []


def lists_requirements(folder: str) -> bool:
    return any(map(_LISTS_REQUIREMENTS.fullmatch, names_in(folder)))


def folders_above(path: str, top: str = "") -> List[str]:
    """From a folder, or the one that holds a file, up to `top` or else to the root of the disk."""
    folders = [os.path.abspath(path if os.path.isdir(path) else os.path.dirname(path))]
    while folders[-1] not in (top, os.path.dirname(folders[-1])):
        folders.append(os.path.dirname(folders[-1]))
    return folders


def repository_of(path: str) -> str:
    """The nearest folder with git's or pip's files. Failing that, the working directory if it holds the path."""
    folders = [each for each in folders_above(path) if each not in (os.path.expanduser("~"), os.path.dirname(each))]
    marked = [each for each in folders if os.path.exists(os.path.join(each, ".git")) or lists_requirements(each)]
    return (marked + [each for each in folders if each == os.getcwd()] + folders_above(path))[0]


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
