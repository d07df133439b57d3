"""Parts of a repository that a clone lacks: a compiled extension of its own, or a git submodule."""

import os
import re
from contextlib import suppress
from importlib.machinery import EXTENSION_SUFFIXES
from pathlib import Path
from typing import Dict, List, NamedTuple, Optional, Sequence

from torchcompat.cli.advice import as_argument, typed
from torchcompat.source import files, layout

_DECLARED = re.compile(r"""Extension\(\s*(?:name\s*=\s*)?["']([\w.]+)["']""")


class Source(NamedTuple):
    """What an extension is built from."""

    #: The dotted name that the build gives it.
    name: str
    #: The setup.py that builds it, if one does.
    setup: Optional[Path]
    #: Its Cython file, if it has one.
    pyx: Optional[Path]


class Lack(NamedTuple):
    #: The shell line that supplies it.
    command: str
    #: The modules that this line needs.
    tools: List[str]


class Extensions:
    def __init__(self, folder: str, paths: Sequence[str]):
        self._folder = Path(folder)
        self._scripts = {Path(path): _text(path) for path in paths if path.endswith(".sh")}
        setups = {Path(path): _code(path) for path in paths if re.fullmatch(r"setup\w*\.py", os.path.basename(path))}
        self._sources = [_of_pyx(Path(path), setups) for path in paths if path.endswith(".pyx")]
        for setup, text in setups.items():
            names = [name for name in _DECLARED.findall(text) if all(name != each.name for each in self._sources)]
            self._sources += [Source(name, setup, None) for name in names]
        listed = re.findall(r"(?m)^\s*path\s*=\s*(.+?)\s*$", _text(os.path.join(folder, ".gitmodules")))
        self._empty_submodules = [
            self._folder / path for path in listed if not layout.names_in(os.path.join(folder, path))
        ]

    def is_own(self, name: str) -> bool:
        """Whether a top-level module comes of a build or a submodule."""
        is_built = any(source.name == name for source in self._sources)
        is_submodule = any(folder.name == name for folder in self._empty_submodules)
        return is_built or is_submodule

    def lack(self, home: str, dotted: str) -> Optional[Lack]:
        """What stands in the way of importing this name from this folder."""
        target = Path(home)
        for part in dotted.split("."):
            target = target / part
            if target in self._empty_submodules:
                return Lack(typed("git", "-C", as_argument(str(self._folder)), "submodule", "update", "--init"), [])
            source = self._source_of(target)
            if source and not _is_importable(target):
                tools = ["setuptools", "Cython"] if source.pyx else ["setuptools"]
                return Lack(self._command(source, target), tools)
        return None

    def _source_of(self, target: Path) -> Optional[Source]:
        for source in self._sources:
            pyx = source.pyx
            if pyx and pyx.stem == target.name and pyx.parent in target.parents:
                return source
            if _root_for(source, target):
                return source
        return None

    def _command(self, source: Source, target: Path) -> str:
        """Its setup.py, or else the repository's own script for it, or else Cython alone."""
        root = _root_for(source, target)
        if source.setup and root:
            return _setup_command(source.setup, root, target)
        assert source.pyx
        for script, text in self._scripts.items():
            if "cythonize" in text and source.pyx.name in text and source.pyx.parent.name in text:
                return typed("bash", as_argument(str(script)))
        return _cythonize_command(source.pyx, target)


def _is_importable(module: Path) -> bool:
    return any(Path(str(module) + ending).exists() for ending in [*EXTENSION_SUFFIXES, ".py", "/__init__.py"])


def _setup_command(setup: Path, root: Path, target: Path) -> str:
    folder = setup.parent
    build = typed("python", setup.name, "build_ext")
    if root != folder:
        return _within(folder, "{} --build-lib {}".format(build, typed(os.path.relpath(root, folder))))
    steps = []
    if not target.parent.is_dir():  # --inplace does not make the folder that it copies to.
        steps.append(typed("mkdir", "-p", os.path.relpath(target.parent, folder)))
    return _within(folder, *steps, build + " --inplace")


def _cythonize_command(pyx: Path, target: Path) -> str:
    steps = [typed("cythonize", "-i", os.path.join(os.curdir, pyx.name))]
    if target.parent != pyx.parent:
        inner = typed(os.path.relpath(target.parent, pyx.parent))
        steps += ["mkdir -p " + inner, "mv {}.*.so {}".format(typed(pyx.stem), inner)]
    return _within(pyx.parent, *steps)


def _of_pyx(pyx: Path, setups: Dict[Path, str]) -> Source:
    """Unless setup.py names it, Cython does, after the packages that hold the file."""
    builds = [
        path for path, text in setups.items() if path.parent in pyx.parents and re.search(r"\.pyx|cythonize", text)
    ]
    setup = max(builds, key=lambda path: len(path.parts), default=None)
    declared = [name for name in _DECLARED.findall(setups[setup] if setup else "") if name.split(".")[-1] == pyx.stem]
    by_packages = ".".join(pyx.with_suffix("").relative_to(layout.outside_packages(str(pyx.parent))).parts)
    return Source(declared[0] if declared else by_packages, setup, pyx)


def _root_for(source: Source, target: Path) -> Optional[Path]:
    """The folder to build into, so that the extension lands at the target. None if its name does not fit."""
    parts = tuple(source.name.split("."))
    return target.parents[len(parts) - 1] if target.parts[-len(parts) :] == parts else None


def _within(folder: Path, *steps: str) -> str:
    """In a subshell, so that the user's next command starts where this one did."""
    if folder == Path.cwd():
        return " && ".join(steps)
    return "({})".format(" && ".join([typed("cd", as_argument(str(folder))), *steps]))


def _code(path: str) -> str:
    """Without the lines that are commented out, as a whole setup.py may be."""
    return re.sub(r"(?m)^[ \t]*#.*", "", _text(path))


def _text(path: str) -> str:
    with suppress(OSError):
        return files.read(path, 1 << 20)
    return ""
