"""The packages that are here, and which of them we may replace."""

import os
import re
import sys
import sysconfig
from contextlib import suppress
from importlib import invalidate_caches, metadata
from pathlib import Path
from typing import Dict, Iterator, List, Optional, Set, Tuple

from . import known, pip_settings
from .commit.records import links_in, reached_by
from .errors import InstallError
from .package import Package, module_of, name_of

SITE = Path(os.path.realpath(sysconfig.get_path("purelib")))
_SITES = {SITE, Path(os.path.realpath(sysconfig.get_path("platlib")))}
#: The folders under which a package's files belong.
_ROOTS = [os.path.realpath(sysconfig.get_path(kind)) for kind in ("purelib", "platlib", "scripts", "data")]
#: Of what torch requires, these are for its accelerator. The others, such as sympy, may move inside torch's bounds.
_FOR_ACCELERATOR = re.compile(r".*(triton|nvidia|cuda|rocm|intel|oneccl|onemkl|mkl|dpcpp|impi|tbb|tcmlib|umf).*")
NOBODY = ""


def refuse_if_managed(pip: pip_settings.Settings) -> None:
    """https://packaging.python.org/en/latest/specifications/externally-managed-environments/"""
    marker = Path(sysconfig.get_path("stdlib"), "EXTERNALLY-MANAGED")
    overrides = pip.get("break-system-packages", ""), os.environ.get("UV_BREAK_SYSTEM_PACKAGES", "")
    if sys.prefix == sys.base_prefix and marker.exists() and not any(map(pip_settings.is_on, overrides)):
        text = "this Python is externally managed ({}): its packages belong to the system. Use a venv of your own."
        raise InstallError(text.format(marker))


def search_path() -> List[Path]:
    """Without the current folder that `python -m` adds: an egg-info there is not installed."""
    folders = [Path(os.path.realpath(each)) for each in sys.path]
    if folders and folders[0] == Path(os.path.realpath(os.curdir)):
        del folders[0]
    return list(dict.fromkeys(folders))


