"""What the user has declared, by file, variable, flag or call. Patches read it here."""

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Dict, Iterable, List, Optional, Set, Tuple

ENABLE_VARIABLE = "TORCHCOMPAT_ENABLE"
DISABLE_VARIABLE = "TORCHCOMPAT_DISABLE"
TRUST_VARIABLE = "TORCHCOMPAT_TRUST"
WRITTEN_FOR_VARIABLE = "TORCHCOMPAT_WRITTEN_FOR"
DEVICE_VARIABLE = "TORCHCOMPAT_DEVICE"
OWN_VARIABLE = "TORCHCOMPAT_OWN"
#: The variable for each key of torchcompat.ini that has one. A flag of `run` has the name of its key.
VARIABLES = {
    "written-for": WRITTEN_FOR_VARIABLE,
    "trust": TRUST_VARIABLE,
    "own": OWN_VARIABLE,
    "device": DEVICE_VARIABLE,
    "enable": ENABLE_VARIABLE,
    "disable": DISABLE_VARIABLE,
}
#: As a release or a device, it takes back what a weaker source has said.
NOTHING = "none"
#: Where hard-coded CUDA can be sent. "auto" is the CPU where there is no GPU.
DEVICES = ("cpu", "auto", NOTHING)
#: The torch releases that we know of.
RELEASES = ["{}.{}".format(major, minor) for major, last in ((1, 13), (2, 16)) for minor in range(last + 1)]

#: Modules, and single globals, that checkpoints may name.
trusted: "Set[str]" = set()
#: Installed packages that count as the user's own code.
own: "Set[str]" = set()
#: For each library, by its name for pip: the release whose meaning the user's code gets, and who declared it.
releases: "Dict[str, Tuple[str, str]]" = {}
#: The own packages that these releases are not meant for. "" stands for the code that is not installed.
undeclared: "Set[str]" = set()
#: The device that takes CUDA's place.
device: "Optional[str]" = None
#: The torchcompat.ini of the code that runs. One that was found from the current folder is not kept here.
file: "Optional[str]" = None


def split_names(text: str) -> "List[str]":
    return [name.strip() for name in text.split(",") if name.strip()]


def one_spelling(name: str) -> str:
    return name.strip().lower().replace("_", "-")


def checked_names(
    names: "Iterable[str]", source: str, what: str = "a module or a class, such as glow or pkg.Class"
) -> "List[str]":
    names = list(names)
    for name in names:
        if not (isinstance(name, str) and all(part.isidentifier() for part in name.split("."))):
            raise ValueError("{}: {!r} is not {}".format(source, name, what))
    return names


def checked_packages(names: "Iterable[str]", source: str) -> "List[str]":
    return checked_names(names, source, "the name under which a package is imported, such as TTS")


def checked_release(release: str, source: str) -> str:
    import re

    # Never a float: 1.10 would read as 1.1.
    match = re.fullmatch(r"v?([1-9]\d*\.\d+)([.+a-z][\w.+]*)?", release.strip()) if isinstance(release, str) else None
    if match is None:
        raise ValueError("{}: {!r} is not a torch release from 1.0 on, such as '1.2'".format(source, release))
    release = match.group(1)
    if release in RELEASES or re.fullmatch(r"2\.[1-9]\d+", release) or _is_installed(release):
        return release
    import difflib

    earlier = [each for each in RELEASES if [*map(int, each.split("."))] <= [*map(int, release.split("."))]]
    nearest = " or ".join(dict.fromkeys(difflib.get_close_matches(release, RELEASES, 1, 0.8) + earlier[-1:]))
    raise ValueError("{}: there was no torch {}. Did you mean {}?".format(source, release, nearest))


def _is_installed(release: str) -> bool:
    """As 1.14 is in NVIDIA's containers, though it came out as 2.0."""
    import glob
    import os
    import sys

    records = (os.path.join(glob.escape(folder), "torch-{}[.a+-]*info".format(release)) for folder in sys.path)
    imported = str(getattr(sys.modules.get("torch"), "__version__", ""))
    return imported.startswith(release + ".") or any(map(glob.glob, records))


def checked_device(name: str, source: str) -> str:
    device = one_spelling(str(name))
    if device not in DEVICES:
        text = "{}: CUDA cannot be sent to {!r}, only to cpu. Say auto for the CPU where there is no GPU, or none."
        raise ValueError(text.format(source, name))
    return device
