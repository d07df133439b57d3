"""What a repository imports: whether it is installed, and what would fail in it as it loads. None of it is run."""

import os
from collections import deque
from typing import Deque, Dict, Iterator, List, NamedTuple, Optional, Sequence, Tuple

from torchcompat.cli import installed
from torchcompat.cli.advice import to_install
from torchcompat.cli.bounds import unmet_bound, version_of
from torchcompat.cli.program import STAND_IN_GROUP
from torchcompat.engine.collector import PausedCollector
from torchcompat.patches import registry
from torchcompat.source import files, layout
from torchcompat.source.binder import Binder
from torchcompat.source.code import Code
from torchcompat.source.distributions import DISTRIBUTIONS, is_framework
from torchcompat.source.matching import hits
from torchcompat.source.needs import Need, is_under_a_test, must_succeed, need_of
from torchcompat.source.parsing import parse_outline
from torchcompat.source.paths import expand
from torchcompat.source.scopes import Index, Module

from .rules import EDIT, INSTALL, NO_GPU, SILENT, Rule, every_rule, is_about_a_module, known_names
from .scan import LARGEST_SOURCE, Finding, Location, Scan, finding_for
from .target import Target

#: To bound the time, no more than this many lines of installed packages are read. The nearest imports come first.
LINES_TO_FOLLOW = 400_000
#: These are large, and a release that installs on a Python also loads on it.
_NOT_FOLLOWED = expand(
    "IPython jax keras llvmlite matplotlib mpl_toolkits networkx numba numpy pandas scipy setuptools sklearn sympy "
    "tensorflow torch torchcompat triton"
)


class _QueuedFile(NamedTuple):
    package: str
    path: str


class _ReadPackage(NamedTuple):
    """Those files of an installed package that have been read."""

    modules: List[Module]
    nodes: Index


