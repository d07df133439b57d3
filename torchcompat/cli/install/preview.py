"""A virtual environment of links that looks as this one will after the commit. Imports are tried in it."""

import os
import site
import sys
import tempfile
import venv
from pathlib import Path
from typing import Dict, NamedTuple, Set

from torchcompat.cli.installed import OUR_FOLDER

from .compare import Difference
from .environment import SITE, search_path

#: Files below one folder, by their path from it, each with the place where it is staged.
_Files = Dict[str, Path]


class Preview(NamedTuple):
    python: Path
    site: Path


def make(workspace: Path, difference: Difference) -> Preview:
    """With the staged files merely in front on the path, removed ones would still be found, and no .pth file read."""
    folder = Path(tempfile.mkdtemp(prefix="preview-", dir=workspace))
    venv.EnvBuilder(symlinks=os.name != "nt").create(folder)
    is_windows = os.name == "nt"
    lib = folder / "Lib" if is_windows else next((folder / "lib").iterdir())
    preview = Preview(folder / ("Scripts/python.exe" if is_windows else "bin/python"), lib / "site-packages")
    added = {file: package.site / file for file, package in difference.added.items() if not file.startswith("../")}
    removed = difference.removed
    changed = removed | {parent for path in removed for parent in path.parents}
    _fill(preview.site, SITE, added, changed)
    _fill_with_data(folder, difference, changed)
    (preview.site / "zzz-rest-of-the-path.pth").write_text(_rest_of_the_path(), encoding="utf-8")
    return preview


def _fill_with_data(folder: Path, difference: Difference, changed: Set[Path]) -> None:
    """Some imports read what their wheel put beside site-packages, such as in `sys.prefix`/share."""
    prefix = Path(os.path.realpath(sys.prefix))
    added = {
        Path(os.path.relpath(SITE / file, prefix)).as_posix(): Path(os.path.normpath(package.site / file))
        for file, package in difference.added.items()
        if file.startswith("../")
    }
    added = {file: staged for file, staged in added.items() if not file.startswith("../")}
    _fill(folder, prefix, added, changed)
    libraries = {file[len("lib/") :]: staged for file, staged in added.items() if file.startswith("lib/")}
    _fill(folder / "lib", prefix / "lib", libraries, changed)


def _fill(folder: Path, present: Path, added: _Files, changed: Set[Path]) -> None:
    """`changed` holds the files that leave, and the folders above them. What the folder has already stays."""
    below: Dict[str, _Files] = {}
    for file, staged in added.items():
        name, _, rest = file.partition("/")
        below.setdefault(name, {})[rest] = staged
    names = set(os.listdir(present)) if present.is_dir() else set()
    for name in names.union(below):
        arriving, old = below.get(name, {}), present / name
        if name == "__pycache__" or name.startswith(".torchcompat-") or os.path.lexists(folder / name):
            continue
        if "" in arriving:
            _link(folder / name, arriving[""])
        elif not arriving and old not in changed:
            _link(folder / name, old)
        elif (
            name not in names and len(_staged_folders(arriving)) == 1
        ):  # Bytecode then lasts from one preview to the next.
            _link(folder / name, _staged_folders(arriving).pop())
        elif arriving or (old.is_dir() and not old.is_symlink()):
            _fill(folder / name, old, arriving, changed)


def _staged_folders(files: _Files) -> Set[Path]:
    return {Path(home) for home in {str(staged)[: -len(file)] for file, staged in files.items()}}


def _link(path: Path, target: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    if sys.platform != "win32":
        path.symlink_to(target)
    elif target.is_dir():  # A symbolic link takes a privilege there.
        import _winapi

        _winapi.CreateJunction(str(target), str(path))
    else:
        os.link(target, path)


def _rest_of_the_path() -> str:
    """A base Python's packages, the user's own, and we, if we run from a checkout."""
    sites = {os.path.realpath(each) for each in (*site.getsitepackages(), site.getusersitepackages())}
    lines = []
    for folder in (*search_path(), Path(OUR_FOLDER).parent.resolve()):
        if SITE not in (folder, *folder.parents):
            call = "site.addsitedir" if str(folder) in sites else "sys.path.append"
            lines.append("import site, sys; {}({})\n".format(call, ascii(str(folder))))
    return "".join(lines)
