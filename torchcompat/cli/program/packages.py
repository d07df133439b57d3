"""The advice for an error that comes of what is installed: a package that is missing, or one that is too new.

Each piece of advice completes the words "try again".
"""

import os
import re
from typing import List, NamedTuple, Optional

from torchcompat.cli.advice import as_argument, to_install, to_install_all, typed
from torchcompat.cli.bounds import distribution, unmet_bound, version_of
from torchcompat.cli.install.extensions import Extensions
from torchcompat.engine import callers
from torchcompat.source import files, layout, lists
from torchcompat.source.binder import Binder
from torchcompat.source.distributions import DISTRIBUTIONS, RESTORED, canonical, is_framework
from torchcompat.source.parsing import parse
from torchcompat.source.scopes import Imported, Module

from . import installs
from .failures import Failure, Frame

_LARGEST_SOURCE = 2 << 20
_NO_MODULE = re.compile(r"ModuleNotFoundError: No module named '([\w.]+)'")
#: The group is the top-level package that lacks the name.
_LACKS_A_NAME = re.compile(r"(?:cannot import name '\w+' from|No module named|AttributeError: module) '(\w+)")
#: The errors that another release of a library causes. That about descriptors is protobuf's.
_MAY_BE_ANOTHER_RELEASE = re.compile(
    r"ImportError|ModuleNotFoundError|AttributeError|TypeError: .*(unexpected keyword|Descriptors)"
)


class _Program(NamedTuple):
    #: The user's own files in the traceback, the outermost first.
    scripts: List[str]
    #: The top folder of their repository.
    root: Optional[str]
    #: What `install` did for it, if that has run.
    install: Optional[installs.Install]

    def install_command(self) -> Optional[str]:
        """`torchcompat install` for the repository, if it lists its requirements and they have not been installed."""
        if self.root and self.install is None and lists.in_folder(self.root):
            return to_install_all(as_argument(self.root))
        return None


class _MissingModule(NamedTuple):
    name: str
    failure: Failure


class _Suspect(NamedTuple):
    """An installed library that lacked a name or refused a call."""

    library: str
    #: The package that used it. Empty if the user's own code did.
    importer: str


def advice_for(failures: List[Failure], frames: List[Frame]) -> Optional[str]:
    if not any(_MAY_BE_ANOTHER_RELEASE.match(failure.message) for failure in failures):
        return None
    program = _program_of(frames)
    missing = _missing_modules(failures)
    for module in missing:
        advice = _for_own_module(module, program) or _for_known_module(module.name, program)
        if advice:
            return advice

    suspect = _suspect_of(failures[-1], frames)
    advice = _for_other_release(suspect, program) if suspect else None
    if advice:
        return advice

    top_level = [module.name for module in missing if "." not in module.name]
    return _for_unknown_module(top_level[0], program) if top_level else None


def _missing_modules(failures: List[Failure]) -> List[_MissingModule]:
    missing = []
    for failure in failures:
        match = _NO_MODULE.match(failure.message)
        if match:
            missing.append(_MissingModule(match.group(1), failure))
    return missing


def _program_of(frames: List[Frame]) -> _Program:
    scripts = [frame.file for frame in frames if os.path.isfile(frame.file) and callers.is_users(frame.file)]
    root = layout.repository_of(scripts[0]) if scripts else None
    install = installs.of_script(scripts[0]) if scripts else None
    if install is None:
        install = installs.of_modules([_package_of(frame.file) for frame in frames])
    return _Program(scripts, root, install)


def _for_own_module(module: _MissingModule, program: _Program) -> Optional[str]:
    """For one of the repository's own modules, which is in a folder that is not on sys.path or has to be built."""
    if program.root is None or module.failure.file not in program.scripts:
        return None
    folders = layout.import_folders_of(module.failure.file, layout.top_of(program.root))
    if "." not in module.name:
        for folder in folders:
            if layout.Finder().has_code(module.name, folder):
                return "with {} ({} is in that folder)".format(typed("--path", as_argument(folder)), module.name)
    if module.name.partition(".")[0] in DISTRIBUTIONS:
        return None

    extensions = Extensions(program.root, list(files.walk([program.root], [], [])))
    for imported in _imports_at(module.failure):
        starts = _starts_of_import(imported, folders, program)
        lack = extensions.lack(starts[0], imported.path) if starts else None
        if lack:
            return "after {} ({} is part of the repository, and a clone lacks it)".format(lack.command, module.name)
    return None


def _starts_of_import(imported: Imported, folders: List[str], program: _Program) -> List[str]:
    """The folders at which the import may have been meant to start, the likeliest first."""
    if imported.level:
        return layout.start_of_relative_import(imported.module.path, imported.level)
    package = imported.path.partition(".")[0]
    with_the_package = [folder for folder in folders if layout.Finder().find(package, [folder])]
    return with_the_package or layout.folders_above(program.scripts[0])


