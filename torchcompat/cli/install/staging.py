"""Downloading, building and unpacking. Each package gets a folder of its own, so that none can overwrite another."""

import json
import os
import re
import shutil
import tempfile
from importlib import metadata
from pathlib import Path
from typing import Callable, Dict, List, NamedTuple, Optional, Sequence, Tuple, Union

from torchcompat.source.distributions import distribution_of

from .errors import InstallError, Unavailable
from .messages import say
from .package import Package, relative_to
from .uv import Reply, Uv

#: What a build's output says, and what the user must then install.
_BUILD_NEEDS = [
    (r"Python\.h: No such file", "Python's headers, such as Debian's python3-dev"),
    (r"fatal error: '?(?!longintrepr|numpy/)([\w./-]+\.h)'?(?:: No such| file not found)",
     r"the system library that has \1"),
    (r"No such file or directory: '(\S*(?:cc|\+\+|clang))'|command '\S+' failed: No such|Visual C\+\+ [\d.]+ or",
     "a C and C++ compiler, such as Debian's build-essential"),
    (r"can't find Rust compiler", "a Rust compiler"),
    (r"Git executable not found", "git"),
]  # fmt: skip
_BUILD_FAILED = re.compile(r"The build backend returned an error|Failed to build|No solution found")
_REQUEST_FAILED = re.compile(r"(?m)^\s*(error|cause): Failed to (fetch|download `)|could not be queried")
_MISSING_MODULE = re.compile(r"No module named '?(\w+)|fatal error: '?(numpy)/")
#: Old setup.py files import these too, and no program does.
_BUILD_TOOLS = {"pip": "pip", "wheel": "wheel", "pybind11": "pybind11", "skbuild": "scikit-build"}
_MAX_FORGOTTEN = 4
_LINES_OF_A_BUILD = 12


class Source(NamedTuple):
    """What uv is told to install."""

    #: Empty if only the file at `url` can tell.
    name: str
    version: str = ""
    url: str = ""
    hashes: Tuple[str, ...] = ()
    #: Take the wheel for this other Python, such as "3.7".
    python: str = ""

    def __str__(self) -> str:
        return self.url or "{} {}".format(self.name, self.version)

    def as_line(self) -> str:
        if self.url:
            wanted = "{} @ {}".format(self.name, self.url) if self.name else self.url
        else:
            wanted = "{}==={}".format(self.name, self.version)  # With ==, 2.1 would take 2.1+cpu too.
        return " ".join([wanted, *("--hash=" + each for each in self.hashes)])