class Packages:
    """The `origin` of an installed file is the repository's own import statement that leads to it."""

    def __init__(self, scan: Scan, target: Target, paths: Sequence[str], all_files: Sequence[str]):
        self._scan = scan
        self._target = target
        self._finder = layout.Finder()
        self._root = layout.repository_of(paths[0])
        self._top_folders = [layout.top_of(path) for path in paths]
        #: The name of every file and folder of the repository, since a script may put any folder on sys.path.
        self._own_names = {part for path in all_files for part in path.partition(".py")[0].split(os.sep)}
        self._modules_with_a_rule = {rule.pattern.paths for rule in every_rule() if is_about_a_module(rule)}
        self._stand_in_patches = {patch.name for patch in registry.patches if patch.group == STAND_IN_GROUP}
        stand_in_rules = [rule for rule in scan.rules if rule.code in self._stand_in_patches]
        self._stand_in_paths = [path for rule in stand_in_rules for path in expand(rule.pattern.paths)]

        self._locations: Dict[str, List[str]] = {}
        self._origins: Dict[str, Need] = {}
        self._queue: Deque[_QueuedFile] = deque()
        self._read_packages: Dict[str, _ReadPackage] = {}
        self._lines_read = 0

    def findings(self) -> List[Finding]:
        needs = [need for need in self._scan.needs if not (need.optional or need.level or self._is_own(need))]
        found = list(self._frameworks_of_another_release(needs)) if self._target.installed else []
        with PausedCollector():
            # A file keeps its first origin. So an import that is sure to run is followed before one in a branch.
            found += self._follow_all([need for need in needs if not need.in_branch])
            found += self._follow_all([need for need in needs if need.in_branch])
            for name, package in self._read_packages.items():
                found += self._faults_in(name, Code(package.modules, package.nodes, known_names()))

        distinct: Dict[Tuple[Location, str, str], Finding] = {}
        for finding in found:
            distinct.setdefault((finding.location, finding.code, finding.edit), finding)
        return list(distinct.values())

    def _locate(self, name: str) -> List[str]:
        if name not in self._locations:
            self._locations[name] = installed.locate(name, self._finder)
        return self._locations[name]

    def _frameworks_of_another_release(self, needs: Sequence[Need]) -> Iterator[Finding]:
        first_imports = {need.package: need for need in reversed(needs)}
        for name, need in first_imports.items():
            unmet = unmet_bound(name, self._root) if is_framework(name) else None
            if unmet:
                subject = "{} {}, where {} asks for another release".format(name, version_of(name), unmet.asked_by)
                yield _install_finding(need, "other-release", subject, unmet.command, when="it uses what has changed")

    def _is_own(self, need: Need) -> bool:
        """Whether it imports one of the repository's own modules."""
        name = need.package
        if name in self._own_names and name not in DISTRIBUTIONS:
            return not self._locate(name)
        if name in _NOT_FOLLOWED:
            return False
        # A file with the name of a known package takes its place only where this import would find it.
        folders = [folder for top in self._top_folders for folder in layout.import_folders_of(need.file, top)]
        return any(self._finder.has_code(name, folder) for folder in folders)

    def _follow_all(self, needs: Sequence[Need]) -> Iterator[Finding]:
        for need in needs:
            yield from self._follow(need, origin=need)
        while self._queue:
            yield from self._read_file(self._queue.popleft())

    def _follow(self, need: Need, origin: Need, importing_package: str = "") -> Iterator[Finding]:
        """Queue the files that this import loads, or report that its package is missing."""
        missing_before = [name for name in map(self._missing_package, need.tried_first) if name]
        if need.instead_of and not missing_before:  # It is in a handler that will not run.
            return
        missing = None if need.level else self._missing_package(need.module)
        if missing:
            yield from self._report_missing(need, origin, missing_before, missing)
        elif self._target.installed:
            self._queue_files(need, origin, importing_package if need.level else need.package)

    def _report_missing(self, need: Need, origin: Need, missing_before: List[str], missing: str) -> Iterator[Finding]:
        # Of a module and its alternatives, name the first that we know how to install.
        installable = [name for name in [*missing_before, missing] if to_install(name)]
        name = installable[0] if installable else missing
        if missing_before or not self._is_accounted_for(name, need):
            edit = to_install(name) or "install what provides {}, or put it on the path".format(name)
            yield self._moved_to(origin, _install_finding(need, "not-installed", name, edit))

    def _queue_files(self, need: Need, origin: Need, package: str) -> None:
        if need.level:
            start = layout.start_of_relative_import(need.file, need.level)
            rest = need.path
        else:
            start = self._locate(package)
            rest = need.path.partition(".")[2]
        if package in _NOT_FOLLOWED or any(map(installed.is_in_standard_library, start)):
            return
        for path in self._finder.loaded_by(start, rest):
            if path.endswith(".py") and path not in self._origins:
                self._origins[path] = origin
                self._queue.append(_QueuedFile(package, path))

    def _missing_package(self, module: str) -> Optional[str]:
        """The import name of the package that would provide this module, if it is not installed."""
        if _is_within(module, "torch.utils.tensorboard"):
            module = "tensorboard"
        parts = module.split(".")
        found = self._locate(parts[0])
        length = 1
        # The members of a namespace package, such as `google`, are installed one by one.
        while found and os.path.isdir(found[0]) and length < len(parts):
            found = self._finder.find(parts[length], found)
            length += 1
        if found:
            return None
        first_two = ".".join(parts[:2])
        return first_two if first_two in DISTRIBUTIONS else ".".join(parts[:length])

    def _is_accounted_for(self, name: str, need: Need) -> bool:
        """Whether a missing package needs no finding of its own."""
        if name in self._modules_with_a_rule:  # That rule reports it.
            return True
        if not self._target.installed and name.lower() in self._target.versions:  # Such a target is taken to have it.
            return True
        if any(_is_within(need.path, path) for path in self._stand_in_paths):
            return True
        # A plain `import tensorflow` is covered if the file uses a part of it for which there is a stand-in.
        return need.path == name and any(
            finding.code in self._stand_in_patches and finding.file == need.file and name in finding.subject
            for finding in self._scan.findings
        )

    def _read_file(self, file: _QueuedFile) -> Iterator[Finding]:
        """Read an installed file, and follow the imports that it is sure to make as it loads."""
        origin = self._origins[file.path]
        if self._lines_read > LINES_TO_FOLLOW:
            self._note_the_limit(origin)
            return
        module = Module(file.path)
        try:
            text = files.read(file.path, LARGEST_SOURCE)
            index = Binder(module).read([(None, parse_outline(text))], bodies=False)
        except (OSError, ValueError, SyntaxError, RecursionError):
            return
        self._lines_read += text.count("\n")
        package = self._read_packages.setdefault(file.package, _ReadPackage([], Index()))
        package.modules.append(module)
        package.nodes.extend(index)

        for node, imported in index.imports:
            need = need_of(node, imported)
            if not need.optional and not is_under_a_test(node):
                yield from self._follow(need, origin, file.package)

    def _note_the_limit(self, origin: Need) -> None:
        reason = "the rest of what {} loads, after {:,} installed lines".format(origin.module, LINES_TO_FOLLOW)
        problem = files.Problem(origin.file, reason, origin.line, origin.cell)
        if problem not in self._scan.problems:
            self._scan.problems.append(problem)

    def _faults_in(self, package: str, code: Code) -> Iterator[Finding]:
        """Those that are sure to stop the import of an installed package."""
        for rule in self._scan.rules:
            if rule.verdict == SILENT or rule.options == NO_GPU:
                continue
            for hit in hits(rule.pattern, code):
                finding = finding_for(rule, hit)
                if must_succeed(hit.node) and not finding.when:
                    yield self._moved_to(self._origins[finding.file], self._with_advice(finding, rule, package))

    def _with_advice(self, finding: Finding, rule: Rule, package: str) -> Finding:
        """The user should not edit an installed package, so a fault in one needs other advice than its rule has."""
        if rule.code in self._stand_in_patches:
            return finding._replace(options="--own " + package)
        if rule.verdict != EDIT:
            return finding._replace(edit="none in your code, since it lies in " + package)
        if is_about_a_module(rule):
            return finding._replace(verdict=INSTALL)
        return finding._replace(verdict=INSTALL, edit="install another release of " + package)

    def _moved_to(self, origin: Need, finding: Finding) -> Finding:
        """A finding is shown at the repository's own import, which is where `# torchcompat: ignore` can stand."""
        subject = finding.subject
        if finding.file != origin.file:
            subject += ", in {}:{}".format(installed.relative_to_sys_path(finding.file), finding.line)
        conditions = []
        if origin.in_branch:
            conditions.append("its branch is taken")
        if not self._target.is_here:
            conditions.append("it is run in this environment")
        when = " and ".join(conditions)
        return finding._replace(file=origin.file, cell=origin.cell, line=origin.line, subject=subject, when=when)


def _install_finding(need: Need, code: str, subject: str, edit: str, when: str = "") -> Finding:
    return Finding(need.file, need.cell, need.line, code, INSTALL, subject, edit, when)


def _is_within(name: str, module: str) -> bool:
    return name == module or name.startswith(module + ".")
