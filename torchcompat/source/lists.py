"""Recognising the files that list a repository's requirements, such as requirements.txt and setup.py.

Such a file is called a list, here and in the commands.
"""

import glob
import hashlib
import os
import re
from typing import List, Optional

#: The kinds of list. PIP is the format of requirements.txt.
PIP = "pip"
CONSTRAINTS = "constraints"
SETUP_PY = "setup.py"
SETUP_CFG = "setup.cfg"
PYPROJECT = "pyproject.toml"
PIPFILE = "pipfile"
CONDA = "conda"

#: By the file's name in lower case. The first that fits decides.
_NAMES = [
    (CONSTRAINTS, re.compile(r"constraints.*\.(txt|in|pip)")),
    (PIP, re.compile(r"(.*(requir|depend).*|(.*[_.-])?reqs?([_.-].*)?)\.(txt|in|pip)|requirements")),
    (CONDA, re.compile(r"(.*(env|environment|conda)(?![a-z])|.*requir).*\.ya?ml")),
]


def kind_of(path: str) -> Optional[str]:
    """The kind of list, judged by the file's name alone. None for a file that is no list."""
    folder, name = os.path.split(os.path.abspath(path).lower())
    if name in (SETUP_PY, SETUP_CFG, PYPROJECT, PIPFILE):
        return name
    for kind, pattern in _NAMES:
        if pattern.fullmatch(name):
            return kind
    return PIP if os.path.basename(folder) == "requirements" and name.endswith((".txt", ".in")) else None


def is_surely_one(path: str) -> bool:
    """Whether it has one of the usual names. A `dependencies.txt` may as well be prose."""
    return os.path.basename(path).lower().startswith(("requirements", "environment"))


def in_folder(folder: str) -> List[str]:
    """The paths of its lists, with those in its folder `requirements`."""
    paths: List[str] = []
    for pattern in ("*", os.path.join("requirements", "*")):
        paths += sorted(glob.glob(os.path.join(glob.escape(folder), pattern)))
    return [path for path in paths if kind_of(path) and os.path.isfile(path)]


def fingerprint(path: str) -> str:
    """A hash of the list's content. Empty if the file is gone."""
    try:
        with open(path, "rb") as file:
            return hashlib.sha256(file.read()).hexdigest()[:16]
    except OSError:
        return ""


def is_instructions(path: str) -> bool:
    """Whether it is a text that tells people what to install, such as a README."""
    return os.path.basename(path).lower().startswith(("readme", "install"))
