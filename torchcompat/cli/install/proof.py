"""Importing, in a child process and under our patches, what the code uses and what the plan touches."""

import json
import os
import re
import shutil
import subprocess
import tempfile
from pathlib import Path
from typing import Dict, Iterator, List, NamedTuple, Optional, Sequence, Set

from . import known
from .environment import SITE
from .imports import Imports
from .package import Package, module_of, name_of
from .plan import Plan
from .preview import Preview

_SCRIPT = Path(__file__).with_name("try_imports.py")
#: A first import compiles bytecode, and some packages download data.
_SECONDS = 900
_LONGEST_ERROR = 300
#: An import that runs pip would write through the links of the preview.
_VARIABLES = {"PYTHONFAULTHANDLER": "1", "PIP_NO_INDEX": "1", "PIP_DRY_RUN": "1"}
_SYSTEM_LIBRARY = re.compile(r"cannot open shared object|library not found|Library not loaded|DLL load failed")


class Target(NamedTuple):
    """An import to try."""

    path: str
    #: Whether the install fails without it.
    is_needed: bool
    #: The package that this import stands for as a whole. Empty for one that only the code names.
    package: str = ""
    #: Whether that is one of the user's, which the plan touches only through what it relies on.
    is_dependent: bool = False
    #: Whether it is of the standard library, so that no package can cure it.
    is_standard: bool = False


class Failure(NamedTuple):
    error: str
    #: The packages in the traceback, the innermost first.
    packages: List[str]
    #: The module that was not found, if that is the error.
    missing: Optional[str] = None
    #: The package in which a name was not found, if that is the error.
    lacking: Optional[str] = None
    #: The module in which it was not found.
    lacking_module: Optional[str] = None

    @property
    def missing_top_module(self) -> str:
        return (self.missing or "").partition(".")[0]

    @property
    def is_plain_absence(self) -> bool:
        """Whether the module is not there, and no package has any part in that."""
        return bool(self.missing) and not self.packages and not self.lacking

    @property
    def lacks_system_library(self) -> bool:
        return bool(_SYSTEM_LIBRARY.search(self.error))


class _Result(NamedTuple):
    """A line that `try_imports.py` wrote, about one import."""

    #: Empty if it worked.
    error: str = ""
    #: Those of the traceback, the innermost first.
    files: Sequence[str] = ()
    missing: Optional[str] = None
    #: The module in which a name was not found.
    lacking: Optional[str] = None
    #: Only the import of torch tells.
    gpu: Optional[bool] = None


def targets_of(plan: Plan) -> List[Target]:
    """In the order in which the entry script would meet them, as far as we know it."""
    project = plan.project
    targets: Dict[str, Target] = {}
    for target in [*_targets_in_code(plan), *_targets_in_packages(plan), *_targets_in_dependents(plan)]:
        first = targets.get(target.path, target)
        targets[target.path] = Target(
            target.path,
            is_needed=first.is_needed or target.is_needed,
            package=first.package or target.package,
            is_dependent=target.is_dependent and not first.is_needed,
        )
    if project.imports and project.entry:
        for path in sorted(project.imports.standard):
            targets.setdefault(path, Target(path, is_needed=True, is_standard=True))
    return list(targets.values())


def _targets_in_code(plan: Plan) -> Iterator[Target]:
    yield Target("torch", is_needed=True)
    for each in sorted(plan.project.needed, key=lambda each: not each.by_entry):
        yield Target(each.path, is_needed=each.by_entry)
    for path in plan.project.imports.fallbacks if plan.project.imports and plan.project.entry else ():
        yield Target(path, is_needed=True)


def _targets_in_packages(plan: Plan) -> Iterator[Target]:
    """Those that are required, and those that arrive."""
    packages = plan.packages()
    required = required_packages(plan)
    for name in [*sorted(required.intersection(plan.choices)), *plan.changes]:
        for module in packages[name].main_modules():
            yield Target(module, is_needed=name in required, package=name)
    for name in sorted(required.intersection(plan.clashes)):  # The package that stays must do its job.
        for module in plan.clashes[name].staged.main_modules():
            yield Target(module, is_needed=True)


def _targets_in_dependents(plan: Plan) -> Iterator[Target]:
    """The user's packages that stay, and that require a replaced one or may share a file with it."""
    packages = plan.packages()
    without_list = set(plan.difference.possible_owners)
    for name in sorted(_dependents(plan) | without_list):
        if name in plan.changes or name in plan.environment.fixed or plan.project.is_skipped(name):
            continue
        modules = packages[name].main_modules()
        if name in without_list and not modules:
            modules = [name.replace("-", "_")]
        for module in modules:
            yield Target(module, is_needed=False, package=name, is_dependent=True)


def required_packages(plan: Plan) -> Set[str]:
    """By name, also where the list gave only a URL."""
    required = plan.project.required
    names = set()
    for name, constraints in plan.constraints.items():
        if name in required or any(each.url in required for each in constraints):
            names.add(name)
    return names


