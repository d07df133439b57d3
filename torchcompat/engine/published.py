"""The settings that `install` has kept in the environment for a published package. They hold for its code alone."""

import os
from functools import partial

from . import options, settings, settings_file
from .waiter import before_import

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Dict, List, Tuple

    from .registry import Registry


def obey_each_on_import(registry: "Registry", files: "List[str]") -> None:
    for file in files:
        package = os.path.basename(file)[: -len(".ini")]
        before_import(package, partial(_obey, registry, package, file))


def _obey(registry: "Registry", package: str, file: str) -> None:
    values = settings_file.read(file)
    others = {"", *settings.own}  # The code that was the user's own before this package. "" is what is not installed.
    own = {package, *settings.checked_packages(values.get("own", ()), file)}
    options.set_own(settings.own | own)
    recorded = options.releases_after(registry, [settings.NOTHING, *values.get("written-for", ())], file)
    sources = {source for _, source in settings.releases.values()}
    if not settings.releases:
        settings.undeclared = others - own
        options.set_releases(registry, recorded)
    elif _without_sources(recorded) == _without_sources(settings.releases):
        settings.undeclared -= own
    elif all(source.endswith(".ini") for source in sources) and not own <= others:  # A variable, flag or call beats it.
        from .record import warn

        settings.undeclared |= own
        text = "{} gets none of the releases in {}, since a process has one declaration, and {} has made it."
        if recorded:
            warn("torchcompat: " + text.format(package, file, " and ".join(sorted(sources))))


def _without_sources(releases: "Dict[str, Tuple[str, str]]") -> "Dict[str, str]":
    return {library: release for library, (release, _) in releases.items()}
