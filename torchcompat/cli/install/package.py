"""A package that is installed or staged, read from its own records."""

import configparser
import csv
import json
import os
import posixpath
import re
import sys
from collections import Counter
from contextlib import suppress
from functools import lru_cache
from importlib import machinery, metadata
from pathlib import Path
from typing import Dict, List, Optional, Set, Tuple

from packaging.requirements import InvalidRequirement, Requirement
from packaging.version import InvalidVersion, Version

from torchcompat.engine.versions import parse
from torchcompat.source.distributions import canonical, package_of
from torchcompat.source.layout import names_in

from . import known
from .declared import requirement

_COMPILED = re.compile(r"\.(so|pyd|dylib|dll|exe)(\.\d+)*$")
_MODULE_SUFFIXES = (".py", *machinery.EXTENSION_SUFFIXES)
#: In a package's dist-info: the files of its own that it went without, since another package had put one there.
BORROWED = "torchcompat-borrowed.txt"
#: What careless packaging puts at the top of site-packages.
_STRAYS = {
    "__init__.py", "__main__.py", "__pycache__", "benchmark", "benchmarks", "conftest.py", "doc", "docs", "example",
    "examples", "ez_setup.py", "scripts", "setup.py", "test", "test.py", "testing", "tests", "tests.py",
}  # fmt: skip


def name_of(wanted: Requirement) -> str:
    name = canonical(wanted.name)
    return name if wanted.url else known.RENAMED.get(name, name)


def applies(wanted: Requirement, *extras: str) -> bool:
    return wanted.marker is None or any(wanted.marker.evaluate({"extra": extra}) for extra in ("", *extras))


@lru_cache(maxsize=None)
def module_of(file: str) -> Optional[str]:
    """What imports a file of site-packages: `a.b` for a/b.py, a/b/__init__.py and a/b.abi3.so."""
    if not file.endswith(_MODULE_SUFFIXES):
        return None
    suffix = next(each for each in _MODULE_SUFFIXES if file.endswith(each))
    parts = file[: -len(suffix)].split("/")
    if not all(map(str.isidentifier, parts)):
        return None
    if parts[-1] == "__init__":
        parts.pop()
    return ".".join(parts) or None


def is_stray(file: str) -> bool:
    """Nothing imports it as a part of its package: a script, a README, somebody's tests."""
    top, _, rest = file.partition("/")
    if top == ".." or top.lower() in _STRAYS or "/__pycache__/" in file:
        return True
    lies_at_the_top = not rest
    return lies_at_the_top and not top.endswith((*_MODULE_SUFFIXES, ".pth"))


class Package:
    def __init__(self, distribution: metadata.Distribution, site: Path, files: Optional[List[str]] = None):
        fields = distribution.metadata
        self.name = canonical(fields["Name"])
        self.version = _version(fields["Version"] or "")
        #: The folder on the path that holds it.
        self.site = site
        #: Each file that it lists, with its hash as "sha256=...", or with "" where the list gives none.
        self.recorded_hashes = _recorded_files(distribution, site) if files is None else {}
        #: From `site`, with forward slashes. A script's path starts with "..". Empty if it has no list of them.
        self.files = list(self.recorded_hashes) if files is None else files
        # The commit moves its records, so what is asked afterwards is read now.
        self.requirement_lines: List[str] = fields.get_all("Requires-Dist") or distribution.requires or []
        self.direct_url = _direct_url(distribution)
        self.commands = _commands(distribution)
        self.borrowed = set((distribution.read_text(BORROWED) or "").splitlines())
        self._distribution = distribution
        self._requires: Dict[Tuple[str, ...], List[Requirement]] = {}
        self._modules: Optional[Set[str]] = None
        self._is_compiled: Optional[bool] = None

    def __str__(self) -> str:
        return "{} {}".format(self.name, self.version)

    def requires(self, *extras: str) -> List[Requirement]:
        """On this Python and platform."""
        if extras not in self._requires:
            found = []
            for line in self.requirement_lines:
                with suppress(InvalidRequirement):  # The import test finds what is then missing.
                    found.append(requirement(line))
            self._requires[extras] = [each for each in found if applies(each, *extras)]
        return self._requires[extras]

    def may_require(self) -> Set[str]:
        """Under any extra too, since nothing records which the user has asked for."""
        extras = set(re.findall(r"extra\s*==\s*[\"']([^\"']+)", " ".join(self.requirement_lines)))
        return set(map(name_of, self.requires(*sorted(extras))))

    @property
    def modules(self) -> Set[str]:
        if self._modules is None:
            self._modules = set(filter(None, map(module_of, self.files)))
            if not self._modules:  # As in an editable install.
                self._modules = set((self._distribution.read_text("top_level.txt") or "").split())
        return self._modules

    @property
    def is_editable(self) -> bool:
        folder = self.direct_url.get("dir_info")
        return isinstance(folder, dict) and bool(folder.get("editable"))

    def modules_of_checkout(self) -> Set[str]:
        """What an editable install gives through an import hook, or through a folder that its .pth file names."""
        found = set((self._distribution.read_text("top_level.txt") or "").split())
        for folder in self._folders_in_pth_files():
            for name in names_in(folder):
                is_package = os.path.isfile(os.path.join(folder, name, "__init__.py"))
                module = name if is_package else module_of(name)
                if module:
                    found.add(module)
        return found

    def folders_of_checkout(self) -> List[str]:
        """Those of its packages, where its .pth file tells them. The rest of a checkout may be huge."""
        modules = self.modules_of_checkout()
        return [os.path.join(folder, module) for folder in self._folders_in_pth_files() for module in modules]

    def _folders_in_pth_files(self) -> List[str]:
        folders = []
        for file in self.files:
            if file.endswith(".pth") and (self.site / file).is_file():
                lines = (self.site / file).read_text(encoding="utf-8", errors="replace").splitlines()
                folders += [os.path.join(self.site, line.strip()) for line in lines if line.strip()]
        return folders

    @property
    def is_compiled(self) -> bool:
        if self._is_compiled is None:
            # Some pure wheels carry a program or a library for ctypes, so the tag must say so too.
            tags = re.findall(r"(?m)^Tag: (.*)", self._distribution.read_text("WHEEL") or "")
            has_abi = any("-none-" not in tag for tag in tags)
            self._is_compiled = has_abi and self.holds_binaries
        return self._is_compiled

    @property
    def holds_binaries(self) -> bool:
        return any(map(_COMPILED.search, self.files))

    def main_modules(self) -> List[str]:
        """What to import to see that it works: the modules that bear its name, or else its largest."""
        sizes = Counter(filter(None, map(self._outermost, self.modules)))
        tops = [top for top in sorted(sizes) if not (top.startswith("_") or _is_stray_module(top))]
        named = [top for top in tops if self.name in (canonical(top), _name_in_table(top))]
        return named or sorted(tops, key=lambda top: -sizes[top])[:1]

    def _outermost(self, module: str) -> str:
        """The first of its parents that is no namespace package."""
        parts = module.split(".")
        parents = (".".join(parts[:count]) for count in range(1, len(parts) + 1))
        return next(each for each in parents if each in self.modules)

    @property
    def url(self) -> str:
        """What it was installed from, as a requirement would name it. Empty for a release from an index."""
        url = str(self.direct_url.get("url", ""))
        vcs_info = self.direct_url.get("vcs_info")
        if isinstance(vcs_info, dict):
            url = "{}+{}".format(vcs_info.get("vcs"), url)
            if vcs_info.get("requested_revision"):
                url += "@" + vcs_info["requested_revision"]
        if "subdirectory" in self.direct_url:
            url += "#subdirectory={}".format(self.direct_url["subdirectory"])
        return url