def _dependents(plan: Plan) -> Set[str]:
    """The installed packages that require one that is replaced, directly or not, or that may through an extra."""
    installed = plan.environment.packages
    touched = set(plan.changes).intersection(installed)
    through_extras = {name for name, each in installed.items() if touched & each.may_require()}
    while touched:
        more = {name for name, each in installed.items() if touched.intersection(map(name_of, each.requires()))}
        if more <= touched:
            break
        touched |= more
    return touched | through_extras


def provider_of(module: str, packages: Dict[str, Package]) -> Optional[str]:
    """The package that has this module, or the nearest one above it."""
    while module:
        for name, package in packages.items():
            if module in package.modules:
                return name
        module = module.rpartition(".")[0]
    return None


class Prover:
    def __init__(self, scratch: Path, imports: Optional[Imports]):
        self._scratch = scratch
        self._statements = imports.strict_statements if imports else {}
        self._tried_first = imports.fallbacks if imports else {}
        #: Known once torch has been imported.
        self.has_gpu = False

    def failures(
        self,
        paths: Sequence[str],
        preview: Preview,
        packages: Dict[str, Package],
        options: Sequence[str],
        modules_beside: Optional[Dict[str, str]] = None,
    ) -> Dict[str, Failure]:
        """`options` are for `run`. `modules_beside` are texts, by their path from the script's folder."""
        found: Dict[str, Failure] = {}
        pending = list(paths)
        while pending:  # A crash ends the child, and another takes the rest.
            results = self._run(pending, preview, options, modules_beside or {})
            for path, result in zip(pending, results):
                if result.gpu is not None:
                    self.has_gpu = result.gpu
                if result.error:
                    found[path] = _failure(result, preview, packages)
            pending = pending[len(results) :]
        return found

    def _run(
        self, paths: Sequence[str], preview: Preview, options: Sequence[str], modules_beside: Dict[str, str]
    ) -> List[_Result]:
        folder = Path(tempfile.mkdtemp(dir=self._scratch))
        names, results, log = folder / "names.txt", folder / "results.txt", folder / "log.txt"
        imports = [(path, sorted(self._statements.get(path, ())), self._tried_first.get(path, ())) for path in paths]
        names.write_text(json.dumps(imports), encoding="utf-8")
        for file, text in modules_beside.items():
            (folder / file).parent.mkdir(parents=True, exist_ok=True)
            (folder / file).write_text(text, encoding="utf-8")
        results.touch()
        script = shutil.copy(_SCRIPT, folder)  # Outside our package it counts as the user's code.
        command = [str(preview.python), "-m", "torchcompat", "run", *options, str(script), str(names), str(results)]
        timed_out = False
        with open(log, "wb") as output:  # A pipe would stay open as long as any process that an import starts.
            try:
                subprocess.run(
                    command, cwd=folder, env={**os.environ, **_VARIABLES}, stdin=subprocess.DEVNULL,
                    stdout=output, stderr=output, timeout=_SECONDS,
                )  # fmt: skip
            except subprocess.TimeoutExpired:
                timed_out = True
        whole_lines = results.read_text(encoding="utf-8").split("\n")[:-1]
        found = [_Result(**json.loads(line)) for line in whole_lines]
        if len(found) < len(paths):
            found.append(_crash(log.read_text(encoding="utf-8", errors="replace"), timed_out))
        return found


def _crash(output: str, timed_out: bool) -> _Result:
    """For the import in which the child ended."""
    from_faulthandler = output.partition("Fatal Python error: ")[2]
    if timed_out:
        cause = "it took more than {} seconds".format(_SECONDS)
    elif from_faulthandler:
        cause = from_faulthandler.splitlines()[0]
    elif output.strip():
        cause = output.strip().splitlines()[-1]
    else:
        cause = "it ended without a word"
    return _Result("Python crashed: " + cause, files=re.findall(r'File "(.*)", line', from_faulthandler))


def _failure(result: _Result, preview: Preview, packages: Dict[str, Package]) -> Failure:
    owners = [provider_of(module, packages) for module in _modules_in(result.files, preview, packages)]
    in_traceback = [name for name in dict.fromkeys(owners) if name and name != known.US]
    lacking = provider_of(result.lacking, packages) if result.lacking else None
    error = result.error.strip().partition("\n")[0].replace(str(preview.site), str(SITE))
    return Failure(error[:_LONGEST_ERROR], in_traceback, result.missing, lacking, result.lacking)


def _modules_in(files: Sequence[str], preview: Preview, packages: Dict[str, Package]) -> Iterator[str]:
    sites = [os.path.join(site, "") for site in {preview.site, *(each.site for each in packages.values())}]
    for file in files:
        containing = [site for site in sites if file.startswith(site)]
        if not containing:
            continue
        innermost = max(containing, key=len)
        module = module_of(file[len(innermost) :].replace(os.sep, "/"))
        if module:
            yield module
