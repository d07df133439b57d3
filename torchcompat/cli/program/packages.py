"""The cure for an error that comes of what is installed: a package that is missing, or one that is too new."""

import os
import re
from contextlib import suppress
from typing import Iterator, List, NamedTuple, Optional, Tuple

from torchcompat.cli.advice import as_argument, to_install, to_install_all, typed
from torchcompat.cli.bounds import distribution, unmet_bound, version_of
from torchcompat.cli.install.extensions import Extensions
from torchcompat.engine import callers
from torchcompat.source import files, layout, lists
from torchcompat.source.binder import Binder
from torchcompat.source.distributions import DISTRIBUTIONS, RESTORED, canonical, is_framework
from torchcompat.source.parsing import parse
from torchcompat.source.scopes import Module

from . import installs
from .failures import Failure

_NO_MODULE = re.compile(r"ModuleNotFoundError: No module named '([\w.]+)'")
_LACKS = re.compile(r"(?:cannot import name '\w+' from|No module named|AttributeError: module) '(\w+)")
_OLD_USAGE = re.compile(r"ImportError|ModuleNotFoundError|AttributeError|TypeError: .*(unexpected keyword|Descriptors)")


class _Program(NamedTuple):
    #: The user's own files in the traceback, the outermost first.
    scripts: List[str]
    root: Optional[str]
    #: What `install` did for it, if that has run.
    install: Optional[installs.Install]

    def to_install_its_lists(self) -> Optional[str]:
        is_news = self.root and self.install is None and lists.in_folder(self.root)
        return to_install_all(as_argument(self.root)) if self.root and is_news else None


def cure_for(failures: List[Failure], frames: List[Tuple[str, int]]) -> Optional[str]:
    """It completes "try again"."""
    missing = [(match.group(1), each) for each in failures for match in [_NO_MODULE.match(each.message)] if match]
    if not missing and not any(_OLD_USAGE.match(each.message) for each in failures):
        return None
    program = _program_of(frames)
    for module, failure in missing:
        cure = _for_own_module(module, failure, program) or _for_known_module(module, program)
        if cure:
            return cure
    for library, importer in _suspects(failures[-1:], frames):
        cure = _for_other_release(library, importer, program)
        if cure:
            return cure
    unknown = [module for module, _ in missing if "." not in module]
    return _for_unknown_module(unknown[0], program) if unknown else None


def _program_of(frames: List[Tuple[str, int]]) -> _Program:
    scripts = [file for file, _ in frames if os.path.isfile(file) and callers.is_users(file)]
    root = layout.repository_of(scripts[0]) if scripts else None
    install = installs.of_script(scripts[0]) if scripts else None
    return _Program(scripts, root, install or installs.of_modules([_package_of(file) for file, _ in frames]))


def _for_own_module(module: str, failure: Failure, program: _Program) -> Optional[str]:
    """It is in a folder that is not on the path, or it has to be built."""
    if program.root is None or failure.file not in program.scripts:
        return None
    homes = layout.import_folders_of(failure.file, layout.top_of(program.root))
    for home in homes if "." not in module else ():
        if layout.Finder().has_code(module, home):
            return "with {} ({} is in that folder)".format(typed("--path", as_argument(home)), module)
    if module.partition(".")[0] in DISTRIBUTIONS:
        return None
    extensions = Extensions(program.root, list(files.walk([program.root], [], [])))
    for path, level in _imports_at(failure):
        top = path.partition(".")[0]
        holders = [home for home in homes if layout.Finder().find(top, [home])]
        starts = (
            layout.start_of_relative_import(failure.file, level)
            if level
            else holders or layout.folders_above(program.scripts[0])
        )
        lack = extensions.lack(starts[0], path) if starts else None
        if lack:
            return "after {} ({} is part of the repository, and a clone lacks it)".format(lack.command, module)
    return None


def _imports_at(failure: Failure) -> List[Tuple[str, int]]:
    """The dotted names that the failing statement imports, each with its number of leading dots."""
    with suppress(OSError, ValueError, SyntaxError, RecursionError):
        index = Binder(Module(failure.file)).read([(None, parse(files.read(failure.file, 2 << 20), False).tree)])
        return [(imported.path, imported.level) for node, imported in index.imports if node.lineno == failure.line]
    return []


def _for_known_module(module: str, program: _Program) -> Optional[str]:
    # `import ruamel.yaml` misses "ruamel".
    known = next((name for name in sorted(DISTRIBUTIONS) if (name + ".").startswith(module + ".")), "")
    if known != module and (not known or version_of(known)):
        return None
    if program.install:
        return _beyond_install(DISTRIBUTIONS[known], distribution(known), program.install)
    everything = program.to_install_its_lists()
    if everything and is_framework(known):  # pip would bring its newest release.
        return "after {} ({} is not installed)".format(everything, known)
    rest = "; {} brings all that the repository needs".format(everything) if everything else ""
    return "after {} ({} is not installed{})".format(to_install(known), known, rest)


def _beyond_install(requirement: str, name: str, install: installs.Install) -> str:
    if canonical(name) in install.failed:
        return "with a Python or a machine that can have {} (install left it out: {})".format(
            name, install.failed[canonical(name)]
        )
    command = typed("torchcompat", "install", install.source, "--with", requirement)
    return "after {} ({} is not installed)".format(command, name)


def _for_unknown_module(module: str, program: _Program) -> Optional[str]:
    install = program.install
    if install is None:
        everything = program.to_install_its_lists()
        return everything and "after {} (it installs what the repository lists, which may give {})".format(
            everything, module
        )
    if canonical(module) in {*install.versions, *install.failed, *install.skipped}:  # A list names it.
        return _beyond_install(canonical(module), canonical(module), install)
    command = typed("torchcompat", "install", install.source, "--with")
    return "with the package that provides {} (no list names one: add it to the end of `{}`)".format(module, command)


def _for_other_release(library: str, importer: str, program: _Program) -> Optional[str]:
    name, version, install = canonical(distribution(library)), version_of(library), program.install
    if version is None:
        return None
    if install and name in install.versions:
        if install.versions[name] != version:
            text = "after {} (it had installed {} {}, and now {} is there)"
            return text.format(to_install_all(install.source), name, install.versions[name], version)
        if name in install.moved_from:
            text = "with an older Python (the author had {} {}, and install had to move it to {})"
            return text.format(name, install.moved_from[name], version)
        return None
    unmet = unmet_bound(library, program.root, importer)
    if unmet:
        return "after {} ({} asks for {}, and {} is installed)".format(*unmet, version)
    if install or not is_framework(library):
        return None
    if version_of(importer):
        command = to_install_all("{}=={}".format(distribution(importer), version_of(importer)))
    else:
        command = to_install_all(as_argument(program.root)) if program.root else None
    return command and "after {} ({} {} may be too new for this code)".format(command, library, version)


def _suspects(failures: List[Failure], frames: List[Tuple[str, int]]) -> Iterator[Tuple[str, str]]:
    """Each library that lacked a name or refused a call, with the package that used it. That is empty for the user."""
    packages = [_package_of(file) for file, _ in frames if not (file.startswith("<") or callers.is_ours(file))]
    for failure in failures:
        if _OLD_USAGE.match(failure.message):
            for library in _LACKS.findall(failure.message)[:1] or packages[-1:]:
                if library and library not in {"torch", *RESTORED}:
                    yield library, next((each for each in reversed(packages) if each != library), "")


def _package_of(file: str) -> str:
    return callers.installed_as(file).partition(".")[0]
