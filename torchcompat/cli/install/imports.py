"""What a repository needs from outside itself, and which of that its entry script needs to start. Nothing is run."""

import importlib
import os
import re
import sys
from pathlib import Path
from typing import Any, Dict, List, NamedTuple, Optional, Set, Tuple

from torchcompat.cli import installed
from torchcompat.cli.check import entry
from torchcompat.engine import settings_file
from torchcompat.patches import registry
from torchcompat.source import files, layout
from torchcompat.source.distributions import LEFT_PYTHON, PACKAGES, canonical, package_of
from torchcompat.source.needs import Need

from .extensions import Extensions
from .import_reader import Reader, Statement

#: What only these import is not installed, unless the entry script loads them.
_NOT_THE_PROGRAMS = {"test", "tests", "docs", "demos", "examples", "notebooks", "setup.py"}
#: What these need, though no package lists it. A SummaryWriter imports PIL only for its first image.
_IMPORT_ALSO_NEEDS = {
    "keras": "tensorflow",
    "librosa.display": "matplotlib",
    "pyximport": "Cython",
    "tensorboard": "PIL",
    "tensorboardX": "PIL",
    "torch.utils.tensorboard": "PIL",
}
_CHANGES_THE_PATH = re.compile(rb"sys\.path\b|from sys import|addsitedir|sys\.modules|meta_path")


class Import(NamedTuple):
    #: Dotted, such as "librosa.filters.mel".
    path: str
    #: A file that imports it, from the repository's folder.
    file: str
    #: Whether starting the entry script imports it.
    by_entry: bool


class Extension(NamedTuple):
    """A part of the repository itself that is not built or fetched yet."""

    module: str
    #: The shell line that supplies it.
    command: str
    by_entry: bool


