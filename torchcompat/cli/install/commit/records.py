"""Which packages an environment holds, and their files, read with nothing that a commit may have half replaced."""

import csv
import glob
import os
import re
import sysconfig
from pathlib import Path
from typing import Any, Iterator, List


def one_spelling(path: Any) -> str:
    """In a venv, lib64 is a link to lib. A link that is itself the file is not followed."""
    folder, name = os.path.split(os.path.abspath(path))
    return os.path.join(os.path.realpath(folder), name)


def links_in(site: str) -> Iterator[str]:
    for parent, folders, files in os.walk(site):
        folders[:] = [name for name in folders if not name.startswith((".torchcompat", "__pycache__"))]
        yield from filter(os.path.islink, (os.path.join(parent, name) for name in folders + files))


def reached_by(path: str) -> List[str]:
    """The file at this path, and then each to which its links lead."""
    reached = [one_spelling(path)]
    while os.path.islink(reached[-1]) and reached[-1] not in reached[:-1]:
        reached.append(one_spelling(os.path.join(os.path.dirname(reached[-1]), os.readlink(reached[-1]))))
    return reached


def is_metadata(path: str) -> bool:
    return os.path.dirname(path).endswith((".dist-info", ".egg-info"))


def installed_records() -> List[str]:
    """The file that shows each installed package. `setup.py` leaves an egg-info, or for `develop` an egg-link."""
    sites = {glob.escape(os.path.realpath(sysconfig.get_path(kind))) for kind in ("purelib", "platlib")}
    patterns = "*.dist-info/RECORD", "*.egg-info/PKG-INFO", "*.egg-info", "*.egg-link"
    found = [path for site in sites for pattern in patterns for path in glob.glob(os.path.join(site, pattern))]
    return [os.path.normpath(path) for path in found if os.path.isfile(path)]


def is_of_a_wheel(path: str) -> bool:
    return is_metadata(path) and os.path.basename(path) == "RECORD"


def package_of(record: str) -> str:
    path = Path(record).parent if is_metadata(record) else Path(record)
    name = path.stem if path.suffix == ".egg-link" else path.stem.partition("-")[0]
    return re.sub(r"[-_.]+", "_", name).lower()


def _list_of_an_egg(record: str) -> str:
    return os.path.join(os.path.dirname(record), "installed-files.txt")


def lists_its_files(record: str) -> bool:
    return is_of_a_wheel(record) or is_metadata(record) and os.path.isfile(_list_of_an_egg(record))


def files_in(record: str) -> List[str]:
    folder = os.path.dirname(record)
    if is_of_a_wheel(record):
        rows = csv.reader(_lines_of(record))
        paths = [os.path.join(os.path.dirname(folder), row[0]) for row in rows if row]
    elif is_metadata(record):  # The paths of an egg's list start at its folder.
        listed = _lines_of(_list_of_an_egg(record)) if lists_its_files(record) else []
        paths = [os.path.join(folder, name) for name in [*listed, *os.listdir(folder)]]
    else:
        paths = [record]
    return list(map(one_spelling, paths))


def modules_of_an_egg(record: str) -> List[str]:
    """The paths of its top-level modules, without their endings. setuptools names those even where it lists no file."""
    folder = os.path.dirname(record)
    names = os.path.join(folder, "top_level.txt")
    lines = _lines_of(names) if is_metadata(record) and os.path.isfile(names) else []
    return [os.path.join(os.path.dirname(folder), name) for name in lines if name]


def _lines_of(path: str) -> List[str]:
    return Path(path).read_text(encoding="utf-8", errors="replace").splitlines()
