"""The settings that `install` has kept in the environment for a published package. They hold for its code alone."""

import os
from functools import partial

from . import options, settings, settings_file
from .waiter import before_import

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Dict, List, Set, Tuple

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
    if not settings.releases:
        _declare_for_this_package_alone(registry, recorded, others - own)
    elif _without_sources(recorded) == _without_sources(settings.releases):
        settings.undeclared -= own
    elif not own <= others and _only_files_have_declared():  # A variable, flag or call holds for the package too.
        settings.undeclared |= own
        if recorded:
            _warn_of_the_clash(package, file)


def _declare_for_this_package_alone(
    registry: "Registry", releases: "Dict[str, Tuple[str, str]]", other_code: "Set[str]"
) -> None:
    settings.undeclared = other_code
    options.set_releases(registry, releases)


def _sources_of_the_declaration() -> "List[str]":
    return sorted({source for _, source in settings.releases.values()})


def _only_files_have_declared() -> bool:
    return all(source.endswith(".ini") for source in _sources_of_the_declaration())


def _warn_of_the_clash(package: str, file: str) -> None:
    from .record import warn

    text = "torchcompat: {} gets none of the releases in {}, since a process has one declaration, and {} has made it."
    warn(text.format(package, file, " and ".join(_sources_of_the_declaration())))


def _without_sources(releases: "Dict[str, Tuple[str, str]]") -> "Dict[str, str]":
    return {library: release for library, (release, _) in releases.items()}
