"""The packages that are here, and a journal of changes to them that outlives a kill."""

import json
import os
import shutil
import sysconfig
from contextlib import suppress
from importlib import invalidate_caches, metadata
from pathlib import Path
from typing import Any, Dict, Iterable, List

from packaging.utils import canonicalize_name

from .errors import InstallError
from .uv import Uv

_SITES = {os.path.realpath(sysconfig.get_path(kind)) for kind in ("purelib", "platlib")}


def distributions() -> Dict[str, metadata.Distribution]:
    """Without the egg-info that `python -m` finds in the current folder, which is not installed."""
    invalidate_caches()
    found: Dict[str, metadata.Distribution] = {}
    for each in metadata.distributions():
        name = each.metadata["Name"] if each.read_text("METADATA") or each.read_text("PKG-INFO") else None
        if name and os.path.realpath(str(each.locate_file(""))) != os.path.realpath(os.curdir):
            found.setdefault(canonicalize_name(name), each)
    return found


def files_of(distribution: metadata.Distribution) -> List[str]:
    return [os.path.abspath(str(distribution.locate_file(each))) for each in distribution.files or ()]


class Journal:
    """A package's own files are kept before it is replaced, so putting it back needs no index and no build."""

    def __init__(self, uv: Uv):
        self._uv, self._folder = uv, Path(sysconfig.get_path("purelib"), ".torchcompat-install")
        self._path = self._folder / "journal.json"
        state: Dict[str, Any] = json.loads(self._path.read_text()) if self._path.exists() else {}
        #: The files that each touched package had before. There are none for a new one.
        self.before: Dict[str, List[str]] = state.get("before", {})
        #: Those that may be half installed.
        self.unfinished: List[str] = state.get("unfinished", [])
        #: By source, what its import tests have added to its plan. Without them a second run would undo those.
        self.repairs: Dict[str, List[List[str]]] = state.get("repairs", {})

    def installed(self) -> Dict[str, metadata.Distribution]:
        return {name: each for name, each in distributions().items() if name not in self.unfinished}

    def begin(self, names: Iterable[str]) -> None:
        present, self.unfinished = distributions(), sorted({*self.unfinished, *names})
        try:
            for name in set(self.unfinished) - set(self.before):
                old = present.get(name)
                is_ours = old is not None and os.path.realpath(str(old.locate_file(""))) in _SITES
                paths = list(filter(os.path.isfile, files_of(old))) if old and is_ours else []
                if is_ours and not paths:
                    raise InstallError("{} has no list of its files, so we could not put it back. Remove it "
                                       "with the tool that installed it, or use a venv.".format(name))  # fmt: skip
                for number, path in enumerate(paths):
                    _link(path, self._folder / "kept" / name / str(number))
                self.before[name] = paths
            self._save()
        except OSError as error:
            raise InstallError("cannot write to this environment ({}). Use a venv of your own.".format(error)) from None
        finally:
            self.unfinished = [name for name in self.unfinished if name in self.before]

    def done(self) -> None:
        self.unfinished = []
        self._save()

    def put_back(self, names: Iterable[str]) -> None:
        names = sorted(names)
        if names:
            self.begin(names)
            self._uv.pip("uninstall", names)
            for name in names:
                for number, path in enumerate(self.before[name]):
                    _link(str(self._folder / "kept" / name / str(number)), Path(path))
            self.before = {name: paths for name, paths in self.before.items() if name not in names}
            self.unfinished = [name for name in self.unfinished if name not in names]
            self._save()

    def close(self) -> None:
        self.before, self.unfinished = {}, []
        if any(self.repairs.values()):
            self._save()
        shutil.rmtree(self._folder / "kept" if any(self.repairs.values()) else self._folder, ignore_errors=True)

    def _save(self) -> None:
        self._folder.mkdir(exist_ok=True)
        partial = self._path.with_suffix(".new")
        partial.write_text(json.dumps({"before": self.before, "unfinished": self.unfinished, "repairs": self.repairs}))
        partial.replace(self._path)


def _link(source: str, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    with suppress(FileNotFoundError):
        target.unlink()
    try:
        os.link(source, target)
    except OSError:
        shutil.copy2(source, target)
