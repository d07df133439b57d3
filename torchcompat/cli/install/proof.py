"""Importing, in a child process and under our patches, what the code uses and what the plan touches."""

import json
import os
import re
import shutil
import subprocess
import tempfile
from pathlib import Path
from typing import Any, Dict, Iterator, List, NamedTuple, Optional, Sequence, Set

from . import known
from .environment import SITE
from .package import Package, module_of, name_of
from .plan import Plan
from .preview import Preview

_SCRIPT = Path(__file__).with_name("try_imports.py")
#: A first import compiles bytecode, and some packages download data.
_SECONDS = 900
#: An import that runs pip would write through the links of the preview.
_VARIABLES = {"PYTHONFAULTHANDLER": "1", "PIP_NO_INDEX": "1", "PIP_DRY_RUN": "1"}
SYSTEM_LIBRARY = re.compile(r"cannot open shared object|library not found|Library not loaded|DLL load failed")


class Target(NamedTuple):
    """An import to try."""

    path: str
    #: Whether the install fails without it.
    is_needed: bool
    #: The package that this import stands for as a whole. Empty for one that only the code names.
    package: str = ""
    #: Whether that is one of the user's, which the plan touches only through what it requires.
    is_bystander: bool = False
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


def targets_of(plan: Plan) -> List[Target]:
    """In the order in which the entry script would meet them, as far as we know it."""
    project, packages = plan.project, plan.packages()
    found = [Target("torch", True)]
    found += [Target(each.path, each.by_entry) for each in sorted(project.needed, key=lambda each: not each.by_entry)]
    required = required_packages(plan)
    for name in [*sorted(required.intersection(plan.choices)), *plan.changes]:
        found += [Target(module, name in required, name) for module in packages[name].main_modules()]
    for name in sorted(required.intersection(plan.clashing)):  # The package that stays must do its job.
        found += [Target(module, True) for module in plan.clashing[name][0].main_modules()]
    without_list = set(plan.difference.possible_owners)
    for name in sorted((_dependants(plan) | without_list) - set(plan.changes) - plan.environment.fixed):
        modules = packages[name].main_modules()
        if name in without_list and not modules:
            modules = [name.replace("-", "_")]
        if not project.is_skipped(name):
            found += [Target(module, False, name, True) for module in modules]
    merged: Dict[str, Target] = {}
    for each in found:
        first = merged.get(each.path, each)
        is_bystander = each.is_bystander and not first.is_needed
        merged[each.path] = Target(
            each.path, first.is_needed or each.is_needed, first.package or each.package, is_bystander
        )
    standard = sorted(project.imports.standard) if project.imports and project.entry else []
    return [*merged.values(), *(Target(path, True, is_standard=True) for path in standard if path not in merged)]


def required_packages(plan: Plan) -> Set[str]:
    """By name, also where the list gave only a URL."""
    required = plan.project.required
    return {name for name, asks in plan.asks.items() if name in required or any(ask.url in required for ask in asks)}


def _dependants(plan: Plan) -> Set[str]:
    """The installed packages that require one that is replaced, directly or not."""
    installed = plan.environment.packages
    touched = set(plan.changes).intersection(installed)
    while touched:
        more = {name for name, each in installed.items() if touched.intersection(map(name_of, each.requires()))}
        if more <= touched:
            break
        touched |= more
    return touched


def provider_of(module: str, packages: Dict[str, Package]) -> Optional[str]:
    """The package that has this module, or the nearest one above it."""
    while module:
        for name, package in packages.items():
            if module in package.modules:
                return name
        module = module.rpartition(".")[0]
    return None


class Prover:
    def __init__(self, scratch: Path):
        self._scratch = scratch
        #: Known once torch has been imported.
        self.has_gpu = False

    def failures(
        self, paths: Sequence[str], preview: Preview, packages: Dict[str, Package], options: Sequence[str]
    ) -> Dict[str, Failure]:
        """`options` are for `run`."""
        found: Dict[str, Failure] = {}
        pending = list(paths)
        while pending:  # A crash ends the child, and another takes the rest.
            results = self._run(pending, preview, options)
            for path, result in zip(pending, results):
                self.has_gpu = result.get("gpu", self.has_gpu)
                if "error" in result:
                    found[path] = _failure(result, preview, packages)
            pending = pending[len(results) :]
        return found

    def _run(self, paths: Sequence[str], preview: Preview, options: Sequence[str]) -> List[Dict[str, Any]]:
        folder = Path(tempfile.mkdtemp(dir=self._scratch))
        names, results, log = folder / "names.txt", folder / "results.txt", folder / "log.txt"
        names.write_text("\n".join(paths), encoding="utf-8")
        results.touch()
        script = shutil.copy(_SCRIPT, folder)  # Outside our package it counts as the user's code.
        command = [str(preview.python), "-m", "torchcompat", "run", *options, str(script), str(names), str(results)]
        ending = ""
        with open(log, "wb") as output:  # A pipe would stay open as long as any process that an import starts.
            try:
                subprocess.run(
                    command, cwd=folder, env={**os.environ, **_VARIABLES}, stdin=subprocess.DEVNULL,
                    stdout=output, stderr=output, timeout=_SECONDS,
                )  # fmt: skip
            except subprocess.TimeoutExpired:
                ending = "it took more than {} seconds".format(_SECONDS)
        found = [json.loads(line) for line in results.read_text(encoding="utf-8").split("\n")[:-1]]
        if len(found) < len(paths):
            text = log.read_text(encoding="utf-8", errors="replace")
            crash = text.partition("Fatal Python error: ")[2]
            last = (crash.splitlines()[:1] or text.strip().splitlines()[-1:] or ["it ended without a word"])[0]
            found.append(
                {"error": "Python crashed: " + (ending or last), "files": re.findall(r'File "(.*)", line', crash)}
            )
        return found


def _failure(result: Dict[str, Any], preview: Preview, packages: Dict[str, Package]) -> Failure:
    owners = (provider_of(module, packages) for module in _modules_in(result["files"], preview, packages))
    in_traceback = [name for name in dict.fromkeys(owners) if name and name != known.US]
    lacking = provider_of(result.get("lacking") or "", packages)
    error = result["error"].strip().partition("\n")[0].replace(str(preview.site), str(SITE))
    return Failure(error[:300], in_traceback, result.get("missing"), lacking)


def _modules_in(files: Sequence[str], preview: Preview, packages: Dict[str, Package]) -> Iterator[str]:
    sites = [os.path.join(site, "") for site in {preview.site, *(each.site for each in packages.values())}]
    for file in files:
        site = max((each for each in sites if file.startswith(each)), key=len, default=None)
        module = module_of(file[len(site) :].replace(os.sep, "/")) if site else None
        if module:
            yield module