class Imports:
    def __init__(self, folder: str):
        self._folder = folder = os.path.abspath(folder)
        self._finder, self._reader = layout.Finder(), Reader()
        paths = list(files.walk([folder], [], []))
        code = [path for path in paths if path.endswith(".py")]
        notebooks = [path for path in paths if path.endswith(".ipynb")]
        self.has_notebooks = bool(notebooks)
        #: The files whose imports count. Notebooks do where they are all the code there is.
        self._counted = [
            path for path in code if _NOT_THE_PROGRAMS.isdisjoint(self._relative(path).split(os.sep))
        ] or notebooks
        self._reader.run(code + [path for path in self._counted if path not in code])
        start = entry.find(self._reader, [folder], paths)
        self._script = start.script if start else None
        if self._script and self._script not in code + self._counted:
            self._reader.run([self._script])
        #: The entry script, from the repository's folder. `check` names the same one.
        self.entry = self._relative(self._script) if self._script else None
        self._script_folders = layout.import_folders_of(self._script, folder) if self._script else []
        #: The folders that the printed command puts before site-packages.
        self.first_on_path = _first_on_path(start) if start else []
        self._folders_by_file: Dict[str, List[str]] = {}
        self._extensions = Extensions(folder, paths)
        self._folders_by_name = _folders_by_module_name(code, folder)
        #: The names under which the repository itself may be published.
        self.own_packages = {name for name in self._folders_by_name if self._is_top_package(name)}

        #: The libraries that `run` has a stand-in for, and those of which the code uses more than that has.
        self.stand_ins = _stand_in_catalogues()
        self.exceeds_stand_in: Set[str] = set()
        self._needed: Dict[str, Import] = {}
        self._unbuilt: Dict[str, Extension] = {}
        #: The dotted names that it uses, and the programs that it starts, each with a file that does.
        self.used: Dict[str, str] = {}
        self.programs: Dict[str, str] = {}
        #: What starting the entry script imports from the standard library, and from a folder of the repository.
        self.standard: Set[str] = set()
        self.own: List[Tuple[Need, str]] = []
        #: By dotted name, those of its statements that ask for more: that it is a module, or for all of `__all__`.
        self.strict_statements: Dict[str, Set[str]] = {}
        #: By dotted name, its imports in a handler that only a trial can rule out, each with what is tried first.
        self.fallbacks: Dict[str, Tuple[Tuple[str, ...], ...]] = {}
        loaded = self._loaded_by_entry()
        #: The text of all the files that run as it starts.
        self.entry_code = b"\n".join(Path(each).read_bytes() for each in loaded if each.endswith(".py"))
        self.changes_the_path = bool(_CHANGES_THE_PATH.search(self.entry_code)) or not self.entry_code
        self._gather(loaded)
        for path in self._needed:
            if self._needed[path].by_entry:
                self.fallbacks.pop(path, None)
        #: What it cannot do without, from outside itself and outside this Python's standard library.
        self.needed: List[Import] = sorted(self._needed.values())
        self.unbuilt: List[Extension] = list(self._unbuilt.values())
        #: The canonical names that these suggest. Only those that the table gives may be installed on their word.
        self.distributions = {_suggested_name(each.path) for each in self.needed}

    def off_the_path(self) -> List[Tuple[Need, str]]:
        """The entry script's imports whose module the repository has only in a folder that is not on the path."""
        if self.changes_the_path:
            return []
        on_path = [*self._script_folders, *self.first_on_path, layout.outside_packages(self._folder)]
        on_path += _folders_in_settings(self._script) if self._script else []
        return [
            (need, folder)
            for need, folder in self.own
            if not need.level and not any(self._finder.has_code(need.package, each) for each in on_path)
        ]

    def namesakes(self) -> List[Import]:
        return [Import(need.path, self._relative(need.file), by_entry=True) for need, _ in self.off_the_path()]

    def _gather(self, loaded: List[str]) -> None:
        exceeded_by_entry: Set[str] = set()
        for file in dict.fromkeys([*loaded, *self._counted]):
            names = self._note_file(file, is_loaded=file in loaded)
            exceeded = self._stand_ins_exceeded_by(names)
            self.exceeds_stand_in |= exceeded
            if file in loaded:
                exceeded_by_entry |= exceeded
        for path, each in self._needed.items():
            package = path.partition(".")[0]
            if package in self.stand_ins and package not in exceeded_by_entry:
                self._needed[path] = each._replace(by_entry=False)  # The stand-in is enough to start it.

    def _note_file(self, file: str, is_loaded: bool) -> Set[str]:
        """Note what it needs. The result is the dotted names from outside that it uses."""
        names = set(self._reader.used.get(file, ()))
        for statement in self._reader.statements.get(file, ()):
            need = None if statement.need.optional else self._one_of(statement.need)
            if need:
                by_entry = is_loaded and self._runs_at_start(statement)
                names.update(self._note_import(need, by_entry))
                if by_entry and need == statement.need and need.module == need.path and not need.level:
                    form = "from {} import *" if statement.is_star else "import {}"
                    self.strict_statements.setdefault(need.path, set()).add(form.format(need.path))
            elif not statement.need.optional and is_loaded and self._runs_at_start(statement):
                if all(self._folder_of(each) is None for each in _options(statement.need)):
                    self.fallbacks[statement.need.path] = statement.need.instead_of
        for module in sorted(self._reader.implied.get(file, ())):
            self._add(module, file, by_entry=False)
        relative = self._relative(file)
        for name in names:
            self.used.setdefault(name, relative)
        for program in self._reader.programs.get(file, ()):
            self.programs.setdefault(program, relative)
        return names

    def _stand_ins_exceeded_by(self, names: Set[str]) -> Set[str]:
        exceeded = set()
        for name in names:
            package = name.partition(".")[0]
            if package in self.stand_ins and not self.stand_ins[package].has(name):
                exceeded.add(package)
        return exceeded

    def _one_of(self, need: Need) -> Optional[Need]:
        """An import in a handler needs only one of its modules, and then the first that our table knows."""
        if not need.instead_of:
            return need
        options = _options(need)
        if any(self._folder_of(each) is not None or self._is_here(each.path) for each in options):
            return None
        return next((each for each in options if package_of(each.path)), None)

    def _is_here(self, path: str) -> bool:
        package, name = package_of(path), path.partition(".")[0]
        if is_standard(name):
            return True
        return bool(installed.version(package.name) if package else installed.locate(name, self._finder))

    def _note_import(self, need: Need, by_entry: bool) -> List[str]:
        """The result is the dotted names from outside that it uses."""
        folder = self._folder_of(need)
        if folder is not None:
            self._note_own_import(need, folder, by_entry)
            return []
        top_module = need.path.partition(".")[0]
        if is_standard(top_module):
            if by_entry and top_module != "__main__" and top_module not in self._folders_by_name:
                self.standard.add(need.path)
            return []
        self._add(need.path, need.file, by_entry)
        names = [need.path]
        for module, other in _IMPORT_ALSO_NEEDS.items():
            if (need.path + ".").startswith(module + "."):
                self._add(other, need.file, by_entry and other != "PIL")
                names.append("tensorflow.keras" if module == "keras" else other)
        return names

    def _note_own_import(self, need: Need, folder: str, by_entry: bool) -> None:
        lack = self._extensions.lack(folder, need.path)
        if lack is None:
            if by_entry:
                self.own.append((need, folder))
            return
        if "Cython" in lack.tools and self._uses_pyximport():
            return
        if by_entry or lack.command not in self._unbuilt:
            self._unbuilt[lack.command] = Extension(need.module or need.path, lack.command, by_entry)
        for tool in lack.tools:
            self._add(tool, need.file, by_entry=False)

    def _add(self, path: str, file: str, by_entry: bool) -> None:
        if path not in self._needed or (by_entry and not self._needed[path].by_entry):
            self._needed[path] = Import(path, self._relative(file), by_entry)

    def _loaded_by_entry(self) -> List[str]:
        """The repository's files that run as the entry script starts."""
        if self._script is None:
            return []
        loaded = [self._script]
        if os.path.basename(self._script) == "__main__.py":
            packages = layout.folders_above(self._script, layout.outside_packages(os.path.dirname(self._script)))
            loaded += [os.path.join(each, "__init__.py") for each in packages[:-1]]
        for file in loaded:  # Each file adds those that it imports to the end.
            for statement in self._reader.statements.get(file, ()):
                need = statement.need
                if need.optional or not self._runs_at_start(statement):
                    continue
                folder = self._folder_of(need)
                if folder is not None:
                    found = self._finder.loaded_by([folder], need.path)
                    if statement.is_star and found:
                        for name in _names_in_all(found[-1]):
                            found += self._finder.loaded_by([folder], "{}.{}".format(need.path, name).lstrip("."))
                    loaded += [each for each in dict.fromkeys(found) if each not in loaded]
        return loaded

    def _runs_at_start(self, statement: Statement) -> bool:
        return statement.on_start if statement.need.file == self._script else statement.on_import

    def _folder_of(self, need: Need) -> Optional[str]:
        """The folder of the repository in which the import finds its module. None for one from outside."""
        if need.level:
            above = layout.start_of_relative_import(need.file, need.level)
            return above[0] if above else self._folder
        name = need.path.partition(".")[0]
        if is_standard(name):  # The repository's test.py or statistics.py comes before Python's.
            files_found = {each: self._finder.find(name, [each]) for each in self.first_on_path}
            hiding = [each for each, found in files_found.items() if found and os.path.isfile(found[0])]
            return hiding[0] if hiding and name not in (*sys.builtin_module_names, "__main__") else None
        with_code = [each for each in self._folders_to_search(name, need.file) if self._finder.has_code(name, each)]
        if len(with_code) == 1:
            return with_code[0]
        if with_code:
            return max(with_code, key=lambda folder: self._finder.depth(need.path, folder))
        if self._extensions.is_own(name) and not installed.locate(name, self._finder):
            return self._script_folders[0] if self._script_folders else self._folder
        return None

    def _folders_to_search(self, name: str, file: str) -> List[str]:
        """Those that may be on the path when this file imports this top-level name, the likeliest first."""
        if file not in self._folders_by_file:
            folders = [
                *layout.import_folders_of(file, self._folder),
                *self._script_folders,
                layout.outside_packages(self._folder),
            ]
            self._folders_by_file[file] = list(dict.fromkeys(folders))
        folders = self._folders_by_file[file]
        if name in PACKAGES:
            # `import phonemizer` in text/phonemizer.py means the library: a package's own folder is not on the path.
            on_path = [self._folder, *self._script_folders[:1]]
            return [each for each in folders if each in on_path or not self._finder.find("__init__", [each])]
        # A script may put any folder on its path.
        return list(dict.fromkeys(folders + self._folders_by_name.get(name, [])))

    def _uses_pyximport(self) -> bool:
        """It builds a Cython file as that is imported."""
        return any(need.module == "pyximport" for need in self._reader.needs)

    def _is_top_package(self, name: str) -> bool:
        tops = [
            each for each in self._folders_by_name[name] if each in (self._folder, os.path.join(self._folder, "src"))
        ]
        return any(os.path.isfile(os.path.join(top, name, "__init__.py")) for top in tops)

    def _relative(self, path: str) -> str:
        return os.path.relpath(path, self._folder)


