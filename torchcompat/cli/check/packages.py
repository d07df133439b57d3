"""What a repository imports: whether it is installed, and what fails in it as it loads. None of it is run."""

import ast
import os
from collections import deque
from functools import lru_cache
from typing import Deque, Dict, Iterator, List, Optional, Sequence, Tuple

from torchcompat.cli import installed
from torchcompat.cli.advice import to_install
from torchcompat.cli.bounds import unmet_bound, version_of
from torchcompat.engine.collector import PausedCollector
from torchcompat.patches import registry
from torchcompat.source import files, layout
from torchcompat.source.binder import Binder
from torchcompat.source.code import Code
from torchcompat.source.distributions import DISTRIBUTIONS, is_framework
from torchcompat.source.matching import hits
from torchcompat.source.needs import Need, conditions_around, must_succeed, need_of
from torchcompat.source.parsing import parse_outline
from torchcompat.source.paths import expand
from torchcompat.source.scopes import Index, Module

from .rules import EDIT, INSTALL, NO_GPU, ON_UNDER_RUN, SILENT, every_rule, is_module, known_names
from .scan import LARGEST_SOURCE, Finding, Scan, finding_for
from .target import Target

#: No more lines of installed packages are read, nearest imports first. It bounds the time.
LINES_TO_FOLLOW = 400_000
#: These are large, and a release that installs on a Python also loads on it.
_NOT_FOLLOWED = expand(
    "IPython jax keras llvmlite matplotlib mpl_toolkits networkx numba numpy pandas scipy setuptools sklearn sympy "
    "tensorflow torch torchcompat triton"
)


