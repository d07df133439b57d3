"""Which releases a patch concerns, and whether a given build is one of them."""

import re
import sys
from functools import lru_cache
from typing import TYPE_CHECKING, NamedTuple, Optional

if TYPE_CHECKING:
    from packaging.version import Version


@lru_cache(maxsize=None)
def parse(text: str) -> "Version":
    """The version that a build reports, without its local part."""
    from packaging.version import InvalidVersion, Version

    try:
        return Version(Version(text).public)
    except InvalidVersion:
        # Vendor builds are not always PEP 440: Jetson wheels say "2.0.0.nv23.05".
        start = re.match(r"\d+\.\d+(\.\d+)?((a|b|rc)\d+)?", text)
        if start is None:
            raise ValueError("cannot tell which release the version {!r} is".format(text)) from None
        return Version(start.group())


class Releases(NamedTuple):
    """The releases from `since` up to, and without, `before`.

    A nightly or an NGC build may fall on either side of the change that its
    number announces, so it counts as inside at both ends.
    """

    since: Optional[str] = None
    before: Optional[str] = None

    def include(self, version: str) -> bool:
        build = parse(version)
        if self.since is not None and parse(build.base_version) < parse(self.since):
            return False
        return self.before is None or build < parse(self.before)

    def __str__(self) -> str:
        if self.since and self.before:
            return "from {}, before {}".format(self.since, self.before)
        if self.since:
            return "from " + self.since
        return "before " + self.before if self.before else "all"


def running(releases: Releases, library: str = "torch") -> bool:
    """Whether the imported library is one of these."""
    return releases.include(str(sys.modules[library].__version__))
