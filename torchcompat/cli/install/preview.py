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
    if os.name == "nt":
        preview = Preview(folder / "Scripts/python.exe", folder / "Lib/site-packages")
    else:
        preview = Preview(folder / "bin/python", next((folder / "lib").iterdir()) / "site-packages")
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
    added: _Files = {}
    for file, package in difference.added.items():
        if file.startswith("../"):
            from_prefix = Path(os.path.relpath(SITE / file, prefix)).as_posix()
            if not from_prefix.startswith("../"):
                added[from_prefix] = Path(os.path.normpath(package.site / file))
    _fill(folder, prefix, added, changed)
    libraries = {file[len("lib/") :]: staged for file, staged in added.items() if file.startswith("lib/")}
    _fill(folder / "lib", prefix / "lib", libraries, changed)


def _fill(folder: Path, real_folder: Path, added: _Files, changed: Set[Path]) -> None:
    """With links to what `real_folder` will hold. What the folder has already stays.

    `changed` holds the files that leave, and the folders above them.
    """
    added_by_name: Dict[str, _Files] = {}
    for file, staged in added.items():
        name, _, rest = file.partition("/")
        added_by_name.setdefault(name, {})[rest] = staged
    existing = set(os.listdir(real_folder)) if real_folder.is_dir() else set()
    for name in existing.union(added_by_name):
        if name == "__pycache__" or name.startswith(".torchcompat-") or os.path.lexists(folder / name):
            continue
        real = real_folder / name
        if name in added:
            _link(folder / name, added[name])
        elif name in added_by_name:
            staged_folders = _staged_folders(added_by_name[name])
            if name not in existing and len(staged_folders) == 1:
                _link(folder / name, staged_folders.pop())  # Bytecode then lasts from one preview to the next.
            else:
                _fill(folder / name, real, added_by_name[name], changed)
        elif real not in changed:
            _link(folder / name, real)
        elif real.is_dir() and not real.is_symlink():  # Some of its files leave.
            _fill(folder / name, real, {}, changed)


def _staged_folders(files: _Files) -> Set[Path]:
    """The folders from which their paths start."""
    folders = {str(staged)[: -len(file)] for file, staged in files.items()}
    return {Path(folder) for folder in folders}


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
