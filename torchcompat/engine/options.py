"""Obeying a file, the variables or a call. Each is obeyed after the weaker ones, and changes only what it names."""

import os
import sys

from . import settings, settings_file
from .settings import NOTHING, VARIABLES, one_spelling

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Callable, Dict, List, Mapping, Optional, Sequence, Tuple

    from .registry import Registry

    Values = Mapping[str, Sequence[str]]

#: What `run`'s flag has added to the end of TORCHCOMPAT_WRITTEN_FOR, so that a message can name the flag.
FROM_THE_FLAG = "_TORCHCOMPAT_FLAG"
#: A release of these may be declared, though none is known to have changed a result.
_UNCHANGED = ("soundfile",)


def obey_file(registry: "Registry", path: str, found_from_code: bool) -> None:
    """A file that was found from the current folder may be a downloaded model's, so it cannot make code run."""
    values = settings_file.read(path)
    if not found_from_code:
        values = {key: given for key, given in values.items() if key not in ("trust", "path")}
    for key in {"enable", "disable"} & set(values):
        spellings = {one_spelling(name): name for name in registry.names()}
        values[key] = [spellings.get(one_spelling(name), name) for name in values[key]]
    folders = [_folder_to_import_from(path, given) for given in values.get("path", [])]
    obey(registry, values, lambda key: path)
    _add_to_the_import_path(folders)
    settings.file = path if found_from_code else None


def obey_variables(registry: "Registry", environment: "Mapping[str, str]") -> None:
    values = {key: settings.split_names(environment.get(variable, "")) for key, variable in VARIABLES.items()}
    obey(registry, values, VARIABLES.__getitem__)
    flagged = settings.split_names(environment.get(FROM_THE_FLAG, ""))
    if flagged and values["written-for"][-len(flagged) :] == flagged:
        settings.releases = releases_after(registry, flagged, "--written-for")


def obey(registry: "Registry", values: "Values", source_of: "Callable[[str], str]") -> None:
    """Everything is checked before anything changes. Raises ValueError, which begins with the source of the value."""
    trusted = settings.checked_names(values.get("trust", ()), source_of("trust"))
    own = settings.checked_packages(values.get("own", ()), source_of("own"))
    releases = releases_after(registry, values.get("written-for", ()), source_of("written-for"))
    devices = [settings.checked_device(name, source_of("device")) for name in values.get("device", ())]
    if len(devices) > 1:
        raise ValueError("{}: name one device, not {}".format(source_of("device"), ", ".join(devices)))
    on, off = list(values.get("enable", ())), list(values.get("disable", ()))
    if on or off:
        registry.select(on, source_of("enable"))
        registry.select(off, source_of("disable"))

    settings.trusted.update(trusted)
    set_own({*settings.own, *own})
    if values.get("written-for"):
        settings.undeclared = set()
        set_releases(registry, releases)
    if devices:
        set_device(registry, None if devices[0] == NOTHING else devices[0])
    if on or off:
        registry.configure(on, off)


def set_own(packages: "Any") -> None:
    if packages != settings.own:
        settings.own = set(packages)
        if "torchcompat.engine.callers" in sys.modules:
            sys.modules["torchcompat.engine.callers"].is_users.cache_clear()


def set_releases(registry: "Registry", releases: "Dict[str, Tuple[str, str]]") -> None:
    settings.releases = releases
    registry.follow(settings.WRITTEN_FOR_VARIABLE, bool(releases))


def set_device(registry: "Registry", device: "Optional[str]") -> None:
    settings.device = device
    registry.follow(settings.DEVICE_VARIABLE, device is not None)


def releases_after(registry: "Registry", entries: "Sequence[str]", source: str) -> "Dict[str, Tuple[str, str]]":
    """What is declared once these entries, such as "1.8" and "librosa=0.8.1", are."""
    releases = dict(settings.releases)
    for entry in entries:
        if isinstance(entry, str) and one_spelling(entry) == NOTHING:
            releases.clear()
        else:
            library, release = library_and_release(registry, entry, source)
            releases[library] = release, source
    return releases


def library_and_release(registry: "Registry", entry: str, source: str) -> "Tuple[str, str]":
    """The library comes under its name for pip."""
    import re

    name, _, release = entry.replace("==", "=").rpartition("=") if isinstance(entry, str) else ("", "", entry)
    if one_spelling(name) in ("", "torch", "pytorch"):
        return "torch", settings.checked_release(release.lower() if isinstance(release, str) else release, source)
    library = one_spelling(name) if one_spelling(name) in _UNCHANGED else registry.distribution_named(name)
    if library is None:
        from difflib import get_close_matches

        known = sorted(record.names(folder)[0] for folder, record in registry.libraries.items() if record.timeline)
        text = "{}: we know no library named {!r}. Did you mean {!r}? The libraries are: torch, {}"
        nearest = get_close_matches(one_spelling(name), ["torch", *known], 1, 0)[0]
        raise ValueError(text.format(source, name.strip(), nearest, ", ".join(known)))
    match = re.fullmatch(r"v?(\d+(?:\.\d+)*)([.+a-z][\w.+]*)?", release.strip().lower())
    if match is None:
        text = "{}: {!r} is not a release of {}. Write one like librosa=0.8.1, with commas between libraries"
        raise ValueError(text.format(source, release.strip(), library))
    return library, match.group(1)


def _folder_to_import_from(file: str, given: str) -> str:
    folder = settings_file.folder_named(file, given)
    if not os.path.isdir(folder):
        raise ValueError("{}: path: {} is not a folder".format(file, folder))
    return folder


def _add_to_the_import_path(folders: "List[str]") -> None:
    """After the script's folder and PYTHONPATH, and before Python's library, which begins with its zip file."""
    zip_file = "python{}{}.zip".format(*sys.version_info)
    position = next((index for index, entry in enumerate(sys.path) if str(entry).endswith(zip_file)), 0)
    sys.path[position:position] = [folder for folder in folders if folder not in sys.path]
