"""Whether an installed library is the release that the code asks for."""

import os
import re
from contextlib import suppress
from typing import Optional, Tuple

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from torchcompat.source import files, lists
from torchcompat.source.distributions import distribution_of

from . import installed
from .advice import typed


def distribution(module: str) -> str:
    """The name under which to look for its record. It is no advice to install that."""
    return (distribution_of(module) or module).partition("<")[0]


def version_of(module: str) -> Optional[str]:
    return installed.version(distribution(module)) if module else None


def unmet_bound(module: str, root: Optional[str], importer: str = "") -> Optional[Tuple[str, str]]:
    """The command that meets what the importing package or the repository at `root` asks, and which of them does."""
    name, owner, version = distribution(module), distribution(importer), version_of(module)
    lines = [(line, owner) for line in installed.requirements(owner)] if owner else []
    for path in lists.in_folder(root) if root else ():
        if lists.kind_of(path) == lists.PIP:
            with suppress(OSError):
                lines += [(line, os.path.relpath(path, root)) for line in files.read(path, 1 << 20).split("\n")]
    for line, source in lines if version else ():
        with suppress(ValueError):  # An option, a path, or a version that is none.
            wanted = Requirement(re.split(r"\s(?:#|--|\\)", line)[0].strip())
            applies = wanted.marker is None or wanted.marker.evaluate({"extra": ""})
            applies = applies and canonicalize_name(wanted.name) == canonicalize_name(name)
            if applies and not wanted.specifier.contains(str(version), prereleases=True):
                return typed("pip", "install", name + str(wanted.specifier)), source
    return None