class Packages:
    def __init__(self, scan: Scan, target: Target, paths: Sequence[str], found: Sequence[str]):
        self._scan, self._target, self._finder = scan, target, layout.Finder()
        self._locate = lru_cache(maxsize=None)(lambda name: installed.locate(name, self._finder))
        self._root = layout.repository_of(paths[0])
        self._tops = [layout.top_of(path) for path in paths]
        #: A script may put any folder on its path.
        self._own_names = {part for path in found for part in path.partition(".py")[0].split(os.sep)}
        self._with_a_rule = {rule.pattern.paths for rule in every_rule() if is_module(rule)}
        self._stand_ins = {patch.name for patch in registry.patches if patch.group == ON_UNDER_RUN}
        rules = [rule for rule in scan.rules if rule.code in self._stand_ins]
        self._supplied = tuple(path + "." for rule in rules for path in expand(rule.pattern.paths))
        #: Each installed file that loads, with the repository's import that leads there.
        self._origins: Dict[str, Need] = {}
        self._pending: Deque[Tuple[str, str]] = deque()
        self._read: Dict[str, Tuple[List[Module], Index]] = {}
        self._lines = 0

    def findings(self) -> List[Finding]:
        needs = [each for each in self._scan.needs if not (each.optional or each.level or self._is_own(each))]
        found = list(self._other_releases(needs)) if self._target.installed else []
        with PausedCollector():
            for in_branch in (False, True):  # A fault goes to a sure import, where one leads to it.
                for need in needs:
                    found += self._follow(need, need) if need.in_branch == in_branch else []
                found += self._load()
            for package, (modules, index) in self._read.items():
                found += self._faults(package, Code(modules, index, known_names()))
        first: Dict[Tuple[object, ...], Finding] = {}
        for each in found:
            first.setdefault((*each[:4], each.edit), each)
        return list(first.values())

    def _other_releases(self, needs: Sequence[Need]) -> Iterator[Finding]:
        for name, need in {need.module.partition(".")[0]: need for need in reversed(needs)}.items():
            unmet = unmet_bound(name, self._root) if is_framework(name) else None
            if unmet:
                subject = "{} {}, where {} asks for another release".format(name, version_of(name), unmet.asked_by)
                yield Finding(*need[:3], "other-release", INSTALL, subject, unmet.command, "it uses what has changed")

    def _is_own(self, need: Need) -> bool:
        name = need.module.partition(".")[0]
        if name in self._own_names and name not in DISTRIBUTIONS:
            return not self._locate(name)
        homes = (home for top in self._tops for home in layout.import_folders_of(need.file, top))
        return name not in _NOT_FOLLOWED and any(self._finder.has_code(name, home) for home in homes)

    def _follow(self, need: Need, origin: Need, package: str = "") -> Iterator[Finding]:
        """Queue the files that this import loads, and tell if it finds none."""
        tried = [self._absent(module) for module in need.instead_of]
        if tried and not any(tried):
            return
        absent = None if need.level else self._absent(need.module)
        if absent:
            # Of a module and its fallbacks, name one that we know how to get.
            absent = next((each for each in [*tried, absent] if each and to_install(each)), absent)
            if tried or not self._is_accounted_for(absent, need):
                edit = to_install(absent) or "install what provides {}, or put it on the path".format(absent)
                yield self._at(origin, Finding(*need[:3], "not-installed", INSTALL, absent, edit))
        elif self._target.installed:
            package = package if need.level else need.module.partition(".")[0]
            start = layout.start_of_relative_import(need.file, need.level) if need.level else self._locate(package)
            if package not in _NOT_FOLLOWED and not any(map(installed.is_pythons, start)):
                inner = need.path if need.level else need.path.partition(".")[2]
                for file in self._finder.loaded_by(start, inner):
                    if file.endswith(".py") and file not in self._origins:
                        self._origins[file] = origin
                        self._pending.append((package, file))

    def _absent(self, module: str) -> Optional[str]:
        """The package that is not installed, if one is. Those of a namespace, such as `google`, come apart."""
        parts = ("tensorboard" if (module + ".").startswith("torch.utils.tensorboard.") else module).split(".")
        found, length = self._locate(parts[0]), 1
        while found and os.path.isdir(found[0]) and length < len(parts):
            found, length = self._finder.find(parts[length], found), length + 1
        two = ".".join(parts[:2])
        return None if found else two if two in DISTRIBUTIONS else ".".join(parts[:length])

    def _is_accounted_for(self, name: str, need: Need) -> bool:
        """Whether another finding speaks of it, or the target is assumed to have it."""
        if name in self._with_a_rule or (not self._target.installed and name.lower() in self._target.versions):
            return True
        uses = (each for each in self._scan.findings if each.code in self._stand_ins and each.file == need.file)
        supplied = (need.path + ".").startswith(self._supplied)
        return supplied or (need.path == name and any(name in each.subject for each in uses))

    def _load(self) -> Iterator[Finding]:
        while self._pending:
            package, file = self._pending.popleft()
            origin = self._origins[file]
            if self._lines > LINES_TO_FOLLOW:
                reason = "the rest of what {} loads, after {:,} installed lines".format(origin.module, LINES_TO_FOLLOW)
                problem = files.Problem(origin.file, reason, origin.line, origin.cell)
                self._scan.problems += [problem] * (problem not in self._scan.problems)
                continue
            try:
                text, module = files.read(file, LARGEST_SOURCE), Module(file)
                index = Binder(module).read([(None, parse_outline(text))], bodies=False)
            except (OSError, ValueError, SyntaxError, RecursionError):
                continue
            self._lines += text.count("\n")
            modules, whole = self._read.setdefault(package, ([], Index()))
            modules.append(module)
            whole.extend(index)
            for node, imported in index.imports:
                need = need_of(node, imported)
                if not (need.optional or any(isinstance(each, ast.expr) for each in conditions_around(node))):
                    yield from self._follow(need, origin, package)

    def _faults(self, package: str, code: Code) -> Iterator[Finding]:
        for rule in self._scan.rules:
            for hit in hits(rule.pattern, code) if rule.verdict != SILENT and rule.options != NO_GPU else ():
                finding = finding_for(rule, hit)
                if must_succeed(hit.node) and not finding.when:
                    if rule.code in self._stand_ins:
                        finding = finding._replace(options="--own " + package)
                    elif rule.verdict != EDIT:
                        finding = finding._replace(edit="none in your code, since it lies in " + package)
                    else:
                        edit = rule.edit if is_module(rule) else "install another release of " + package
                        finding = finding._replace(verdict=INSTALL, edit=edit)
                    yield self._at(self._origins[finding.file], finding)

    def _at(self, origin: Need, finding: Finding) -> Finding:
        """It is shown at the repository's own line, which is where `# torchcompat: ignore` can stand."""
        subject = finding.subject
        if finding.file != origin.file:
            subject += ", in {}:{}".format(installed.shortened(finding.file), finding.line)
        conditions = ["its branch is taken"] * origin.in_branch
        conditions += ["it is run in this environment"] * (not self._target.is_here)
        return Finding(*origin[:3], *finding[3:5], subject, finding.edit, " and ".join(conditions), finding.options)