def _direct_url(distribution: metadata.Distribution) -> Dict[str, object]:
    """https://packaging.python.org/en/latest/specifications/direct-url-data-structure/"""
    try:
        return dict(json.loads(distribution.read_text("direct_url.json") or "{}"))
    except (TypeError, ValueError):
        return {}


def _commands(distribution: metadata.Distribution) -> List[str]:
    try:
        return [each.name for each in distribution.entry_points if each.group == "console_scripts"]
    except (TypeError, ValueError, configparser.Error):
        return []


def _is_stray_module(module: str) -> bool:
    top = module.partition(".")[0].lower()
    return top in _STRAYS or top + ".py" in _STRAYS or top in getattr(sys, "stdlib_module_names", ())


def _name_in_table(module: str) -> str:
    row = package_of(module)
    return canonical(row.name) if row else ""


def _version(text: str) -> Version:
    with suppress(InvalidVersion):
        return Version(text)
    with suppress(ValueError):
        return parse(text)
    return Version("0")


def _recorded_files(distribution: metadata.Distribution, site: Path) -> Dict[str, str]:
    """Not `distribution.files`, which may give an egg's SOURCES.txt: that lists files that were never installed."""
    hashes: Dict[str, str] = {}
    for row in csv.reader((distribution.read_text("RECORD") or "").splitlines()):
        if row:
            file = relative_to(site, row[0])
            hashes[file] = hashes.get(file) or "".join(row[1:2])
    info_folder = getattr(distribution, "_path", None)
    if not hashes and info_folder:  # pip wrote this for a `setup.py install`.
        for line in (distribution.read_text("installed-files.txt") or "").splitlines():
            hashes[relative_to(site, os.path.join(info_folder, line))] = ""
    if hashes and isinstance(info_folder, Path):  # Not every installer lists all that it wrote there.
        for folder, _, names in os.walk(info_folder):
            for name in names:
                hashes.setdefault(relative_to(site, os.path.join(folder, name)), "")
    return hashes


def relative_to(site: Path, path: str) -> str:
    """In one spelling, for a path that is absolute or starts at `site`."""
    if os.path.isabs(path) or ".." in path:
        folder, name = os.path.split(os.path.normpath(os.path.join(site, path)))
        through_links = os.path.relpath(os.path.realpath(folder), os.path.realpath(site))
        leads_back = through_links.split(os.sep)[0] != os.pardir  # As a venv's lib64 does.
        path = os.path.join(through_links, name) if leads_back else os.path.relpath(os.path.join(folder, name), site)
    return posixpath.normpath(path.replace(os.sep, "/"))
