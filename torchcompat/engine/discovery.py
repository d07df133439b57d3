"""Collecting the records of a package, so that a new file needs no entry in any list."""

import importlib
import os
from typing import List

from .record import Patch


def patches_in(package: str, folder: str) -> List[Patch]:
    """The records in the package's own files. Subpackages, and files that start with `_`, are not imported."""
    files = sorted(name for name in os.listdir(folder) if "." not in name and name[0] != "_")
    subjects = [importlib.import_module("." + name, package) for name in files]
    return [value for subject in subjects for value in vars(subject).values() if isinstance(value, Patch)]
