"""The cure for an error that comes of what is installed: a package that is missing, or one that is too new."""

import os
import re
from typing import Iterator, List, Optional, Tuple

from torchcompat.cli.advice import as_argument, to_install, to_install_all, typed
from torchcompat.cli.bounds import distribution, unmet_bound, version_of
from torchcompat.engine import callers
from torchcompat.source import layout, lists
from torchcompat.source.distributions import DISTRIBUTIONS, RESTORED, is_framework

from .failures import Failure

_NO_MODULE = re.compile(r"ModuleNotFoundError: No module named '([\w.]+)'")
_LACKS = re.compile(r"(?:cannot import name '\w+' from|No module named|AttributeError: module) '(\w+)")
_OLD_USAGE = re.compile(r"ImportError|ModuleNotFoundError|AttributeError|TypeError: .*(unexpected keyword|Descriptors)")


def cure_for(failures: List[Failure], frames: List[Tuple[str, int]]) -> Optional[str]:
    """It completes "try again"."""
    scripts = [file for file, _ in frames if os.path.isfile(file) and callers.is_users(file)]
    root = layout.repository_of(scripts[0]) if scripts else None
    install = root and to_install_all(as_argument(root))
    listed = install if root and lists.in_folder(root) else None
    missing = [(match.group(1), each.file) for each in failures for match in [_NO_MODULE.match(each.message)] if match]
    for module, file in missing:
        homes = layout.homes_of(file, layout.top_of(root)) if root and file in scripts else []
        for home in homes if "." not in module else ():
            if layout.Finder().has_code(module, home):
                return "with {} ({} is in that folder)".format(typed("--path", as_argument(home)), module)
        # `import ruamel.yaml` misses "ruamel".
        known = next((name for name in sorted(DISTRIBUTIONS) if (name + ".").startswith(module + ".")), "")
        if known == module or (known and not version_of(known)):
            rest = "; {} brings all that the repository needs".format(listed) if listed else ""
            return "after {} ({} is not installed{})".format(to_install(known), known, rest)
    for library, importer in _suspects(failures[-1:], frames):
        unmet = unmet_bound(library, root, importer)
        if unmet:
            rest = "; if pip cannot, use " + listed if listed else ""
            return "after {0} ({1} asks for that, and {2} is installed{3})".format(*unmet, version_of(library), rest)
        if version_of(importer):
            install = to_install_all("{}=={}".format(distribution(importer), version_of(importer)))
        if install and is_framework(library) and version_of(library):
            return "after {} ({} {} may be too new for this code)".format(install, library, version_of(library))
    if listed and any("." not in module for module, _ in missing):
        return "after {} (it installs what the repository lists, which may give {})".format(listed, missing[0][0])
    return None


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