class Staging:
    def __init__(self, uv: Uv, folder: Path):
        self._uv, self.folder = uv, folder
        self._results: Dict[Source, Union[Package, Unavailable]] = {}

    def ready(self, source: Source) -> Optional[Package]:
        """None if it has not been staged yet. It raises what staging it raised."""
        result = self._results.get(source)
        if isinstance(result, Unavailable):
            raise result
        return result

    def unpack(self, source: Source, listed_hashes: Tuple[str, ...] = ()) -> Package:
        """A wheel, so none of its code runs. `listed_hashes` are those that the index has just given for it."""
        if source not in self._results and listed_hashes and not source.hashes:
            self._unpack_from_cache(source, listed_hashes)
        if source not in self._results:
            reply, folder = self._install(source, _wheel_options(source))
            is_fault_of_the_package = bool(source.url) or "No solution found" in reply.errors
            if not reply.succeeded and not is_fault_of_the_package:
                raise reply.as_error()
            self._remember(source, reply, folder)
        package = self.ready(source)
        assert package is not None
        return package

    def _unpack_from_cache(self, source: Source, listed_hashes: Tuple[str, ...]) -> None:
        """Connecting to the index again costs more than unpacking. The hashes rule out any other file of that name."""
        try:
            reply, folder = self._install(source._replace(hashes=listed_hashes), [*_wheel_options(source), "--offline"])
        except InstallError:  # The run with the index reports it, if it is still true.
            return
        if reply.succeeded:
            self._remember(source, reply, folder)

    def build(self, source: Source, numpy: str, planned_site: Callable[[], Path]) -> None:
        """`ready` then has the result. A build gets what it forgot to declare: `numpy` is the pin for that one."""
        say("  {} {}".format("Fetching" if source.url else "Building", source))
        # An old setup.py imports pkg_resources, which later releases of setuptools lack.
        options = ["--build-constraints", self._uv.file(["setuptools<81"])]
        reply, folder = self._install(source, options)
        forgotten: List[str] = []
        while not reply.succeeded and len(forgotten) < _MAX_FORGOTTEN:
            module = _missing_module(reply.errors)
            name = _BUILD_TOOLS.get(module) or distribution_of(module)
            if not name or name in forgotten:
                break
            forgotten.append(name)
            if "torch" in forgotten or not source.name:  # uv cannot add these, so it builds among the planned packages.
                reply, folder = self._build_unisolated(source, forgotten, planned_site())
            else:
                lines = [numpy if each == "numpy" else each for each in forgotten]
                tables = '[{{uv}}extra-build-dependencies]\n"{}" = {}\n'.format(source.name, json.dumps(lines))
                reply, folder = self._install(source, options, tables)
        if not reply.succeeded and _is_fault_of_the_index(source, reply.errors):
            raise reply.as_error()
        self._remember(source, reply, folder)

    def _build_unisolated(self, source: Source, forgotten: Sequence[str], site: Path) -> Tuple[Reply, Path]:
        tools = tempfile.mkdtemp(prefix="tools-", dir=self.folder)
        absent = [name for name in forgotten if not list(metadata.distributions(name=name, path=[str(site)]))]
        lines = ["setuptools<81", "wheel", *(name for name in absent if name != "torch")]
        reply = self._uv.pip(["install", "--target", tools, "-r"], lines)
        if not reply.succeeded and _REQUEST_FAILED.search(reply.errors):  # Else the build says what it lacks.
            raise reply.as_error()
        path = os.pathsep.join(filter(None, [tools, str(site), os.environ.get("PYTHONPATH")]))
        # A setup.py that runs pip must not reach the environment.
        return self._install(source, ["--no-build-isolation"], variables={"PYTHONPATH": path, "PIP_TARGET": tools})

    def _install(
        self, source: Source, options: List[str], tables: str = "", variables: Optional[Dict[str, str]] = None
    ) -> Tuple[Reply, Path]:
        """--prefix gives scripts their shebang and RECORD its paths as they will be here. --target does not."""
        folder = Path(tempfile.mkdtemp(prefix="package-", dir=self.folder))
        words = ["install", "--no-deps", "--prefix", str(folder), *options, "-r"]
        reply = self._uv.pip(words, [source.as_line()], tables, variables)
        if not reply.succeeded:
            shutil.rmtree(folder)
            if "Hash mismatch" in reply.errors or "No space left" in reply.errors:
                raise InstallError("uv says:\n" + reply.errors)
        return reply, folder

    def _remember(self, source: Source, reply: Reply, folder: Path) -> None:
        self._results[source] = _read(folder, source) if reply.succeeded else _why_unavailable(source, reply.errors)


def _wheel_options(source: Source) -> List[str]:
    options = ["--only-binary", ":all:"]
    if source.python:
        options += ["--python-version", source.python]
    return options


def _missing_module(errors: str) -> str:
    """The last one that a build's output names."""
    matches = list(_MISSING_MODULE.finditer(errors))
    if not matches:
        return ""
    return matches[-1].group(1) or matches[-1].group(2)


def _is_fault_of_the_index(source: Source, errors: str) -> bool:
    if source.url:  # That the place itself is gone is no such fault. Only its build asks the index.
        return "`build-system.requires`" in errors and bool(_REQUEST_FAILED.search(errors))
    return bool(_REQUEST_FAILED.search(errors) or not _BUILD_FAILED.search(errors))


def _why_unavailable(source: Source, errors: str) -> Unavailable:
    for pattern, need in _BUILD_NEEDS:
        match = re.search(pattern, errors)
        if match:
            text = "{} has to be built, which needs {}. Install that, and run this again"
            return Unavailable(text.format(source, match.expand(need)), lacks_tool=True)
    lines = ["    " + line.strip() for line in errors.splitlines() if line.strip() and not line.startswith("hint:")]
    fault = "does not build here" if "build backend" in errors or "Failed to build" in errors else "cannot be installed"
    return Unavailable("{} {}. uv ends with:\n{}".format(source, fault, "\n".join(lines[-_LINES_OF_A_BUILD:])))


def _read(prefix: Path, source: Source) -> Package:
    """Its files are those on the disk, whatever its RECORD says."""
    records = {each.resolve() for each in prefix.glob("*/site-packages/*.dist-info")}
    records.update(each.resolve() for each in prefix.glob("*/*/site-packages/*.dist-info"))
    if len(records) != 1:
        raise InstallError("uv did not unpack {} into {}. Check uv's own settings.".format(source, prefix))
    record = records.pop()
    files = []
    for folder, folders, names in os.walk(prefix.resolve()):
        folders[:] = [name for name in folders if name != "__pycache__"]
        start = relative_to(record.parent, folder)
        files += [name if start == "." else start + "/" + name for name in names]
    uvs_lock = relative_to(record.parent, str(prefix.resolve() / ".lock"))
    return Package(metadata.PathDistribution(record), record.parent, sorted(set(files) - {uvs_lock}))
