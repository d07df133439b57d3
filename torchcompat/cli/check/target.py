"""What the code is to run on: a torch, and the Python and libraries around it."""

import sys
from functools import lru_cache
from typing import Dict, NamedTuple, Optional

from torchcompat.cli import installed
from torchcompat.engine.versions import Releases, parse

RELEASES = ["{}.{}".format(major, minor) for major, last in ((1, 13), (2, 16)) for minor in range(last + 1)]
NEWEST = RELEASES[-1]
#: For each library: from which torch on, which release of it was current. A new install of that day would get it.
_TIMELINES = {
    "python": "1.0:3.6 1.2:3.7 1.7:3.8 1.11:3.9 2.0:3.10 2.2:3.11 2.5:3.12 2.9:3.13",
    "numpy": "1.0:1.16 1.2:1.17 1.4:1.18 1.6:1.19 1.8:1.20 1.10:1.21 1.11:1.22 1.12:1.23 2.0:1.24 2.1:1.26 2.4:2.0 "
    "2.5:2.1 2.6:2.2 2.8:2.3 2.10:2.4 2.14:2.5",
    "scipy": "1.0:1.2 1.2:1.3 1.4:1.4 1.6:1.5 1.8:1.6 1.10:1.7 1.11:1.8 1.13:1.9 2.0:1.10 2.1:1.11 2.2:1.12 2.3:1.13 "
    "2.4:1.14 2.6:1.15 2.8:1.16 2.10:1.17 2.14:1.18",
    "librosa": "1.0:0.6.3 1.2:0.7.2 1.7:0.8.1 1.11:0.9.2 2.0:0.10.2 2.7:0.11 2.16:1.1",
    "matplotlib": "1.0:3.0 1.2:3.1 1.5:3.2 1.6:3.3 1.9:3.4 1.11:3.5 1.13:3.6 2.0:3.7 2.1:3.8 2.4:3.9 "
    "2.6:3.10 2.13:3.11",
    "torchaudio": "1.0:0.2 1.2:0.3 1.4:0.4 1.5:0.5 1.6:0.6 1.7:0.7 1.8:0.8 1.9:0.9 1.10:0.10 1.11:0.11 1.12:0.12 "
    "1.13:0.13 2.0:2.0 2.1:2.1 2.2:2.2 2.3:2.3 2.4:2.4 2.5:2.5 2.6:2.6 2.7:2.7 2.8:2.8 2.9:2.9 2.10:2.10 2.11:2.11",
    "setuptools": "1.0:40 1.6:49 1.13:65 2.5:75 2.11:82",
    "tensorflow": "1.0:1.12 1.2:1.14 1.3:2.0 2.3:2.16",
    "tensorboardx": "1.0:1.5 1.1:1.7 1.4:2.0",
    "numba": "1.0:0.41 1.5:0.49 1.6:0.50",
    "yaml": "1.0:3.13 1.1:5.1 1.10:6.0",
    "pillow": "1.0:5.3 2.1:10.0",
}
_DISTRIBUTIONS = {"yaml": "PyYAML"}


class Target(NamedTuple):
    #: Of "torch", "python" and each library above.
    versions: Dict[str, str]
    #: Whether they are this environment's, where it has them.
    installed: bool
    #: False for a machine without a GPU.
    gpu: bool

    def is_among(self, releases: Releases, library: str) -> bool:
        version = self.versions.get(library.lower())
        return releases == Releases() if version is None else releases.include(version)


@lru_cache(maxsize=None)
def of_its_time(torch: str, gpu: bool = True) -> Target:
    versions = {"torch": torch}
    for library, timeline in _TIMELINES.items():
        steps = [step.split(":") for step in timeline.split()]
        reached = [version for since, version in steps if Releases(since).include(torch)]
        versions[library] = reached[-1] if reached else steps[0][1]
    return Target(versions, False, gpu)


def choose(torch: Optional[str], gpu: bool) -> Target:
    """For this release, or else the installed one, or else the newest that we know."""
    present = _installed()
    if "torch" not in present or (torch and parse(present["torch"]).release[:2] != parse(torch).release[:2]):
        return of_its_time(torch or NEWEST, gpu)
    assumed = of_its_time(present["torch"]).versions
    return Target({library: present.get(library, version) for library, version in assumed.items()}, True, gpu)


def _installed() -> Dict[str, str]:
    found = {library: installed.version(_DISTRIBUTIONS.get(library, library)) for library in ("torch", *_TIMELINES)}
    found["python"] = "{}.{}".format(*sys.version_info)
    return {library: version for library, version in found.items() if version and version[0].isdigit()}
