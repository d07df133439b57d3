"""The cure for an error that comes of what is installed: a package that is missing, or one that is too new."""

import os
import re
from typing import Iterator, List, Optional, Tuple

from packaging.requirements import InvalidRequirement, Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

from torchcompat.cli import installed
from torchcompat.cli.advice import KNOWN, as_argument, to_install, to_install_all, typed
from torchcompat.engine import callers
from torchcompat.source import files, layout
from torchcompat.source.distributions import distribution_of

from .failures import Failure

_NO_MODULE = re.compile(r"ModuleNotFoundError: No module named '([\w.]+)'")
_LACKS = re.compile(r"(?:cannot import name '\w+' from|No module named|AttributeError: module) '(\w+)")
_OLD_USAGE = re.compile(r"ImportError|ModuleNotFoundError|AttributeError|TypeError: .*(unexpected keyword|Descriptors)")
#: We restore the past of these, so an old pin on one says nothing about an error.
_RESTORED = {"torch", "torchaudio", "numpy", "scipy", "librosa", "matplotlib"}
#: These drop names with most releases, so they are suspects even where nothing pins them.
_FRAMEWORKS = {"transformers", "pytorch_lightning", "lightning", "gradio", "diffusers", "torchmetrics", "pydantic"}


def cure_for(failures: List[Failure], frames: List[Tuple[str, int]]) -> Optional[str]:
    """It completes "try again"."""
    scripts = [file for file, _ in frames if os.path.isfile(file) and callers.is_users(file)]
    root = layout.repository_of(scripts[0]) if scripts else None
    install = root and to_install_all(as_argument(root))
    listed = install if root and layout.lists_requirements(root) else None
    missing = [(match.group(1), each.file) for each in failures for match in [_NO_MODULE.match(each.message)] if match]
    for module, file in missing:
        homes = layout.homes_of(file, layout.top_of(root)) if root and file in scripts else []
        for home in homes if "." not in module else ():
            if layout.Finder().has_code(module, home):
                return "with {} ({} is in that folder)".format(typed("--path", as_argument(home)), module)
        # `import ruamel.yaml` misses "ruamel".
        known = next((name for name in sorted(KNOWN) if (name + ".").startswith(module + ".")), "")
        if known == module or (known and not _version(known)):
            rest = "; {} brings all that the repository needs".format(listed) if listed else ""
            return "after {} ({} is not installed{})".format(to_install(known), known, rest)
    for library, importer in _suspects(failures[-1:], frames):
        version, owner = _version(library), _distribution(importer)
        for bound, source in _bounds(library, owner, root):
            if version and not bound.contains(version, prereleases=True):
                pip = typed("pip", "install", _distribution(library) + str(bound))
                rest = "; if pip cannot, use " + listed if listed else ""
                return "after {} ({} asks for that, and {} is installed{})".format(pip, source, version, rest)
        if _version(importer):
            install = to_install_all("{}=={}".format(owner, _version(importer)))
        if install and version and library in _FRAMEWORKS:
            return "after {} ({} {} may be too new for this code)".format(install, library, version)
    if listed and any("." not in module for module, _ in missing):
        return "after {} (it installs what the repository lists, which may give {})".format(listed, missing[0][0])
    return None


def _suspects(failures: List[Failure], frames: List[Tuple[str, int]]) -> Iterator[Tuple[str, str]]:
    """Each library that lacked a name or refused a call, with the package that used it. That is empty for the user."""
    packages = [_package_of(file) for file, _ in frames if not (file.startswith("<") or callers.is_ours(file))]
    for failure in failures:
        if _OLD_USAGE.match(failure.message):
            for library in _LACKS.findall(failure.message)[:1] or packages[-1:]:
                if library and library not in _RESTORED:
                    yield library, next((each for each in reversed(packages) if each != library), "")


def _package_of(file: str) -> str:
    return callers.installed_as(file).partition(".")[0]


def _distribution(module: str) -> str:
    return (distribution_of(module) or module).partition("<")[0]


def _version(module: str) -> Optional[str]:
    return installed.version(_distribution(module)) if module else None


def _bounds(library: str, owner: str, root: Optional[str]) -> Iterator[Tuple[SpecifierSet, str]]:
    """What the importing package and the repository ask of it, and which of them does."""
    lines = [(line, owner) for line in installed.requirements(owner)] if owner else []
    for name in layout.names_in(root) if root else ():
        if root and re.fullmatch(r"requirements?.*\.txt", name):
            try:
                lines += [(line, name) for line in files.read(os.path.join(root, name), 1 << 20).split("\n")]
            except OSError:
                continue
    for line, source in lines:
        try:
            wanted = Requirement(re.split(r"\s(?:#|--|\\)", line)[0].strip())
        except InvalidRequirement:
            continue
        applies = wanted.marker is None or wanted.marker.evaluate({"extra": ""})
        if applies and canonicalize_name(wanted.name) == canonicalize_name(_distribution(library)):
            yield wanted.specifier, source
