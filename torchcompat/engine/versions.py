"""Which releases a patch concerns, and whether a given build is one of them."""

import re
import sys
from functools import lru_cache
from typing import TYPE_CHECKING, NamedTuple, Optional, Tuple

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


@lru_cache(maxsize=None)
def _place(text: str) -> Tuple[Tuple[int, ...], bool]:
    """A build's three numbers, and whether it is the release itself rather than one on the way there."""
    # A plain release does without packaging, whose import takes 8 ms where torch has not paid for it.
    plain = re.fullmatch(r"(\d+(?:\.\d+)*)(\.post\d+)?(\+.*)?", text)
    numbers = tuple(map(int, plain.group(1).split("."))) if plain else parse(text).release
    return (numbers + (0, 0))[:3], bool(plain) or not parse(text).is_prerelease


class Releases(NamedTuple):
    """The releases from `since` up to, and without, `before`.

    A nightly or an NGC build may fall on either side of the change that its
    number announces, so it counts as inside at both ends.
    """

    since: Optional[str] = None
    before: Optional[str] = None

    def include(self, version: str) -> bool:
        release, is_final = _place(version)
        if self.since is not None and release < _place(self.since)[0]:
            return False
        return self.before is None or (release, is_final) < _place(self.before)

    def __str__(self) -> str:
        if self.since and self.before:
            return "from {}, before {}".format(self.since, self.before)
        if self.since:
            return "from " + self.since
        return "before " + self.before if self.before else "all"


def running(releases: Releases, library: str = "torch") -> bool:
    """Whether the imported library is one of these."""
    version = "{}.{}".format(*sys.version_info) if library == "python" else sys.modules[library].__version__
    return releases.include(str(version))
