"""What conda writes. A name of conda's may be someone else's on a Python index, so only those of our table count."""

import re
from typing import List, NamedTuple, Optional

from packaging.version import InvalidVersion, Version

from torchcompat.source.distributions import is_known

_ON_THE_INDEX = {
    "matplotlib-base": "matplotlib",
    "opencv": "opencv-python",
    "py-opencv": "opencv-python",
    "pysoundfile": "soundfile",
    "python-lmdb": "lmdb",
    "python-sounddevice": "sounddevice",
    "pytorch": "torch",
}
#: Under conda these are programs or C libraries.
_NOT_PYTHON = {"brotli", "lmdb", "opencc", "sox", "wget"}
_SPEC = re.compile(r"(?:.*::)?\s*([\w.-]+)\s*([<>=!~]*)\s*([^\s=|]*(?:,[<>!]=[^\s=|,]*)*)(?:[\s=]+([\w.*+]+))?")
_EXPORTED = re.compile(r"[\w.-]+=[^\s=<>]+=[\w.+]+")
_PACKAGE_URL = re.compile(r"\w+://\S+/([\w.-]+)-([^-/]+)-([^-/]+)\.(?:tar\.bz2|conda)(?:#\S*)?")
#: conda builds in NAME_TIME/work, under a root that differs by builder.
_BUILD_FOLDER = re.compile(
    r"(_\d{9,}|/(conda-bld|croot|feedstock_root|build_artifacts|tmp/build|[A-Z](:|%3A)/(ci|bld))/.+)/work(/|$)"
)


class Spec(NamedTuple):
    name: str
    #: For pip. None if the package is left to conda.
    line: Optional[str]


def spec(text: str) -> Spec:
    """Of `numpy=1.19`, `conda-forge::scipy>=1.1` or `tqdm=4.5=py_0`."""
    match = _SPEC.match(re.sub(r",\s*([<>!])=", r",\1=", text))
    if match is None:
        raise ValueError("{!r} is not a package of conda's".format(text))
    name, operator, version, build = match.groups()
    if build != "pypi_0":  # pip installed that one, so the name is the index's.
        if name in _NOT_PYTHON or not is_known(_ON_THE_INDEX.get(name, name)):
            return Spec(name, None)
        name = _ON_THE_INDEX.get(name, name)
    if operator not in ("", "="):
        return Spec(name, name + operator + version)
    try:
        Version(version.rstrip(".*"))
    except InvalidVersion:
        return Spec(name, name)
    is_exact = build and "*" not in version
    return Spec(name, "{}=={}{}".format(name, version.rstrip(".*"), "" if is_exact else ".*"))


def listing(text: str, lines: List[str]) -> Optional[List[str]]:
    """The lines with each package as NAME=VERSION=BUILD, if `conda list` printed them, plain, exported or explicit."""
    if "@EXPLICIT" in lines:
        return ["=".join(match.groups()) for match in map(_PACKAGE_URL.fullmatch, lines) if match]
    if re.search(r"(?m)^# (packages in environment at|Name +Version +Build)", text):
        return ["=".join(line.split()[:3]) for line in lines]
    if "$ conda create --name" in text or any(map(_EXPORTED.fullmatch, lines)):
        return lines
    return None


def is_spec(line: str) -> bool:
    """Whether a line of a listing is conda's. People add lines of pip's to those."""
    return bool(re.fullmatch(r"([\w/-]+::)?[\w.-]+=[^\s=<>]+(=[\w.+]+)?", line))


def is_build_folder(url: str) -> bool:
    """`pip freeze` under conda gives, for each of conda's packages, the folder in which it was built."""
    return url.startswith("file:") and bool(_BUILD_FOLDER.search(url))