class Environment:
    """As it is when this is made."""

    def __init__(self) -> None:
        self._fingerprint = _fingerprint()
        invalidate_caches()
        #: Every record on the path. A second one of the same name is hidden by the first, and still owns its files.
        self.records = list(_read_packages())
        self.packages: Dict[str, Package] = {}
        for each in self.records:
            self.packages.setdefault(each.name, each)
        if "torch" not in self.packages:
            raise InstallError("torch is not installed. Install the one for your machine first: we never choose it.")
        self.torch = self.packages["torch"]
        #: torch, the packages that it requires for its accelerator, and we.
        self.fixed = {"torch", known.US, *filter(_FOR_ACCELERATOR.fullmatch, self.needed_by("torch"))}
        self._owners: Dict[str, List[Package]] = {}
        self._inside_folders: Dict[Tuple[Path, str], bool] = {}
        self._irreplaceable: Dict[str, bool] = {}
        self._linked_to: Optional[Dict[str, Set[str]]] = None

    def has_changed(self) -> bool:
        return self._fingerprint != _fingerprint()

    def needed_by(self, name: str) -> Set[str]:
        """The installed packages that it requires, directly or not."""
        start: Tuple[str, Tuple[str, ...]] = (name, ())
        seen, pending = {start}, [start]
        while pending:
            current, extras = pending.pop()
            for requirement in self.packages[current].requires(*extras):
                dependency = name_of(requirement)
                with_extras = dependency, tuple(sorted(requirement.extras))
                if dependency in self.packages and with_extras not in seen:
                    seen.add(with_extras)
                    pending.append(with_extras)
        return {dependency for dependency, _ in seen - {start}}

    def is_irreplaceable(self, name: str) -> bool:
        """Whether it was put here in a way that we could not replace whole: editable, linked, or with no file list."""
        if name not in self._irreplaceable:
            records = [self.packages[name], *(each for each in self.replaced_by(name) if each.is_editable)]
            self._irreplaceable[name] = any(map(self._is_irreplaceable, records))
        return self._irreplaceable[name]

    def _is_irreplaceable(self, package: Package) -> bool:
        if package.is_editable:
            return True
        if package.site in _SITES:
            in_site = [file for file in package.files if not file.startswith("../")]
            is_linked = not all(self.lies_inside(package.site, file) for file in in_site)
            return is_linked or not in_site
        # One in the site-packages of a venv's base is only hidden by ours. Any other is a checkout, or would hide ours.
        path = search_path()
        is_behind = SITE in path and path.index(package.site) > path.index(SITE)
        return not (is_behind and package.site.name.endswith("-packages"))

    def replaced_by(self, name: str) -> List[Package]:
        """The records whose files leave if a package of this name arrives."""
        return [each for each in self.records if each.name == name and each.site in _SITES]

    def owners(self, file: str) -> List[Package]:
        """Those that have this file, or another that Python would import in its place."""
        if not self._owners:
            self._owners = self._owners_by_import_key()
        return self._owners.get(import_key(file), [])

    def _owners_by_import_key(self) -> Dict[str, List[Package]]:
        owners: Dict[str, List[Package]] = {}
        for package in self.records:
            keys = {import_key(file) for file in package.files}
            # A checkout lists no files of code, and only names its modules.
            keys.update(import_key(module.replace(".", "/") + ".py") for module in package.modules)
            for key in keys:
                owners.setdefault(key, []).append(package)
        for package in self.records:
            if package.is_editable:
                for module in package.modules_of_checkout():  # But for those that another package hides already.
                    owners.setdefault(import_key(module + ".py"), [package])
        return owners

    def packages_with_a_link_to(self, path: Path) -> Set[str]:
        """To this file or to a folder above it. `NOBODY` stands for a link that no package lists."""
        if self._linked_to is None:
            self._linked_to = {}
            for package, link in self._links():
                for target in reached_by(link):
                    if target != link:
                        self._linked_to.setdefault(target, set()).add(package)
        places = [path, *path.parents] if self._linked_to else []
        return {package for place in places for package in self._linked_to.get(str(place), ())}

    def _links(self) -> Iterator[Tuple[str, str]]:
        """Each with a package that may rely on it. A listed file that lies elsewhere may be one too."""
        for link in links_in(str(SITE)):
            file = Path(link).relative_to(SITE).as_posix()
            owners = self.owners(file) or self.owners(file.partition("/")[0] + "/__init__.py")
            yield from ((owner.name, link) for owner in owners)
            if not any(file in owner.recorded_hashes for owner in owners):
                yield NOBODY, link
        for package in self.records:
            for file in package.files:
                if file.startswith("../") or not self.lies_inside(package.site, file):
                    yield package.name, os.path.normpath(os.path.join(package.site, file))
            for folder in package.folders_of_checkout() if package.is_editable else ():
                yield from ((package.name, link) for link in links_in(folder))

    def lies_inside(self, site: Path, file: str) -> bool:
        """Whether it lies inside this environment, and not behind a link to some folder of the user's."""
        key = site, file.rpartition("/")[0]
        if key not in self._inside_folders:
            folder = os.path.normpath(os.path.join(*key))
            is_under_a_root = any(os.path.join(folder, "").startswith(os.path.join(root, "")) for root in _ROOTS)
            is_behind_a_link = os.path.realpath(folder) != folder
            self._inside_folders[key] = is_under_a_root and not is_behind_a_link
        return self._inside_folders[key]


def import_key(file: str) -> str:
    """Two files with one key cannot both be used, such as a.py and a/__init__.py."""
    module = module_of(file)
    key = "module " + module if module else file
    return key.lower() if sys.platform in ("win32", "darwin") else key


def _read_packages() -> Iterator[Package]:
    for folder in search_path():
        for each in metadata.distributions(path=[str(folder)]):
            has_fields = each.read_text("METADATA") or each.read_text("PKG-INFO") or each.read_text("")
            if has_fields and each.metadata.get_all("Name"):
                yield Package(each, folder)


def _fingerprint() -> Set[Tuple[str, int, int]]:
    """Any installer that adds, removes or reinstalls a package changes this."""
    fingerprint = set()
    for site in _SITES:
        for path in (*site.glob("*.dist-info/RECORD"), *site.glob("*.egg-info"), *site.glob("*.egg-link")):
            with suppress(FileNotFoundError):  # Another installer is at work, so the next one differs anyway.
                status = path.lstat()
                fingerprint.add((str(path), status.st_ino, status.st_mtime_ns))
    return fingerprint
