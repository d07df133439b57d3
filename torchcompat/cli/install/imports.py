"""What a repository needs from outside itself, and which of that its entry script needs to start. Nothing is run."""

import ast
import importlib
import os
import re
import sys
from typing import Dict, Iterator, List, NamedTuple, Optional, Set, Tuple

from torchcompat.cli import installed
from torchcompat.cli.check import entry
from torchcompat.cli.check.scan import Scan
from torchcompat.patches import registry
from torchcompat.source import files, layout
from torchcompat.source.code import Code
from torchcompat.source.distributions import LEFT_PYTHON, PACKAGES, canonical, package_of
from torchcompat.source.inference import LibraryName
from torchcompat.source.needs import Need, conditions_around, is_main_test
from torchcompat.source.nodes import FUNCTIONS, Node, text_of

from .extensions import Extensions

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
_CALL_ALSO_NEEDS = {"torch.onnx.export": "onnx", "torchaudio.load": "soundfile", "torchaudio.save": "soundfile"}
_STARTS_A_PROGRAM = ["os.system", "os.popen"] + [
    "subprocess." + name for name in ("run", "call", "check_call", "check_output", "Popen")
]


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


class _Statement(NamedTuple):
    need: Need
    #: Whether it runs when its file is imported, and when that is started as a script.
    on_import: bool
    on_start: bool


class _Reader(Scan):
    """The scan of `check`, without its rules. Each of its tables is by file."""

    def __init__(self) -> None:
        super().__init__([], [])
        self.statements: Dict[str, List[_Statement]] = {}
        #: The dotted names that it uses, such as "tensorflow.Session".
        self.used: Dict[str, Set[str]] = {}
        #: The modules that its calls need, and the programs that it starts.
        self.implied: Dict[str, Set[str]] = {}
        self.programs: Dict[str, Set[str]] = {}

    def _match(self, code: Code) -> None:
        count = len(self.needs)
        super()._match(code)
        for (node, _), need in zip(code.index.imports, self.needs[count:]):
            statement = _Statement(need, _runs(node, code, False, []), _runs(node, code, True, []))
            self.statements.setdefault(need.file, []).append(statement)
        for nodes in code.index.uses.values():
            for node in nodes:
                value = code.value(node)
                if type(value) is LibraryName and hasattr(node, "place"):
                    self.used.setdefault(node.place.module.path, set()).add(value.text)
        for call in code.calls(_CALL_ALSO_NEEDS):
            self.implied.setdefault(call.node.place.module.path, set()).add(_CALL_ALSO_NEEDS[call.path])
        for call in code.calls(["librosa.load", "librosa.resample", "librosa.core.load", "librosa.core.resample"]):
            if text_of(call.argument(None, "res_type")).startswith("kaiser"):
                self.implied.setdefault(call.node.place.module.path, set()).add("resampy")
        for call in code.calls(_STARTS_A_PROGRAM):
            words = _start_of(call.argument(0, "args")).split()
            self.programs.setdefault(call.node.place.module.path, set()).update(words[:1])


def _runs(node: Node, code: Code, as_script: bool, callers: List[Node]) -> bool:
    """Whether loading its file surely reaches it: at the top level, or in a function that the top level calls."""
    for condition in conditions_around(node):
        if isinstance(condition, ast.expr) and not (as_script and is_main_test(condition)):
            return False
    scope = node.scope
    while scope is not None and not isinstance(scope.node, FUNCTIONS):
        scope = scope.parent
    if scope is None:
        return True
    if scope.node in callers or len(callers) > 5:
        return False
    calls = [call for call, _ in code.callers.get(scope.node, ()) if call.place.module is node.place.module]
    return any(_is_outside_any_try(call) and _runs(call, code, as_script, callers + [scope.node]) for call in calls)


def _is_outside_any_try(call: Node) -> bool:
    return not any(getattr(condition, "handlers", None) for condition in conditions_around(call))


