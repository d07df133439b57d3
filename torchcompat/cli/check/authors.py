"""Guessing which release the author had, of each library whose results have since changed silently.

The evidence is, from the weakest to the strongest: the day of the last commit, a pin in the repository's files, and a
name in the code that older releases lack.
"""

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

#: Nothing older can be declared. Code for torch 0.x gets this release, whose behaviour is the nearest.
_FIRST_TORCH = "1.0"


class AuthorsRelease(NamedTuple):
    #: The name of its distribution.
    library: str
    release: str
    #: What says so, such as a file and line. None for a flag.
    source: Optional[str]

    @property
    def declared(self) -> str:
        """The release that can be declared for it."""
        return _FIRST_TORCH if self.library == "torch" and self.release.startswith("0.") else self.release

    @property
    def value(self) -> str:
        """As `written-for` takes it."""
        return self.declared if self.library == "torch" else "{}={}".format(self.library, self.release)


def release_of(library: str, releases: Sequence[AuthorsRelease]) -> Optional[str]:
    """The release that these give a library: its own if it is among them, else the one of their torch's time.

    `library` is the name under which it is imported.
    """
    declared = {release.library: release.declared for release in releases}
    if target.distribution(library) in declared:
        return declared[target.distribution(library)]
    if "torch" in declared:
        return target.of_its_time(declared["torch"]).versions.get(library)
    return None


def guess(
    scan: Scan, paths: Sequence[str], all_files: Sequence[str], day: Optional[str], requirements: Sequence[str] = ()
) -> List[AuthorsRelease]:
    """torch's comes first. A library is left out if the code does not use it, or if torch's release implies it."""
    pins = _find_pins(paths, _without_vendored_lists(all_files, day), requirements)
    torch = _guess_torch(pins, day, scan.matches)
    releases = [torch] if torch else []
    imported = {need.package for need in scan.needs if not need.level}
    # The libraries are in alphabetical order, so librosa's release is known by the time that resampy's turn comes.
    for library in libraries_with_silent_changes():
        is_used = library in imported or (library == "resampy" and _librosa_uses_resampy(imported, releases))
        if is_used and library != "torch":
            release = _guess_library(library, pins.get(target.distribution(library)), torch, day, scan.matches)
            if release is not None:
                releases.append(release)
    return releases


def _find_pins(paths: Sequence[str], files: Sequence[str], requirements: Sequence[str]) -> Dict[str, Pin]:
    """By the name of the distribution. A published package's own requirements beat what its files say."""
    names = {target.distribution(library) for library in libraries_with_silent_changes()}
    names |= TORCH_LIBRARIES.intersection(target.LIBRARIES)
    pins = era.pins(sorted(names), paths, files)
    for line in requirements:
        for pin in era.pins_on_line(sorted(names), line, "its requirement " + line):
            pins[pin.library] = pin
    return pins


def _librosa_uses_resampy(imported: Set[str], releases: Sequence[AuthorsRelease]) -> bool:
    """Before 0.10, librosa resampled with resampy, so resampy's changes reach code that never imports it."""
    if "librosa" not in imported:
        return False
    librosa = release_of("librosa", releases)
    return librosa is not None and Releases(before="0.10").include(librosa)


def _without_vendored_lists(all_files: Sequence[str], day: Optional[str]) -> List[str]:
    """A subfolder with its own code and requirements is someone else's project. Its pins count only without a day."""
    folders = {os.path.dirname(path) for path in all_files if lists.kind_of(path)}
    if day is None or not folders:
        return list(all_files)
    with_code = {os.path.dirname(path) for path in all_files if path.endswith(".py")}
    top = min(folders, key=len)
    vendored = tuple(os.path.join(folder, "") for folder in (folders & with_code) - {top})
    return [path for path in all_files if not path.startswith(vendored)]


def _guess_torch(pins: Dict[str, Pin], day: Optional[str], matches: Sequence[Match]) -> Optional[AuthorsRelease]:
    pin = pins.get("torch")
    release = _release_on_day("torch", day)
    for name in sorted(TORCH_LIBRARIES):  # A pin of torchaudio or the like implies the torch that it was built for.
        if name in pins and not pins[name].is_bound:
            release = AuthorsRelease("torch", target.torch_beside(name, pins[name].release), pins[name].source)
    release = _apply_pin(pin, release, "torch")
    return release and _raise_to_fit_the_code(release, "torch", matches)


def _guess_library(
    library: str, pin: Optional[Pin], torch: Optional[AuthorsRelease], day: Optional[str], matches: Sequence[Match]
) -> Optional[AuthorsRelease]:
    """None if nothing is known, or nothing beyond what the release of torch implies."""
    name = target.distribution(library)
    implied_by_torch = None
    if torch is not None:
        implied_by_torch = AuthorsRelease(name, target.of_its_time(torch.declared).versions[library], torch.source)
    # A library that is built against torch goes with the author's torch, whatever the day.
    of_the_day = None if name in TORCH_LIBRARIES else _release_on_day(library, day)

    release = _apply_pin(pin, of_the_day or implied_by_torch, library)
    if release is None:
        return None
    release = _raise_to_fit_the_code(release, library, matches)
    return None if release is implied_by_torch else release


def _release_on_day(library: str, day: Optional[str]) -> Optional[AuthorsRelease]:
    if day is None:
        return None
    release = target.of_its_time(era.torch_of_day(day)).versions[library]
    return AuthorsRelease(target.distribution(library), release, "the author's day, " + day)


def _apply_pin(pin: Optional[Pin], likely: Optional[AuthorsRelease], library: str) -> Optional[AuthorsRelease]:
    """An exact pin takes the place of the likely release. A bound moves it to the nearest release that it allows."""
    if pin is None:
        return likely
    if not pin.is_bound:
        return AuthorsRelease(pin.library, pin.release, pin.source)

    if pin.kind == era.AT_LEAST:
        allowed = Releases(since=pin.release, before=pin.below)
    else:
        allowed = Releases(before=pin.release)
    if likely is not None and allowed.include(likely.release):
        return likely

    is_too_new = False
    if likely is not None and allowed.before is not None:
        is_too_new = Releases(since=allowed.before).include(likely.release)
    candidates = [release for release in target.known_releases(library) if allowed.include(release)]
    if candidates and (is_too_new or allowed.since is None):
        return AuthorsRelease(pin.library, candidates[-1], pin.source)
    if allowed.since is not None:
        return AuthorsRelease(pin.library, allowed.since, pin.source)
    return None


def _raise_to_fit_the_code(release: AuthorsRelease, library: str, matches: Sequence[Match]) -> AuthorsRelease:
    """Code that uses a name cannot have been written for a release that lacks it."""
    for rule, finding in matches:
        first = rule.first_release_with_it
        if first is None or rule.library != library or finding.when:
            continue
        if Releases(before=first).include(release.release):
            release = AuthorsRelease(release.library, first, "{} in {}".format(finding.subject, place_of(finding)))
    return release


def authors_day(path: str) -> Optional[str]:
    """The day of the last commit to the code. None without git."""
    from torchcompat.cli.install import day  # Late, since `install` imports `check`.

    folder = path if os.path.isdir(path) else layout.repository_of(path)
    dated = day.of_repository(Path(folder), [Path(each) for each in lists.in_folder(folder)])
    return dated[0] if dated else None
