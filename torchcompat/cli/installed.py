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
#: Where the metadata lie in a folder such as torch-1.8.1.dist-info.
_METADATA_FILES = "METADATA", "PKG-INFO", os.path.join("EGG-INFO", "PKG-INFO")


def _metadata(name: str) -> Message:
    """The metadata of the first distribution with this name on sys.path. Empty if there is none."""
    any_spelling = "[-_.]".join(re.escape(part) for part in re.split("[-_.]", name))
    entry_name = re.compile(any_spelling + r"(-\d.*)?\.(dist-info|egg-info|egg)", re.IGNORECASE)
    for folder in sys.path:
        try:
            for entry in filter(entry_name.fullmatch, sorted(os.listdir(folder or os.curdir))):
                file = _metadata_file(os.path.join(folder, entry))
                if file is not None:
                    with open(file, encoding="utf-8", errors="replace") as text:
                        return HeaderParser().parse(text)
        except OSError:
            continue
    return Message()


def _metadata_file(entry: str) -> Optional[str]:
    # An .egg-info may be the file itself. An .egg that is a file is a zip archive, which is not read.
    if os.path.isfile(entry) and not entry.endswith(".egg"):
        return entry
    for name in _METADATA_FILES:
        if os.path.isfile(os.path.join(entry, name)):
            return os.path.join(entry, name)
    return None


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
    """As `Finder.find`, for a top-level module of this environment. A module without a file gives its own name."""
    if name in sys.builtin_module_names or name == "__main__":
        return [name]
    # `python -m torchcompat` has put the working directory first, where the user's script would not have it.
    path = sys.path[1:] if sys.path[:1] in ([""], [os.getcwd()]) else sys.path
    found = finder.find(name, path)
    if found and not os.path.isdir(found[0]):
        return found
    spec = _spec_outside_folders(name, path)
    if spec is not None:
        return [spec.origin or name]
    namespace_folders = [folder for folder in found if finder.has_code(name, os.path.dirname(folder))]
    if namespace_folders:
        return namespace_folders
    if name == "distutils" and version("setuptools"):  # setuptools supplies it through an import hook.
        return [name]
    return [name] if name in getattr(sys, "stdlib_module_names", ()) else []


def _spec_outside_folders(name: str, path: List[str]) -> Any:
    """That of an editable install, or of a module in a zip archive. Other finders may import as they look."""
    finders: Any = sys.meta_path
    for finder in finders:
        if finder.__module__.startswith(("__editable__", "editables.")):
            spec = finder.find_spec(name, None)
            if spec is not None:
                return spec
    archives = [entry for entry in path if os.path.isfile(entry)]
    return machinery.PathFinder.find_spec(name, archives)


def is_in_standard_library(file: str) -> bool:
    return file.startswith(os.path.join(os.path.dirname(os.__file__), "")) and "-packages" not in file


def relative_to_sys_path(file: str) -> str:
    """The path from the innermost folder of sys.path that holds the file, such as "librosa/core/audio.py"."""
    folders = [os.path.join(folder, "") for folder in sys.path if folder]
    innermost = max((folder for folder in folders if file.startswith(folder)), key=len, default="")
    return file[len(innermost) :]


def namesake() -> Optional[str]:
    """The version of the unrelated project that PyPI calls torchcompat. Ours is torchcompat-shim there."""
    return version("torchcompat")
