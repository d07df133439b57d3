"""Which files a set of staged packages would add and remove, and which of those packages cannot be let in."""

import ast
import filecmp
import os
import posixpath
from pathlib import Path
from typing import Dict, Iterator, List, NamedTuple, Optional, Sequence, Set, Tuple

from . import known
from .environment import NOBODY, SITE, Environment, import_key
from .package import Package, is_stray, module_of

#: What an `__init__.py` of a namespace package calls: https://packaging.python.org/guides/packaging-namespace-packages/
_NAMESPACE_CALLS = {"__import__", "extend_path", "declare_namespace"}


class LeavingFile(NamedTuple):
    """A file that goes with a replaced package."""

    package: str
    #: As the package lists it.
    name: str
    path: Path
    #: As "sha256=...". Empty if the package's list gives none.
    recorded_hash: str
    #: The packages that stay and that may need it too. They have no list of their files that would tell.
    possible_owners: Tuple[str, ...]


class Difference(NamedTuple):
    #: Each file that arrives, by its path from site-packages, with the staged package that brings it.
    added: Dict[str, Package]
    leaving: List[LeavingFile]
    #: By staged package, the files that it goes without and that its RECORD must not list.
    omitted: Dict[str, Set[str]]
    #: Why each of these packages cannot arrive. Unless it is empty, the other fields are not to be used.
    conflicts: Dict[str, str]

    @property
    def removed(self) -> Set[Path]:
        return {each.path for each in self.leaving}

    @property
    def possible_owners(self) -> Dict[str, Set[str]]:
        """Each package with no list of its files, with the replaced packages that may take one of those away."""
        found: Dict[str, Set[str]] = {}
        for file in self.leaving:
            for owner in file.possible_owners:
                found.setdefault(owner, set()).add(file.package)
        return found


class _Occupant(NamedTuple):
    """What has a path already."""

    site: Path
    file: str
    description: str
    #: Whether a newcomer may list it too. Uninstalling that one must not take a file of torch's, or one of the user's.
    can_be_shared: bool = False

    @property
    def path(self) -> Path:
        return _path(self.site, self.file)


def compare(environment: Environment, arriving: Sequence[Package]) -> Difference:
    """Of two staged packages that clash, the first wins. Only files decide, so it holds for any package."""
    replaced = {each.name for each in arriving}
    leaving: List[LeavingFile] = []
    for package in arriving:
        for old in environment.replaced_by(package.name):
            leaving += _leaving_files(old, environment, replaced)
    # A file that a staying package borrows, or that the user has linked to, stays unless a newcomer brings another.
    needed = {file for each in environment.records if each.name not in replaced for file in each.borrowed}
    needed.update(each.name for each in leaving if NOBODY in environment.packages_with_a_link_to(each.path))
    needed.difference_update(*(each.files for each in arriving))
    leaving = [each for each in leaving if each.name not in needed]
    comparison = _Comparison(environment, replaced, {each.path for each in leaving})
    for package in arriving:
        comparison.add(package)
    return Difference(comparison.added, leaving, comparison.omitted, comparison.conflicts)


def _leaving_files(old: Package, environment: Environment, replaced: Set[str]) -> Iterator[LeavingFile]:
    """What it lists, but for the files outside the environment, and those that a staying package lists or links to."""
    staying = [each for each in environment.records if each.name not in replaced and each.site == old.site]
    without_list = [each for each in staying if not each.files]
    top_modules = {module.partition(".")[0] for module in old.modules}
    for file, recorded_hash in old.recorded_hashes.items():
        is_shared = any(owner in staying for owner in environment.owners(file))
        is_linked_to = bool(environment.packages_with_a_link_to(_path(old.site, file)) - replaced - {NOBODY})
        if environment.lies_inside(old.site, file) and not is_shared and not is_linked_to:
            possible_owners = tuple(each.name for each in without_list if _may_own(each, file, top_modules))
            yield LeavingFile(old.name, file, _path(old.site, file), recorded_hash, possible_owners)


def _may_own(without_list: Package, file: str, top_modules: Set[str]) -> bool:
    """Its top_level.txt, if it has one, rules out the other modules. It says nothing of data and scripts."""
    first_part = file.partition("/")[0]
    if first_part.endswith((".dist-info", ".egg-info")) or "__pycache__" in file.split("/"):
        return False
    top = module_of(first_part) or first_part
    if without_list.modules and top in top_modules:
        return top in without_list.modules
    return True


