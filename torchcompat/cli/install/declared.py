"""What a repository's files ask for. Nothing in them is run, and no index that they name is used."""

import ast
import configparser
import re
import sys
from pathlib import Path
from typing import Any, Callable, Dict, Iterable, Iterator, List, NamedTuple, Set

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from torchcompat.source import files, parsing
from torchcompat.source.distributions import DISTRIBUTIONS
from torchcompat.source.nodes import literal, subscript_of

from .errors import InstallError

_OPTION = re.compile(r"(--[\w-]+|-\w)[\s=]*(.*)")
_URL = re.compile(r"[a-z][a-z+]+://|git\+", re.IGNORECASE)
_NAME_IN_URL = re.compile(r"[#&]egg=([\w.-]+)|/([\w.]+)-\d[^/]*\.whl(?:[#?]|$)")
_INDEX_OPTIONS = {"-i", "--index-url", "--extra-index-url", "-f", "--find-links"}


def requirement(text: str) -> Requirement:
    """Old pips took `>=5.1.*`, which omegaconf 2.0 has in its metadata."""
    return Requirement(re.sub(r"([<>]=?\s*[\d.]*\d)\.\*", r"\1", text))


def text_of(path: Path) -> str:
    try:
        return files.read(str(path), 4 << 20)
    except OSError as error:
        raise InstallError("cannot read {}: {}".format(path, error.strerror or error)) from None


class Entry(NamedTuple):
    requirement: Requirement
    #: The file, for messages.
    source: str
    #: A constraint bounds a package that something else asks for.
    is_constraint: bool = False


