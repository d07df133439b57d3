"""The commands that `check` and a failed run tell the user to type."""

import os
import shlex
import subprocess
import sys
from typing import Optional

from torchcompat.source.distributions import DISTRIBUTIONS, TORCH_LIBRARIES

from . import installed


def typed(*words: str) -> str:
    """The words as one line for this system's shell, quoted where they need it."""
    return subprocess.list2cmdline(words) if os.name == "nt" else " ".join(map(shlex.quote, words))


def as_argument(path: str) -> str:
    """A path as it goes into a command: relative if it is under the working directory, and never like an option."""
    inside = os.path.join(os.path.abspath(path), "").startswith(os.path.join(os.getcwd(), ""))
    path = os.path.relpath(path) if inside else path
    return os.path.join(os.curdir, path) if path.startswith("-") else path


def to_install(module: str) -> Optional[str]:
    """The command that installs a module.

    It is None for a module that our table lacks, since a package of that name may be a stranger's.
    """
    name = DISTRIBUTIONS.get(module)
    if name is None:
        return None
    would_replace_torch = name in TORCH_LIBRARIES  # pip would fetch the torch that such a library pins.
    lacks_pip = installed.version("uv") and not installed.version("pip")  # An environment that uv made has none.
    our_command = to_install_all(name) if would_replace_torch or lacks_pip else None
    return our_command or typed("pip", "install", name)


def to_install_all(source: str) -> Optional[str]:
    """The `torchcompat install` command for a folder or a package. None on a Python that is too old for uv."""
    return typed("torchcompat", "install", source) if sys.version_info >= (3, 8) else None
