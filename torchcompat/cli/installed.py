"""What pip has recorded, read without importing anything. Python 3.6 and 3.7 have no `importlib.metadata`."""

import os
import re
import sys
from email.message import Message
from email.parser import HeaderParser
from typing import List, Optional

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


def namesake() -> Optional[str]:
    """The version of the unrelated project that PyPI calls torchcompat. Ours is torchcompat-shim there."""
    return version("torchcompat")