def _imports_at(failure: Failure) -> List[Imported]:
    """The names that the failing statement imports."""
    try:
        tree = parse(files.read(failure.file, _LARGEST_SOURCE), ipython=False).tree
        index = Binder(Module(failure.file)).read([(None, tree)])
    except (OSError, ValueError, SyntaxError, RecursionError):
        return []
    return [imported for node, imported in index.imports if node.lineno == failure.line]


def _for_known_module(missing: str, program: _Program) -> Optional[str]:
    module = _known_module(missing)
    if module is None:
        return None
    if program.install:
        return _for_package_left_out(DISTRIBUTIONS[module], distribution(module), program.install)
    install_all = program.install_command()
    if install_all and is_framework(module):  # pip would bring its newest release, which old code seldom runs on.
        return "after {} ({} is not installed)".format(install_all, module)
    alternative = "; {} brings all that the repository needs".format(install_all) if install_all else ""
    return "after {} ({} is not installed{})".format(to_install(module), module, alternative)


def _known_module(missing: str) -> Optional[str]:
    """Its name in our table of packages. The error of `import ruamel.yaml` names only the namespace, "ruamel"."""
    if missing in DISTRIBUTIONS:
        return missing
    members = sorted(name for name in DISTRIBUTIONS if name.startswith(missing + "."))
    if members and not version_of(members[0]):
        return members[0]
    return None


def _for_package_left_out(requirement: str, name: str, install: installs.Install) -> str:
    """For a package that is still missing although `torchcompat install` has run."""
    if canonical(name) in install.failed:
        return "with a Python or a machine that can have {} (install left it out: {})".format(
            name, install.failed[canonical(name)]
        )
    command = typed("torchcompat", "install", install.source, "--with", requirement)
    return "after {} ({} is not installed)".format(command, name)


def _for_unknown_module(module: str, program: _Program) -> Optional[str]:
    """For a module that our table lacks. A package of the same name may be a stranger's, so none is suggested."""
    install = program.install
    if install is None:
        install_all = program.install_command()
        if install_all is None:
            return None
        return "after {} (it installs what the repository lists, which may give {})".format(install_all, module)
    name = canonical(module)
    if name in {*install.versions, *install.failed, *install.skipped}:  # The repository itself names that package.
        return _for_package_left_out(name, name, install)
    command = typed("torchcompat", "install", install.source, "--with")
    return "with the package that provides {} (no list names one: add it to the end of `{}`)".format(module, command)


def _for_other_release(suspect: _Suspect, program: _Program) -> Optional[str]:
    library, importer = suspect
    version = version_of(library)
    if version is None:
        return None
    name = canonical(distribution(library))
    if program.install and name in program.install.versions:
        return _for_package_of_install(name, version, program.install)
    unmet = unmet_bound(library, program.root, importer)
    if unmet:
        return "after {} ({} asks for {}, and {} is installed)".format(*unmet, version)
    if program.install or not is_framework(library):
        return None

    # `install` can find the framework's release of the time at which the importing code was written.
    if version_of(importer):
        command = to_install_all("{}=={}".format(distribution(importer), version_of(importer)))
    elif program.root:
        command = to_install_all(as_argument(program.root))
    else:
        return None
    return command and "after {} ({} {} may be too new for this code)".format(command, library, version)


def _for_package_of_install(name: str, version: str, install: installs.Install) -> Optional[str]:
    """For a package that `torchcompat install` has chosen. `version` is the one that is installed now."""
    if install.versions[name] != version:
        text = "after {} (it had installed {} {}, and now {} is there)"
        return text.format(to_install_all(install.source), name, install.versions[name], version)
    if name in install.moved_from:
        text = "with an older Python (the author had {} {}, and install had to move it to {})"
        return text.format(name, install.moved_from[name], version)
    return None


def _suspect_of(failure: Failure, frames: List[Frame]) -> Optional[_Suspect]:
    """The library that the message names, or else the one that raised the error."""
    if not _MAY_BE_ANOTHER_RELEASE.match(failure.message):
        return None
    real_files = [file for file, _ in frames if not file.startswith("<") and not callers.is_ours(file)]
    packages = [_package_of(file) for file in reversed(real_files)]  # The innermost comes first.
    candidates = _LACKS_A_NAME.findall(failure.message) + packages
    library = candidates[0] if candidates else ""
    if not library or library == "torch" or library in RESTORED:  # Their old releases are for the patches to restore.
        return None
    importers = [package for package in packages if package != library]
    return _Suspect(library, importers[0] if importers else "")


def _package_of(file: str) -> str:
    """The installed package that holds the file. Empty for the user's own code."""
    return callers.installed_as(file).partition(".")[0]
