"""The packages that are here, and which of them we may replace."""

import os
import re
import sys
import sysconfig
from contextlib import suppress
from importlib import invalidate_caches, metadata
from pathlib import Path
from typing import Dict, Iterator, List, Set, Tuple

from . import known, pip_settings
from .errors import InstallError
from .package import Package, module_of, name_of

SITE = Path(os.path.realpath(sysconfig.get_path("purelib")))
_SITES = {SITE, Path(os.path.realpath(sysconfig.get_path("platlib")))}
#: The folders under which a package's files belong.
_ROOTS = [os.path.realpath(sysconfig.get_path(kind)) for kind in ("purelib", "platlib", "scripts", "data")]
#: Of what torch requires, these are for its accelerator. The others, such as sympy, may move inside torch's bounds.
_FOR_ACCELERATOR = re.compile(r".*(triton|nvidia|cuda|rocm|intel|oneccl|onemkl|mkl|dpcpp|impi|tbb|tcmlib|umf).*")


def refuse_if_managed(pip: pip_settings.Settings) -> None:
    """https://packaging.python.org/en/latest/specifications/externally-managed-environments/"""
    marker = Path(sysconfig.get_path("stdlib"), "EXTERNALLY-MANAGED")
    overrides = pip.get("break-system-packages", ""), os.environ.get("UV_BREAK_SYSTEM_PACKAGES", "")
    if sys.prefix == sys.base_prefix and marker.exists() and not any(map(pip_settings.is_on, overrides)):
        text = "this Python is externally managed ({}): its packages belong to the system. Use a venv of your own."
        raise InstallError(text.format(marker))


def search_path() -> List[Path]:
    """Without the current folder that `python -m` adds: an egg-info there is not installed."""
    starts_here = bool(sys.path) and os.path.realpath(sys.path[0]) == os.path.realpath(os.curdir)
    folders = (Path(os.path.realpath(each)) for each in sys.path[1 if starts_here else 0 :])
    return list(dict.fromkeys(folders))


class Environment:
    """As it is when this is made."""

    def __init__(self) -> None:
        self._state = _state()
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
        self._inside_folders: Dict[str, bool] = {}
        self._irreplaceable: Dict[str, bool] = {}

    def has_changed(self) -> bool:
        return self._state != _state()

    def needed_by(self, name: str) -> Set[str]:
        """The installed packages that it requires, directly or not."""
        pending: List[Tuple[str, Tuple[str, ...]]] = [(name, ())]
        for current, extras in pending:  # It grows.
            for each in self.packages[current].requires(*extras):
                step = name_of(each), tuple(sorted(each.extras))
                if step[0] in self.packages and step not in pending:
                    pending.append(step)
        return {each for each, _ in pending[1:]}

    def is_irreplaceable(self, name: str) -> bool:
        """Whether it was put here in a way that we could not replace whole: editable, linked, or with no file list."""
        if name not in self._irreplaceable:
            self._irreplaceable[name] = self._is_irreplaceable(self.packages[name])
        return self._irreplaceable[name]

    def _is_irreplaceable(self, package: Package) -> bool:
        if package.is_editable:
            return True
        if package.site in _SITES:
            inside = [file for file in package.files if not file.startswith("../")]
            return not inside or not all(self.lies_inside(package.site, file) for file in inside)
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
            for package in self.records:
                places = set(map(import_key, package.files))
                # A checkout lists no files of code, and only names its modules.
                places.update(import_key(module.replace(".", "/") + ".py") for module in package.modules)
                for place in places:
                    self._owners.setdefault(place, []).append(package)
            for package in (each for each in self.records if each.is_editable):
                for module in package.modules_of_checkout():  # But for those that another package hides already.
                    self._owners.setdefault(import_key(module + ".py"), [package])
        return self._owners.get(import_key(file), [])

    def lies_inside(self, site: Path, file: str) -> bool:
        """Whether it lies inside this environment, and not behind a link to some folder of the user's."""
        folder = os.path.normpath(os.path.join(site, os.path.dirname(file)))
        if folder not in self._inside_folders:
            is_inside = any(os.path.join(folder, "").startswith(os.path.join(root, "")) for root in _ROOTS)
            self._inside_folders[folder] = is_inside and os.path.realpath(folder) == folder
        return self._inside_folders[folder]


def import_key(file: str) -> str:
    """Two files with one place cannot both be used."""
    module = module_of(file)
    place = "module " + module if module else file
    return place.lower() if sys.platform in ("win32", "darwin") else place


def _read_packages() -> Iterator[Package]:
    for folder in search_path():
        for each in metadata.distributions(path=[str(folder)]):
            has_fields = each.read_text("METADATA") or each.read_text("PKG-INFO") or each.read_text("")
            if has_fields and each.metadata.get_all("Name"):
                yield Package(each, folder)


def _state() -> Set[Tuple[str, int, int]]:
    """Any installer that adds, removes or reinstalls a package changes this."""
    state = set()
    for site in _SITES:
        for path in (*site.glob("*.dist-info/RECORD"), *site.glob("*.egg-info"), *site.glob("*.egg-link")):
            with suppress(FileNotFoundError):  # Another installer is at work, so the next state differs anyway.
                status = path.lstat()
                state.add((str(path), status.st_ino, status.st_mtime_ns))
    return state
