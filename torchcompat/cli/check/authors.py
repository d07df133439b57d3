"""The author's release of each library whose results have changed silently."""

import os
from pathlib import Path
from typing import Dict, List, NamedTuple, Optional, Sequence, Set

from torchcompat.engine.versions import Releases
from torchcompat.source import era, layout, lists
from torchcompat.source.distributions import TORCH_LIBRARIES
from torchcompat.source.era import Pin

from . import target
from .rules import libraries_with_silent_changes
from .scan import Match, Scan, place_of

#: Nothing older can be declared, and its meanings are the nearest.
_FIRST_TORCH = "1.0"


class AuthorsRelease(NamedTuple):
    #: The name of its distribution.
    library: str
    release: str
    #: What says so, such as a file and line. None for a flag.
    source: Optional[str]

    @property
    def declared(self) -> str:
        return _FIRST_TORCH if self.library == "torch" and self.release.startswith("0.") else self.release

    @property
    def value(self) -> str:
        """As `written-for` takes it."""
        return self.declared if self.library == "torch" else "{}={}".format(self.library, self.release)


def release_of(library: str, releases: Sequence[AuthorsRelease]) -> Optional[str]:
    """What these declare for a library, by its import: its own release, else the one of their torch's time."""
    declared = {each.library: each.declared for each in releases}
    if target.distribution(library) in declared:
        return declared[target.distribution(library)]
    return target.of_its_time(declared["torch"]).versions.get(library) if "torch" in declared else None


def guess(
    scan: Scan, paths: Sequence[str], found: Sequence[str], day: Optional[str], requirements: Sequence[str] = ()
) -> List[AuthorsRelease]:
    """torch's comes first. A library that the code does not import has none, nor one that torch's stands for."""
    libraries = libraries_with_silent_changes()
    names = sorted({*map(target.distribution, libraries), *TORCH_LIBRARIES.intersection(target.LIBRARIES)})
    pins = era.pins(names, paths, _without_vendored_lists(found, day))
    for line in requirements:
        pins.update((pin.library, pin) for pin in era.pins_on_line(names, line, "its requirement " + line))
    torch = _of_torch(pins, day, scan.matches)
    releases = [torch] if torch else []
    imported = {need.module.partition(".")[0] for need in scan.needs if not need.level}
    for library in libraries:  # librosa's comes before resampy's.
        if library != "torch" and (library in imported or _resamples_with(library, imported, releases)):
            release = _of_library(library, pins.get(target.distribution(library)), torch, day, scan.matches)
            releases += [release] if release else []
    return releases


def _resamples_with(library: str, imported: Set[str], releases: Sequence[AuthorsRelease]) -> bool:
    """Until 0.10 librosa's resampler was resampy, whose filters have changed in turn."""
    librosa = release_of("librosa", releases) if library == "resampy" and "librosa" in imported else None
    return librosa is not None and Releases(before="0.10").include(librosa)


def _without_vendored_lists(found: Sequence[str], day: Optional[str]) -> List[str]:
    """A subfolder with code and a list of its own is someone else's project. The author's day says more."""
    folders = {os.path.dirname(path) for path in found if lists.kind_of(path)}
    if day is None or not folders:
        return list(found)
    with_code = {os.path.dirname(path) for path in found if path.endswith(".py")}
    top = min(folders, key=len)
    vendored = tuple(os.path.join(folder, "") for folder in (folders & with_code) - {top})
    return [path for path in found if not path.startswith(vendored)]


def _of_torch(pins: Dict[str, Pin], day: Optional[str], matches: Sequence[Match]) -> Optional[AuthorsRelease]:
    pin = pins.get("torch")
    release = _of_day("torch", day)
    for name in sorted(TORCH_LIBRARIES):  # Each of their releases runs on one torch alone.
        if name in pins and not pins[name].is_bound:
            release = AuthorsRelease("torch", target.torch_beside(name, pins[name].release), pins[name].source)
    release = _within(pin, release, "torch")
    return release and _not_before_its_names(release, "torch", matches)


def _of_library(
    library: str, pin: Optional[Pin], torch: Optional[AuthorsRelease], day: Optional[str], matches: Sequence[Match]
) -> Optional[AuthorsRelease]:
    name = target.distribution(library)
    implied = None
    if torch is not None:
        implied = AuthorsRelease(name, target.of_its_time(torch.declared).versions[library], torch.source)
    dated = None if name in TORCH_LIBRARIES else _of_day(library, day)
    release = _within(pin, dated or implied, library)
    release = release and _not_before_its_names(release, library, matches)
    return None if release is implied else release


def _of_day(library: str, day: Optional[str]) -> Optional[AuthorsRelease]:
    if day is None:
        return None
    release = target.of_its_time(era.torch_of_day(day)).versions[library]
    return AuthorsRelease(target.distribution(library), release, "the author's day, " + day)


def _within(pin: Optional[Pin], likely: Optional[AuthorsRelease], library: str) -> Optional[AuthorsRelease]:
    """A pin takes the place of the likely release. A bound only limits it."""
    if pin is None:
        return likely
    if not pin.is_bound:
        return AuthorsRelease(pin.library, pin.release, pin.source)
    lowest, below = (pin.release, pin.below) if pin.kind == era.AT_LEAST else (None, pin.release)
    if likely is not None and Releases(lowest, below).include(likely.release):
        return likely
    is_too_new = likely is not None and below is not None and Releases(below).include(likely.release)
    admitted = [each for each in target.known_releases(library) if Releases(lowest, below).include(each)]
    if admitted and (is_too_new or lowest is None):
        return AuthorsRelease(pin.library, admitted[-1], pin.source)
    return None if lowest is None else AuthorsRelease(pin.library, lowest, pin.source)


def _not_before_its_names(release: AuthorsRelease, library: str, matches: Sequence[Match]) -> AuthorsRelease:
    for rule, finding in matches:
        first = rule.first_release_with_it
        if first and rule.library == library and not finding.when and Releases(before=first).include(release.release):
            release = AuthorsRelease(release.library, first, "{} in {}".format(finding.subject, place_of(finding)))
    return release


def authors_day(path: str) -> Optional[str]:
    """That of the last commit to the code. None without git."""
    from torchcompat.cli.install import day  # Late, since `install` imports `check`.

    folder = path if os.path.isdir(path) else layout.repository_of(path)
    dated = day.of_repository(Path(folder), [Path(each) for each in lists.in_folder(folder)])
    return dated[0] if dated else None
