"""What the code is to run on: a torch, and the Python and libraries around it."""

import sys
from functools import lru_cache
from typing import Dict, List, NamedTuple, Optional

from torchcompat.cli import installed
from torchcompat.engine.record import Library
from torchcompat.engine.settings import RELEASES
from torchcompat.engine.versions import Releases, parse
from torchcompat.patches import registry

NEWEST = RELEASES[-1]
#: Those that `check` knows of and that no patch concerns.
_UNPATCHED = {
    "numba": Library("1.0:0.41 1.5:0.49 1.6:0.50"),
    "pillow": Library("1.0:5.3 2.1:10.0"),
}
#: By the import, in lower case.
LIBRARIES = {name.lower(): library for name, library in {**registry.libraries, **_UNPATCHED}.items()}


class Target(NamedTuple):
    #: Of "torch", "python" and each library that has a timeline.
    versions: Dict[str, str]
    #: Whether they are this environment's, where it has them.
    installed: bool
    #: False for a machine without a GPU.
    gpu: bool
    #: Whether it is this very environment, and no release that was asked for. Only then is a missing package a fault.
    is_here: bool = False

    def is_among(self, releases: Releases, library: str) -> bool:
        version = self.versions.get(library.lower())
        return releases == Releases() if version is None else releases.include(version)


def distribution(library: str) -> str:
    """The name that pip and `written-for` have for a library's import."""
    return LIBRARIES[library].names(library)[0]


def known_releases(library: str) -> List[str]:
    """Those of its timeline, the oldest first."""
    return list(dict.fromkeys(of_its_time(torch).versions[library] for torch in RELEASES))


def torch_beside(library: str, release: str) -> str:
    """The first torch in whose time the library had reached this minor release."""
    series = Releases(since=".".join(release.split(".")[:2]))
    return next((torch for torch in RELEASES if series.include(of_its_time(torch).versions[library])), NEWEST)


@lru_cache(maxsize=None)
def of_its_time(torch: str, gpu: bool = True) -> Target:
    versions = {"torch": torch}
    for name, library in LIBRARIES.items():
        release = library.release_beside(torch)
        if release is not None:
            versions[name] = release
    return Target(versions, False, gpu)


def choose(torch: Optional[str], gpu: bool) -> Target:
    """For this release, or else the installed one, or else the newest that we know."""
    present = _installed()
    if "torch" not in present or (torch and parse(present["torch"]).release[:2] != parse(torch).release[:2]):
        return of_its_time(torch or NEWEST, gpu)
    assumed = of_its_time(present["torch"]).versions
    versions = {library: present.get(library, version) for library, version in assumed.items()}
    return Target(versions, True, gpu, is_here=torch is None)


def _installed() -> Dict[str, str]:
    found = {name: installed.version(library.distribution or name) for name, library in LIBRARIES.items()}
    found["python"] = "{}.{}".format(*sys.version_info)
    return {library: version for library, version in found.items() if version and version[0].isdigit()}
