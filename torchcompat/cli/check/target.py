"""What the code is to run on: a torch, and the Python and libraries around it."""

import sys
from functools import lru_cache
from typing import Dict, List, NamedTuple, Optional, Tuple

from torchcompat.cli import installed
from torchcompat.engine.record import Library
from torchcompat.engine.settings import RELEASES
from torchcompat.engine.versions import Releases, parse
from torchcompat.patches import registry

NEWEST = RELEASES[-1]
#: The libraries that `check` has rules for, and that no patch concerns.
_UNPATCHED = {
    "numba": Library("1.0:0.41 1.5:0.49 1.6:0.50"),
    "pillow": Library("1.0:5.3 2.1:10.0"),
}
#: By the name under which each is imported, in lower case.
LIBRARIES = {name.lower(): library for name, library in {**registry.libraries, **_UNPATCHED}.items()}


class Target(NamedTuple):
    #: The release of "torch", of "python" and of each of the LIBRARIES.
    versions: Dict[str, str]
    #: Whether the versions are those installed here. A library that is not installed has that of torch's time.
    installed: bool
    #: False for a machine without a GPU.
    gpu: bool
    #: Whether it is this very environment, and no release that was asked for. Only then is a missing package a fault.
    is_here: bool = False

    def is_in_range(self, releases: Releases, library: str) -> bool:
        """A library whose version is unknown is only in the range that has no ends."""
        version = self.versions.get(library.lower())
        if version is None:
            return releases == Releases()
        return releases.include(version)


def distribution(library: str) -> str:
    """The name that pip and `written-for` have for a library's import."""
    return LIBRARIES[library].names(library)[0]


def known_releases(library: str) -> List[str]:
    """The library's releases that were current beside some torch release, the oldest first."""
    return list(dict.fromkeys(of_its_time(torch).versions[library] for torch in RELEASES))


def torch_beside(library: str, release: str) -> str:
    """The first torch in whose time the library had reached this minor release."""
    series = Releases(since=".".join(release.split(".")[:2]))
    return next((torch for torch in RELEASES if series.include(of_its_time(torch).versions[library])), NEWEST)


@lru_cache(maxsize=None)
def of_its_time(torch: str, gpu: bool = True) -> Target:
    """This torch, with the Python and the libraries that were current when it came out."""
    versions = {"torch": torch}
    for name, library in LIBRARIES.items():
        release = library.release_beside(torch)
        if release is not None:
            versions[name] = release
    return Target(versions, installed=False, gpu=gpu)


def choose(torch: Optional[str], gpu: bool) -> Target:
    """The target for the torch that the user asks for, or else the installed one, or else the newest that we know."""
    present = _installed()
    if "torch" not in present:
        return of_its_time(torch or NEWEST, gpu)
    if torch and _major_and_minor(torch) != _major_and_minor(present["torch"]):
        return of_its_time(torch, gpu)
    assumed = of_its_time(present["torch"]).versions
    versions = {library: present.get(library, version) for library, version in assumed.items()}
    return Target(versions, installed=True, gpu=gpu, is_here=torch is None)


def _major_and_minor(version: str) -> Tuple[int, ...]:
    return parse(version).release[:2]


def _installed() -> Dict[str, str]:
    found = {name: installed.version(library.distribution or name) for name, library in LIBRARIES.items()}
    found["python"] = "{}.{}".format(*sys.version_info)
    return {library: version for library, version in found.items() if version and version[0].isdigit()}