def _names_in_all(file: str) -> List[str]:
    """`from package import *` loads the submodules that its `__all__` names."""
    listing = re.search(rb"(?m)^__all__\s*=\s*[\[(]([^\])]*)", Path(file).read_bytes())
    return [name.decode() for name in re.findall(rb"[\"'](\w+)[\"']", listing.group(1))] if listing else []


def _options(need: Need) -> List[Need]:
    return [need._replace(module=path, path=path, level=0) for path in need.tried_first] + [need]


def _folders_in_settings(script: str) -> List[str]:
    file = settings_file.nearest(script)
    if file is None:
        return []
    return [settings_file.folder_named(file, given) for given in settings_file.read(file).get("path", [])]


def _first_on_path(start: entry.Entry) -> List[str]:
    own_folder = [] if "-m" in start.words else [os.path.dirname(start.script)]
    added = [folder for flag, folder in zip(start.words, start.words[1:]) if flag == "--path"]
    return [os.path.abspath(folder) for folder in own_folder + added]


def _folders_by_module_name(code: List[str], root: str) -> Dict[str, List[str]]:
    """By each name that a script of the repository may import, the folders that hold it."""
    found: Dict[str, List[str]] = {}
    for path in code:
        for module in [path[: -len(".py")], *layout.folders_above(path, root)[:-1]]:
            folder, name = os.path.split(module)
            folders = found.setdefault(name, [])
            if folder not in folders:
                folders.append(folder)
    return found


def _stand_in_catalogues() -> Dict[str, Any]:
    """By package, the names that its stand-in has."""
    catalogues = {}
    for name, library in registry.libraries.items():
        if library.group == "stand-ins":
            module = importlib.import_module("torchcompat.patches." + name)
            if hasattr(module, "CATALOGUE"):
                catalogues[module.CATALOGUE.package] = module.CATALOGUE
    return catalogues


def _suggested_name(path: str) -> str:
    package = package_of(path)
    return canonical(package.name if package else path.partition(".")[0])


def is_standard(name: str) -> bool:
    """Whether this Python has it, or had it on another platform."""
    if name in LEFT_PYTHON:
        return sys.version_info[:2] < tuple(map(int, re.findall(r"\d+", LEFT_PYTHON[name])))
    if name in PACKAGES:
        return False
    if name == "__main__" or name in getattr(sys, "stdlib_module_names", sys.builtin_module_names):
        return True
    library = os.path.dirname(os.__file__)
    return bool(_STANDARD_FINDER.find(name, [library, os.path.join(library, "lib-dynload")]))


_STANDARD_FINDER = layout.Finder()