class _Comparison:
    def __init__(self, environment: Environment, replaced: Set[str], removed: Set[Path]):
        self._environment, self._replaced = environment, replaced
        self.added: Dict[str, Package] = {}
        self.omitted: Dict[str, Set[str]] = {}
        self.conflicts: Dict[str, str] = {}
        self._removed = removed
        #: By import key: the files that have arrived so far, and the loose modules that no package lists.
        self._occupants: Dict[str, _Occupant] = {}
        #: The folders that the arriving files lie in.
        self._folders: Set[str] = set()
        self._folder_exists: Dict[str, bool] = {}
        self._is_staying_file: Dict[str, bool] = {}
        for name in os.listdir(SITE):
            if module_of(name) and not environment.owners(name):
                self._occupants[import_key(name)] = _unlisted(name)

    def add(self, package: Package) -> None:
        """With all its files that replace nothing, or else not at all."""
        files = []
        for file in package.files:
            staged, occupant = package.site / file, self._occupant(file)
            if occupant is None:
                files.append(file)
            elif occupant.can_be_shared and occupant.file == file and _is_identical(staged, occupant.path):
                continue  # Both list it, so that we keep it as long as either is installed.
            elif is_stray(file) or _is_namespace(staged, occupant.path) or _is_identical(staged, occupant.path):
                self.omitted.setdefault(package.name, set()).add(file)
            else:
                self.conflicts[package.name] = "its {} would replace {}".format(file, occupant.description)
                return
        for file in files:
            self.added[file] = package
            self._occupants[import_key(file)] = _Occupant(package.site, file, "that of " + package.name, True)
            for folder in self._new_folders_above(file):
                self._folders.add(folder)
                self._occupants[import_key(folder)] = _Occupant(package.site, folder, "a folder of " + package.name)

    def _staying_owner(self, file: str) -> Optional[Package]:
        for owner in self._environment.owners(file):
            if owner.name not in self._replaced:
                return owner
        return None

    def _occupant(self, file: str) -> Optional[_Occupant]:
        owner = self._staying_owner(file)
        if owner:
            is_torchs = owner.name in self._environment.fixed
            whose = "torch's" if is_torchs and owner.name not in ("torch", known.US) else "your"
            return _Occupant(owner.site, file, "that of {} {}".format(whose, owner.name), not is_torchs)
        if import_key(file) in self._occupants:
            return self._occupants[import_key(file)]
        if not self._environment.lies_inside(SITE, file):
            outside = os.path.realpath(_path(SITE, file).parent)
            return _Occupant(SITE, file, "what lies outside this environment, in " + outside)
        if self._stays_on_disk(file):
            return _unlisted(file)
        return self._file_in_place_of_a_folder(file)

    def _stays_on_disk(self, file: str) -> bool:
        folder = posixpath.dirname(file)
        if folder not in self._folder_exists:
            self._folder_exists[folder] = os.path.lexists(_path(SITE, folder))
        if not self._folder_exists[folder]:  # As for most files of a new package.
            return False
        path = _path(SITE, file)
        return os.path.lexists(path) and path not in self._removed and not self._is_emptied(path)

    def _file_in_place_of_a_folder(self, file: str) -> Optional[_Occupant]:
        for folder in self._new_folders_above(file):
            if folder not in self._is_staying_file:
                path = _path(SITE, folder)
                self._is_staying_file[folder] = path.is_file() and path not in self._removed
            if folder in self.added or self._is_staying_file[folder]:
                return _Occupant(SITE, folder, "the file " + folder)
        return None

    def _new_folders_above(self, file: str) -> Iterator[str]:
        folder = posixpath.dirname(file)
        while folder and folder not in self._folders:
            yield folder
            folder = posixpath.dirname(folder)

    def _is_emptied(self, folder: Path) -> bool:
        """Whether it is a folder whose files all leave."""
        is_folder = folder.is_dir() and not folder.is_symlink()
        return is_folder and all(each in self._removed for each in folder.rglob("*") if not each.is_dir())


def _path(site: Path, file: str) -> Path:
    return Path(os.path.normpath(os.path.join(site, file)))


def _unlisted(file: str) -> _Occupant:
    return _Occupant(SITE, file, "{}, which no package lists".format(_path(SITE, file)))


def _is_identical(staged: Path, present: Path) -> bool:
    return present.is_file() and filecmp.cmp(staged, present, shallow=False)


def _is_namespace(*markers: Path) -> bool:
    """The packages that share a folder each bring an `__init__.py` that does nothing else."""
    nodes: List[ast.AST] = []
    for marker in markers:
        if marker.name != "__init__.py" or not marker.is_file():
            return False
        try:
            nodes += ast.walk(ast.parse(marker.read_bytes()))
        except (SyntaxError, ValueError):
            return False
    return all(map(_only_extends_the_path, nodes))


def _only_extends_the_path(node: ast.AST) -> bool:
    if isinstance(node, ast.Assign):
        return [getattr(each, "id", "") for each in node.targets] == ["__path__"]
    if isinstance(node, ast.Call):
        called = node.func.attr if isinstance(node.func, ast.Attribute) else getattr(node.func, "id", "")
        return called in _NAMESPACE_CALLS
    if isinstance(node, ast.alias):
        return node.name in ("pkgutil", "pkg_resources", *_NAMESPACE_CALLS)
    return not isinstance(node, (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef, ast.AnnAssign, ast.Raise))


def is_same(staged: Package, installed: Package) -> bool:
    """Whether installing it again would change no file of code or data."""
    if staged.version != installed.version or staged.url != installed.url:
        return False
    files = _code_and_data(staged)
    if files != _code_and_data(installed):
        return False
    return all(_is_identical(staged.site / file, installed.site / file) for file in files)


def _code_and_data(package: Package) -> Set[str]:
    return {file for file in package.files if not is_stray(file) and ".dist-info/" not in file}
