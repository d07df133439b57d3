"""What is installed, read without importing anything. Python 3.6 and 3.7 have no `importlib.metadata`."""

import os
import re
import sys
from email.message import Message
from email.parser import HeaderParser
from importlib import machinery
from typing import Any, List, Optional

from torchcompat.source.layout import Finder

OUR_FOLDER = os.path.dirname(os.path.dirname(os.path.abspath(__file__)))
#: Where a record keeps its text, unless it is itself the file.
_FILES = "METADATA", "PKG-INFO", os.path.join("EGG-INFO", "PKG-INFO")


def _metadata(name: str) -> Message:
    """That of the first distribution with this name on the path. It is empty if there is none."""
    spellings = "[-_.]".join(map(re.escape, re.split("[-_.]", name)))
    record = re.compile(spellings + r"(-\d.*)?\.(dist-info|egg-info|egg)", re.IGNORECASE)
    for folder in sys.path:
        try:
            for entry in filter(record.fullmatch, sorted(os.listdir(folder or os.curdir))):
                path = os.path.join(folder, entry)
                files = [] if entry.endswith(".egg") else [path]
                for file in filter(os.path.isfile, files + [os.path.join(path, each) for each in _FILES]):
                    with open(file, encoding="utf-8", errors="replace") as text:
                        return HeaderParser().parse(text)
        except OSError:
            continue
    return Message()


def version(name: str) -> Optional[str]:
    return _metadata(name)["Version"]


def requirements(name: str) -> List[str]:
    return _metadata(name).get_all("Requires-Dist", [])


def requirement(name: str, of: str) -> Optional[str]:
    """What one distribution asks of another whatever the extras, such as "==1.13.1"."""
    for line in requirements(name):
        match = re.fullmatch(re.escape(of) + r"\s*\(?([<>=!~][^;)]*)\)?", line.strip())
        if match:
            return match.group(1).strip()
    return None


def locate(name: str, finder: Finder) -> List[str]:
    """As `Finder.find` does, for a top-level module of this environment. One without a file gives its name."""
    if name in sys.builtin_module_names or name == "__main__":
        return [name]
    # `python -m` puts the working directory first, where a script would not have it.
    path = sys.path[1:] if sys.path[:1] in ([""], [os.getcwd()]) else sys.path
    found = finder.find(name, path)
    if found and not os.path.isdir(found[0]):
        return found
    found = [each for each in found if finder.has_code(name, os.path.dirname(each))]
    # Editable installs and archives. Other finders may import as they look.
    finders: Any = [each for each in sys.meta_path if each.__module__.startswith(("__editable__", "editables."))]
    specs = [each.find_spec(name, None) for each in finders]
    specs.append(machinery.PathFinder.find_spec(name, list(filter(os.path.isfile, path))))
    found = next(([spec.origin or name] for spec in specs if spec), found)
    shimmed = name == "distutils" and version("setuptools")
    return found or ([name] if shimmed or name in getattr(sys, "stdlib_module_names", ()) else [])


def is_pythons(file: str) -> bool:
    return file.startswith(os.path.join(os.path.dirname(os.__file__), "")) and "-packages" not in file


def shortened(file: str) -> str:
    """From the folder on the path that holds it."""
    starts = [os.path.join(each, "") for each in sys.path if each]
    return file[max((len(each) for each in starts if file.startswith(each)), default=0) :]


def namesake() -> Optional[str]:
    """The version of the unrelated project that PyPI calls torchcompat. Ours is torchcompat-shim there."""
    return version("torchcompat")
