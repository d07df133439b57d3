"""Copies of the files that go with a replaced package, where no index could give them back to whoever needs them."""

import base64
import hashlib
import shutil
import tempfile
from datetime import date
from pathlib import Path
from typing import Dict, NamedTuple, Sequence

from .commit import RECORDS
from .commit.renames import hash_of
from .compare import Difference, LeavingFile
from .package import BORROWED

#: What an installer writes into a dist-info, with no hash.
_OF_THE_INSTALLER = {BORROWED, "INSTALLER", "RECORD", "RECORD.jws", "REQUESTED", "direct_url.json", "uv_cache.json"}


class Backup(NamedTuple):
    #: Where the commit puts the copies. Every install has a folder of its own.
    folder: Path
    #: Each staged copy, by the path that the commit is to give it.
    copies: Dict[str, Path]


def of_edited_files(difference: Difference, workspace: Path) -> Backup:
    edited = [each for each in difference.leaving if _is_edited(each)]
    return _stage(edited, RECORDS / "edited", workspace)


def of_possibly_shared_files(difference: Difference, workspace: Path) -> Backup:
    """Those that a package with no list of its files may need too."""
    shared = [each for each in difference.leaving if each.possible_owners and each.path.is_file()]
    return _stage(shared, RECORDS / "shared", workspace)


def of_files_without_hash(difference: Difference, workspace: Path) -> Backup:
    """Nothing tells whether these were edited."""
    unknown = [each for each in difference.leaving if not _has_hash(each) and _is_code_or_data(each)]
    return _stage(unknown, RECORDS / "unhashed", workspace)


def _has_hash(file: LeavingFile) -> bool:
    return file.recorded_hash.partition("=")[0] in hashlib.algorithms_guaranteed


def _is_code_or_data(file: LeavingFile) -> bool:
    is_metadata = file.name.partition("/")[0].endswith(".dist-info") and file.path.name in _OF_THE_INSTALLER
    return not is_metadata and "__pycache__" not in file.name.split("/") and file.path.is_file()


def _is_a_link_to_no_file(path: Path) -> bool:
    return path.is_symlink() and not path.is_file()


def _is_edited(file: LeavingFile) -> bool:
    if _is_a_link_to_no_file(file.path):  # As to a folder, or to a disk that is not mounted.
        return True
    if not _has_hash(file) or not file.path.is_file():
        return False
    algorithm, _, recorded = file.recorded_hash.partition("=")
    return base64.urlsafe_b64encode(hash_of(file.path, algorithm)).decode().rstrip("=") != recorded.rstrip("=")


def _stage(files: Sequence[LeavingFile], parent: Path, workspace: Path) -> Backup:
    staged = Path(tempfile.mkdtemp(prefix="{}-".format(date.today()), dir=workspace))
    backup = Backup(parent / staged.name, {})
    for file in files:
        name = file.name.replace("../", "(parent)/")  # A script lies outside site-packages, and may have a namesake.
        (staged / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy2(file.path, staged / name, follow_symlinks=not _is_a_link_to_no_file(file.path))
        backup.copies[str(backup.folder / name)] = staged / name
    return backup
