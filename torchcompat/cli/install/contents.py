"""What a release requires and holds, read without running any of it."""

import re
import shutil
import tarfile
import zipfile
from contextlib import suppress
from importlib import metadata
from pathlib import Path
from typing import Dict, Iterable, List, NamedTuple, Optional, Tuple

from packaging.requirements import InvalidRequirement, Requirement

from .declared import requirement
from .errors import InstallError
from .index import File, Index, Release
from .uv import Uv

#: How a package gets into the environment.
PRESENT, WHEEL, OTHER_WHEEL, BUILD, URL = "present", "wheel", "other wheel", "build", "url"
_COMPILED = re.compile(r"\.(so|pyd|dylib|dll|exe)(\.\d+)*$")
_TO_COMPILE = re.compile(r"\.(c|cc|cpp|cu|pyx|rs|f|f90)$")
_RECORD = re.compile(r"(?:[^/]+\.dist-info/METADATA|[^/]+/(?:(?:[^/]+/)?[^/]+\.egg-info/requires\.txt|PKG-INFO))")


class Contents(NamedTuple):
    #: None if only a build can tell.
    requires: Optional[List[Requirement]]
    is_compiled: bool


def of_installed(distribution: metadata.Distribution) -> Contents:
    # pydantic 1 and others come both ways, so the tag is what tells.
    tags = re.findall(r"(?m)^Tag: (.*)", distribution.read_text("WHEEL") or "")
    record = (distribution.read_text("RECORD") or "") if any("-none-" not in tag for tag in tags) else ""
    return Contents(_parsed(distribution.requires), any(_COMPILED.search(row.split(",")[0]) for row in record.split()))


def _parsed(lines: Optional[Iterable[str]]) -> List[Requirement]:
    parsed = []
    for line in lines or ():
        with suppress(InvalidRequirement):  # The import test finds what is then missing.
            parsed.append(requirement(line))
    return parsed


class Reader:
    def __init__(self, uv: Uv, index: Index):
        self._uv, self._index = uv, index
        self._read: Dict[Tuple[str, str], Contents] = {}

    def wheels(self, releases: Iterable[Release]) -> None:
        """uv unpacks them into its cache, from which it later installs them, and links them to a scratch folder."""
        unread = {each.name: each for each in releases if (str(each), WHEEL) not in self._read}
        if unread:
            folder = self._unpacked(map(str, unread.values()))
            for name, release in unread.items():
                for distribution in metadata.distributions(name=name, path=[str(folder)]):
                    self._read[str(release), WHEEL] = of_installed(distribution)
                self._read.setdefault((str(release), WHEEL), Contents(None, False))
            shutil.rmtree(folder)

    def contents(self, release: Release, how: str) -> Contents:
        key = str(release), how
        if how == WHEEL:
            self.wheels([release])
        elif key not in self._read:
            self._read[key] = self._archive(release, how)
        return self._read[key]

    def code(self, release: Release, how: str) -> Path:
        """A folder with its Python files."""
        if how == WHEEL:
            return self._unpacked([str(release)])
        folder = self._uv.scratch / "code"
        for name, content in self._members(release, how, r".*\.py")[1].items():
            if ".." not in Path(name).parts and not Path(name).anchor:
                (folder / name).parent.mkdir(parents=True, exist_ok=True)
                (folder / name).write_bytes(content)
        return folder if how == OTHER_WHEEL else next(folder.iterdir())

    def retagged(self, release: Release) -> str:
        """The wheel for another Python, under a name that uv takes."""
        path = self._uv.scratch / "{}-{}-py3-none-any.whl".format(release.name.replace("-", "_"), release.version)
        shutil.copyfile(self._index.download(_file(release, OTHER_WHEEL)), path)
        return "{} @ {}".format(release.name, path.as_uri())

    def _unpacked(self, lines: Iterable[str]) -> Path:
        folder = Path(self._uv.file([]) + ".d")
        self._uv.pip("install", lines, "--no-deps", "--no-build", "--target", str(folder))
        return folder

    def _members(self, release: Release, how: str, wanted: str) -> Tuple[List[str], Dict[str, bytes]]:
        """All the names in the archive, and the content of those that match."""
        path = self._index.download(_file(release, how))
        try:
            if zipfile.is_zipfile(path):
                with zipfile.ZipFile(path) as zipped:
                    names = zipped.namelist()
                    return names, {name: zipped.read(name) for name in names if re.fullmatch(wanted, name)}
            with tarfile.open(path) as tar:
                found = {each.name: tar.extractfile(each) for each in tar if each.isfile()}
                return list(found), {key: it.read() for key, it in found.items() if it and re.fullmatch(wanted, key)}
        except (tarfile.TarError, zipfile.BadZipFile, EOFError) as error:
            raise InstallError("{} on the index is damaged: {}".format(path.name, error)) from None

    def _archive(self, release: Release, how: str) -> Contents:
        names, records = self._members(release, how, _RECORD.pattern)
        folder = self._uv.scratch / "{} {}".format(release, how)
        folder.mkdir()
        for name in sorted(records, key=len, reverse=True):
            (folder / Path(name).name).write_bytes(records[name])
        requires = metadata.PathDistribution(folder).requires
        # Before metadata 2.2, an sdist that lists nothing may only have been made by a tool that did not say.
        modern = any(re.match(rb"Metadata-Version: (2\.[2-9]|[3-9])", each) for each in records.values())
        is_told = requires or modern or how != BUILD or any(".egg-info/" in name for name in names)
        compiled = _TO_COMPILE if how == BUILD else _COMPILED
        return Contents(_parsed(requires) if is_told else None, any(map(compiled.search, names)))


def _file(release: Release, how: str) -> File:
    file = release.source if how == BUILD else release.other_wheel
    assert file is not None
    return file