class Declared:
    def __init__(self, path: Path):
        self.entries: List[Entry] = []
        #: What was passed over, and why.
        self.notes: List[str] = []
        self.files: List[Path] = []
        self._open: Set[Path] = set()
        self._read(path)

    def _read(self, path: Path, is_constraint: bool = False) -> None:
        if path.resolve() in self._open:
            return
        self._open.add(path.resolve())
        if path.is_dir():
            return self._folder(path)
        readers: Dict[str, Callable[[Path, str], Iterable[str]]] = {
            ".py": self._setup_py, ".cfg": self._setup_cfg, ".toml": self._pyproject,
            ".yml": self._conda, ".yaml": self._conda,
        }  # fmt: skip
        self.files.append(path)
        text, reader = text_of(path), readers.get(path.suffix.lower())
        try:
            text = "\n".join(reader(path, text)) if reader else text
        except (SyntaxError, ValueError, configparser.Error) as error:
            raise InstallError("cannot read {}: {}".format(path, error)) from None
        except (AttributeError, TypeError, IndexError):
            raise InstallError("cannot read {}: its requirements are not a list of texts".format(path)) from None
        for line in re.sub(r"\\[ \t]*\n", " ", re.sub(r"(?m)(^|\s)#.*", "", text)).splitlines():
            if line.strip():
                self._line(line.strip(), path, is_constraint)

    def _folder(self, folder: Path) -> None:
        """The first kind of file that lists anything decides. The others are mostly for other platforms."""
        others = sorted(folder.glob("*[rR]equirements*.txt")) + sorted(folder.glob("requirements/*.txt"))
        conda = sorted(folder.glob("*env*.y*ml"), key=lambda path: len(path.name))
        usual = [folder / name for name in ("requirements.txt", "setup.cfg", "setup.py")]
        for group in [usual, [folder / "pyproject.toml"], *([each] for each in others + conda)]:
            count = len(self.entries)
            for path in filter(Path.exists, group):
                self._read(path)
            if len(self.entries) > count:
                break
        nested = sorted(folder.glob("*/requirements.txt"))
        unread = [str(path.relative_to(folder)) for path in others + conda + nested if path not in self.files]
        if unread:
            self.notes.append("Not read: {}. To use one, name it in place of the folder.".format(", ".join(unread)))

    def _line(self, line: str, path: Path, is_constraint: bool) -> None:
        option = _OPTION.match(line)
        flag, value = option.groups() if option else ("", re.split(r"\s+--?[a-zC]", line)[0])
        if flag in _INDEX_OPTIONS or (flag and flag not in ("-e", "--editable") and _URL.match(value)):
            text = "{} names `{}`, which is not followed. If you trust it, add it to pip's settings."
            self.notes.append(text.format(path.name, line))
        elif flag in ("-r", "--requirement", "-c", "--constraint"):
            self._read(path.parent / value.strip("'\""), is_constraint or flag in ("-c", "--constraint"))
        elif flag not in ("", "-e", "--editable"):
            self.notes.append("{}: `{}` is ignored.".format(path.name, line))
        elif _URL.match(value):
            name = _NAME_IN_URL.search(value)
            last = re.sub(r"(\.git)?(@.*)?$", "", value.split("#")[0].rstrip("/").rpartition("/")[2])
            if name or value.startswith("git+"):
                self._add("{} @ {}".format(name.group(1) or name.group(2) if name else last, value), path, False)
            else:
                self.notes.append("{} names {}, but not its package. Install that yourself.".format(path.name, value))
        elif flag or value.startswith((".", "/")):
            local = path.parent / value.partition("[")[0]
            if local.is_dir():
                self._read(local)
            if local.resolve() != path.parent.resolve():
                self.notes.append("{} names the local {}. Install that yourself.".format(path.name, value))
        else:
            self._add(value, path, is_constraint)

    def _add(self, text: str, path: Path, is_constraint: bool) -> None:
        # `pip freeze` under conda writes the folder in which conda-forge built the package.
        text = re.sub(r"\s*@\s*file:///\S*(work|croot|conda|ci)\S*", "", text)
        try:
            self.entries.append(Entry(requirement(text), path.name, is_constraint))
        except InvalidRequirement:
            raise InstallError("{}: {!r} is not a requirement, such as `numpy==1.19`".format(path, text)) from None

    def _setup_cfg(self, path: Path, text: str) -> List[str]:
        parser = configparser.ConfigParser(interpolation=None)
        parser.read_string(text)
        listed = parser.get("options", "install_requires", fallback="").strip()
        if listed.startswith("file:"):
            return ["-r " + name for name in listed[len("file:") :].split(",")]
        return [listed] if "\n" in listed else re.split(r";(?![^;]*['\"])", listed)

    def _setup_py(self, path: Path, text: str) -> Iterator[str]:
        nodes = list(ast.walk(parsing.parse(text, False).tree))
        assigned = {getattr(node.targets[0], "id", ""): node.value for node in nodes if isinstance(node, ast.Assign)}
        given = [node.value for node in nodes if isinstance(node, ast.keyword) and node.arg == "install_requires"]
        pairs = [pair for node in nodes if isinstance(node, ast.Dict) for pair in zip(node.keys, node.values)]
        given += [node for key, node in pairs if literal(key) == "install_requires"]

        def value(node: Any) -> Any:
            if isinstance(node, ast.Name):
                return value(assigned.pop(node.id))
            if isinstance(node, ast.BinOp):
                return value(node.left) + value(node.right)
            if isinstance(node, ast.Subscript):
                return value(node.value)[ast.literal_eval(subscript_of(node))]
            return ast.literal_eval(node)

        for node in given:
            try:
                listed = value(node)
                yield from [listed] if isinstance(listed, str) else listed
            except (ValueError, LookupError):
                if path.with_name("requirements.txt").name in text and path.with_name("requirements.txt").exists():
                    yield "-r requirements.txt"
                else:
                    self.notes.append("setup.py computes its requirements, and is not run. The imports stand in.")

    def _pyproject(self, path: Path, text: str) -> Iterator[str]:
        if sys.version_info >= (3, 11):
            import tomllib
        else:
            import tomli as tomllib

        content = tomllib.loads(text)
        tools = content.get("tool", {})
        yield from content.get("project", {}).get("dependencies", [])
        for index in tools.get("uv", {}).get("index", []) + tools.get("poetry", {}).get("source", []):
            yield "--extra-index-url " + index["url"] if "url" in index else ""
        named = tools.get("setuptools", {}).get("dynamic", {}).get("dependencies", {}).get("file", [])
        yield from ("-r " + name for name in ([named] if isinstance(named, str) else named))
        for name, given in tools.get("poetry", {}).get("dependencies", {}).items():
            for each in given if isinstance(given, list) else [given]:
                if name != "python" and (isinstance(each, str) or not each.get("optional")):
                    yield _from_poetry(name, {"version": each} if isinstance(each, str) else each)

    def _conda(self, path: Path, text: str) -> Iterator[str]:
        import yaml

        try:
            listed = (yaml.safe_load(text) or {}).get("dependencies") or []
        except yaml.YAMLError as error:
            raise ValueError(error) from None
        # conda's ffmpeg is the program, and many of its other names are someone else's on a Python index.
        ours = {canonicalize_name(Requirement(each).name) for each in DISTRIBUTIONS.values()}
        unknown = []
        for each in listed:
            if isinstance(each, dict):
                yield from each.get("pip") or []
                continue
            name, operator, version = re.findall(r"([\w.-]+)\s*([<>=!]*)\s*([^\s=|]*)", each.rpartition("::")[2])[0]
            name = {"pytorch": "torch", "pysoundfile": "soundfile", "matplotlib-base": "matplotlib"}.get(name, name)
            if canonicalize_name(name) not in ours:
                unknown += [] if name in ("python", "pip") else [name]
            elif version and operator in ("", "="):
                yield "{}=={}.*".format(name, version.rstrip(".*"))
            else:
                yield name + operator + version
        if unknown:
            self.notes.append("{}: left to conda: {}.".format(path.name, ", ".join(unknown)))


def _from_poetry(name: str, given: Dict[str, Any]) -> str:
    name += "[{}]".format(",".join(given["extras"])) if given.get("extras") else ""
    marker = " ; " + given["markers"] if "markers" in given else ""
    if "git" in given:
        revision = given.get("rev") or given.get("tag") or given.get("branch")
        return "{} @ git+{}{}{}".format(name, given["git"], "@" + revision if revision else "", marker)
    if "url" in given or "path" in given:
        return "{} @ {}{}".format(name, given["url"], marker) if "url" in given else "-e " + given["path"]
    bounds = []
    for operator, version in re.findall(r"([\^~<>=!]*)\s*(\d[\w.*+]*)", given.get("version", "").split("|")[-1]):
        if operator in ("^", "~"):
            numbers = [int(part) for part in re.findall(r"\d+", version)[:3]]
            first = next((index for index, number in enumerate(numbers) if number), len(numbers) - 1)
            last = first if operator == "^" else min(1, len(numbers) - 1)
            bounds += [">=" + version, "<" + ".".join(map(str, numbers[:last] + [numbers[last] + 1]))]
        else:
            bounds.append((operator if operator.strip("=") else "==") + version)
    return name + ",".join(bounds) + marker