def _start_of(node: Node) -> str:
    """The first text of a command, however it is put together."""
    for _ in range(10):
        if isinstance(node, (ast.List, ast.Tuple, ast.JoinedStr)):
            node = next(iter(node.values if isinstance(node, ast.JoinedStr) else node.elts), None)
        elif isinstance(node, ast.BinOp):
            node = node.left
        elif isinstance(node, ast.Name):
            node = getattr(node, "binding", None)
        elif isinstance(node, ast.AugAssign):
            node = node.target
        elif isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute):
            takes_it = node.func.attr == "join" or getattr(node.func.value, "id", "") == "shlex"
            node = next(iter(node.args), None) if takes_it else node.func.value
    return text_of(node)


class Imports:
    def __init__(self, folder: str):
        self._folder = folder = os.path.abspath(folder)
        self._finder, self._reader = layout.Finder(), _Reader()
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
        self._extensions = Extensions(folder, paths)
        #: By a name that one of its scripts may import, the folders that hold it.
        self._folders_by_name: Dict[str, List[str]] = {}
        for path in code:
            for module in [path[: -len(".py")], *layout.folders_above(path, folder)[:-1]]:
                holders = self._folders_by_name.setdefault(os.path.basename(module), [])
                if os.path.dirname(module) not in holders:
                    holders.append(os.path.dirname(module))
        #: The names under which the repository itself may be published.
        self.own_packages = {
            name for name, homes in self._folders_by_name.items() if any(self._is_package(name, home) for home in homes)
        }

        #: The libraries that `run` has a stand-in for, and those of which the code uses more than that has.
        homes = [name for name, library in registry.libraries.items() if library.group == "stand-ins"]
        modules = [importlib.import_module("torchcompat.patches." + name) for name in homes]
        self.stand_ins = {each.CATALOGUE.package: each.CATALOGUE for each in modules if hasattr(each, "CATALOGUE")}
        self.exceeds_stand_in: Set[str] = set()
        self._needed: Dict[str, Import] = {}
        self._unbuilt: Dict[str, Extension] = {}
        #: The dotted names that it uses, and the programs that it starts, each with a file that does.
        self.used: Dict[str, str] = {}
        self.programs: Dict[str, str] = {}
        #: What starting the entry script imports from the standard library, and from a folder of the repository.
        self.standard: Set[str] = set()
        self.own: List[Tuple[Need, str]] = []
        self._gather()
        #: What it cannot do without, from outside itself and outside this Python's standard library.
        self.needed: List[Import] = sorted(self._needed.values())
        self.unbuilt: List[Extension] = list(self._unbuilt.values())
        #: The canonical names that these suggest. Only those that the table gives may be installed on their word.
        self.distributions = {_suggested_name(each.path) for each in self.needed}

    def _gather(self) -> None:
        loaded = self._loaded_by_entry()
        exceeded_by_entry: Set[str] = set()
        for file in dict.fromkeys([*loaded, *self._counted]):
            paths = set(self._reader.used.get(file, ()))
            for statement in self._reader.statements.get(file, ()):
                by_entry = file in loaded and self._runs_at_start(statement)
                need = None if statement.need.optional else self._one_of(statement.need)
                if need:
                    paths.update(self._take(need, by_entry))
            for path in paths:
                self.used.setdefault(path, self._relative(file))
                package = path.partition(".")[0]
                if package in self.stand_ins and not self.stand_ins[package].has(path):
                    self.exceeds_stand_in.add(package)
                    exceeded_by_entry.update([package] if file in loaded else [])
            for module in sorted(self._reader.implied.get(file, ())):
                self._add(module, file, False)
            for program in self._reader.programs.get(file, ()):
                self.programs.setdefault(program, self._relative(file))
        for path, each in self._needed.items():
            package = path.partition(".")[0]
            if package in self.stand_ins and package not in exceeded_by_entry:
                self._needed[path] = each._replace(by_entry=False)  # The stand-in is enough to start it.

    def _one_of(self, need: Need) -> Optional[Need]:
        """An import in a handler needs only one of its modules, and then the first that our table knows."""
        if not need.instead_of:
            return need
        options = [need._replace(module=name, path=name, level=0) for name in need.instead_of] + [need]
        if any(self._folder_of(each) is not None or self._is_here(each.path) for each in options):
            return None
        return next((each for each in options if package_of(each.path)), None)

    def _is_here(self, path: str) -> bool:
        package, name = package_of(path), path.partition(".")[0]
        if _is_standard(name):
            return True
        return bool(installed.version(package.name) if package else installed.locate(name, self._finder))

    def _take(self, need: Need, by_entry: bool) -> Iterator[str]:
        """Note what one import needs. It gives the outside names that this uses."""
        home = self._folder_of(need)
        if home is not None:
            lack = self._extensions.lack(home, need.path)
            if lack and not (self._uses_pyximport() and "Cython" in lack.tools):
                if by_entry or lack.command not in self._unbuilt:
                    self._unbuilt[lack.command] = Extension(need.module or need.path, lack.command, by_entry)
                for tool in lack.tools:
                    self._add(tool, need.file, False)
            self.own += [(need, home)] if by_entry and not lack else []
        elif _is_standard(need.path.partition(".")[0]):
            if by_entry and need.path.partition(".")[0] not in ("__main__", *self._folders_by_name):
                self.standard.add(need.path)
        else:
            self._add(need.path, need.file, by_entry)
            yield need.path
            for module, other in _IMPORT_ALSO_NEEDS.items():
                if (need.path + ".").startswith(module + "."):
                    self._add(other, need.file, by_entry and other != "PIL")
                    yield other + ".keras" if module == "keras" else other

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
        for file in loaded:  # It grows.
            for statement in self._reader.statements.get(file, ()):
                need = statement.need
                home = self._folder_of(need) if self._runs_at_start(statement) and not need.optional else None
                if home is not None:
                    loaded += [each for each in self._finder.loaded_by([home], need.path) if each not in loaded]
        return loaded

    def _runs_at_start(self, statement: _Statement) -> bool:
        return statement.on_start if statement.need.file == self._script else statement.on_import

    def _folder_of(self, need: Need) -> Optional[str]:
        """The folder of the repository in which the import finds its module. None for one from outside."""
        if need.level:
            return (layout.start_of_relative_import(need.file, need.level) or [self._folder])[0]
        name = need.path.partition(".")[0]
        if _is_standard(name):
            return None
        start = layout.import_folders_of(self._script, self._folder) if self._script else []
        homes = layout.import_folders_of(need.file, self._folder) + start + [layout.outside_packages(self._folder)]
        if name in PACKAGES:
            # `import phonemizer` in text/phonemizer.py means the library: a package's own folder is not on the path.
            on_path = [self._folder, *start[:1]]
            homes = [home for home in homes if home in on_path or not self._finder.find("__init__", [home])]
        else:
            homes += self._folders_by_name.get(name, [])  # A script may put any folder on its path.
        homes = [home for home in dict.fromkeys(homes) if self._finder.has_code(name, home)]
        if homes:
            return max(homes, key=lambda home: self._finder.depth(need.path, home))
        if self._extensions.is_own(name) and not installed.locate(name, self._finder):
            return start[0] if start else self._folder
        return None

    def _uses_pyximport(self) -> bool:
        """It builds a Cython file as that is imported."""
        return any(need.module == "pyximport" for need in self._reader.needs)

    def _is_package(self, name: str, home: str) -> bool:
        is_top = home in (self._folder, os.path.join(self._folder, "src"))
        return is_top and os.path.isfile(os.path.join(home, name, "__init__.py"))

    def _relative(self, path: str) -> str:
        return os.path.relpath(path, self._folder)


def _suggested_name(path: str) -> str:
    package = package_of(path)
    return canonical(package.name if package else path.partition(".")[0])


def _is_standard(name: str) -> bool:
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
