"""The other kinds of list, each turned into lines of a requirements file. setup.py is read, and never run."""

import ast
import configparser
import re
import shlex
import sys
from pathlib import Path
from typing import Any, Callable, Dict, Iterator, List, Optional, Sequence

from torchcompat.source import lists, parsing
from torchcompat.source.nodes import literal, subscript_of

from . import conda
from .lines import logical_lines

Note = Callable[[str], None]


def lines_of(path: Path, text: str, extras: Sequence[str], note: Note) -> List[str]:
    """A file that the user names may be called anything, so its ending decides. Raises ValueError."""
    suffix = path.suffix.lower()
    try:
        if suffix == ".py":
            found = list(_setup_py(path, text, extras, note))
        elif suffix == ".cfg":
            found = _setup_cfg(text, extras)
        elif suffix == ".toml":
            found = list(_pyproject(text, extras))
        elif suffix in (".yml", ".yaml"):
            found = _environment(path, text, note)
        elif lists.kind_of(str(path)) == lists.PIPFILE:
            found = list(_pipfile(text))
        else:
            found = _plain(path, text, note)
        return logical_lines("\n".join(found))
    except (SyntaxError, RecursionError, configparser.Error) as error:
        raise ValueError(error) from None
    except (AttributeError, TypeError, IndexError):
        raise ValueError("its requirements are not a list of texts") from None


def _plain(path: Path, text: str, note: Note) -> List[str]:
    """People also save what `conda list` or `pip list` prints."""
    lines = logical_lines(text)
    if len(lines) > 1 and re.match(r"Package +Version", lines[0]) and lines[1].startswith("--"):
        return ["==".join(line.split()[:2]) for line in lines[2:]]
    listed = conda.listing(text, lines)
    if listed is None:
        return lines
    pips = [line for line in listed if not conda.is_spec(line)]
    return _from_conda(path, [line for line in listed if conda.is_spec(line)], note) + pips


def _environment(path: Path, text: str, note: Note) -> List[str]:
    import yaml

    try:
        listed = (yaml.safe_load(text) or {}).get("dependencies") or []
    except yaml.YAMLError as error:
        # Its own text quotes part of a line, which may hold part of a password.
        mark = getattr(error, "problem_mark", None)
        raise ValueError("it is not YAML" + (" (line {})".format(mark.line + 1) if mark else "")) from None
    pips = [line for each in listed if isinstance(each, dict) for line in each.get("pip") or []]
    return _from_conda(path, [each for each in listed if not isinstance(each, dict)], note) + pips


def _from_conda(path: Path, texts: List[str], note: Note) -> List[str]:
    specs = [conda.spec(text) for text in texts]
    left = [each.name for each in specs if each.line is None and each.name not in ("python", "pip")]
    if left:
        note("{}: left to conda: {}.".format(path.name, ", ".join(left)))
    return [each.line for each in specs if each.line]


def _setup_cfg(text: str, extras: Sequence[str]) -> List[str]:
    parser = configparser.ConfigParser(interpolation=None)
    parser.read_string(text)
    keys = [("options", "install_requires")] + [("options.extras_require", extra) for extra in extras]
    lines = []
    for section, key in keys:
        listed = parser.get(section, key, fallback="").strip()
        if listed.startswith("file:"):
            lines += [_include(name) for name in listed[len("file:") :].split(",")]
        else:
            lines += [listed] if "\n" in listed else re.split(r";(?![^;]*['\"])", listed)
    return lines


def _setup_py(path: Path, text: str, extras: Sequence[str], note: Note) -> Iterator[str]:
    nodes = list(ast.walk(parsing.parse(text, False).tree))
    assigned = {getattr(node.targets[0], "id", ""): node.value for node in nodes if isinstance(node, ast.Assign)}
    values = [_value(node, assigned) for node in _arguments_named("install_requires", nodes)]
    for node in _arguments_named("extras_require", nodes):
        for extra in extras:
            by_extra = _value(node, assigned) or {}
            values.append(by_extra.get(extra, []))
    for value in values:
        if isinstance(value, str):
            yield value
        elif value is not None:
            yield from value
        else:
            mentioned = _mentioned_list(path.parent, nodes)
            if mentioned:
                yield _include(str(mentioned.resolve()))
            else:
                note("setup.py computes its requirements, and is not run. The imports stand in.")


def _arguments_named(key: str, nodes: List[ast.AST]) -> List[Any]:
    """As a keyword, or as the key of a dictionary."""
    found = [node.value for node in nodes if isinstance(node, ast.keyword) and node.arg == key]
    for node in nodes:
        if isinstance(node, ast.Dict):
            found += [value for name, value in zip(node.keys, node.values) if literal(name) == key]
    return found


def _mentioned_list(folder: Path, nodes: List[ast.AST]) -> Optional[Path]:
    """A setup.py that computes its requirements most likely reads the list with the shortest name."""
    named = [folder / name for name in map(literal, nodes) if isinstance(name, str) and lists.kind_of(name)]
    existing = [each for each in named if lists.kind_of(str(each)) == lists.PIP and each.is_file()]
    return min(existing, key=lambda each: len(str(each)), default=None)


def _value(node: Any, assigned: Dict[str, Any]) -> Optional[Any]:
    """That of a literal, or of names, sums and subscripts of literals. None for anything else."""

    def value(node: Any, seen: List[str]) -> Any:
        if isinstance(node, ast.Name) and node.id not in seen:
            return value(assigned[node.id], seen + [node.id])
        if isinstance(node, ast.BinOp):
            return value(node.left, seen) + value(node.right, seen)
        if isinstance(node, ast.Subscript):
            return value(node.value, seen)[ast.literal_eval(subscript_of(node))]
        if isinstance(node, ast.Dict):
            return {literal(key): _value(each, assigned) for key, each in zip(node.keys, node.values)}
        return ast.literal_eval(node)

    try:
        return value(node, [])
    except (ValueError, LookupError):
        return None


def _toml(text: str) -> Dict[str, Any]:
    if sys.version_info >= (3, 11):
        import tomllib
    else:
        import tomli as tomllib

    return tomllib.loads(text)


def _pyproject(text: str, extras: Sequence[str]) -> Iterator[str]:
    content = _toml(text)
    tools = content.get("tool", {})
    uv, poetry = tools.get("uv", {}), tools.get("poetry", {})
    yield from _project_dependencies(content.get("project", {}), extras, uv.get("sources", {}))
    for index in uv.get("index", []) + poetry.get("source", []):
        if "url" in index:
            yield "--extra-index-url " + index["url"]
    named = tools.get("setuptools", {}).get("dynamic", {}).get("dependencies", {}).get("file", [])
    for name in [named] if isinstance(named, str) else named:
        yield _include(name)
    yield from _poetry_dependencies(poetry)


def _project_dependencies(project: Dict[str, Any], extras: Sequence[str], uv_sources: Dict[str, Any]) -> Iterator[str]:
    lines = project.get("dependencies", [])
    lines += [line for extra in extras for line in project.get("optional-dependencies", {}).get(extra, [])]
    sources = {name.lower(): source for name, source in uv_sources.items()}
    for line in lines:
        name = re.findall(r"^\s*([\w.-]*)", line)[0]
        source = sources.get(name.lower())
        if isinstance(source, dict) and any(key in source for key in ("git", "url", "path")):
            yield _from_table(name, {**source, "markers": line.partition(";")[2]})
        else:
            yield line


def _poetry_dependencies(poetry: Dict[str, Any]) -> Iterator[str]:
    for name, given in poetry.get("dependencies", {}).items():
        if name == "python":
            continue
        alternatives = given if isinstance(given, list) else [given]
        for each in alternatives:
            if isinstance(each, str):
                yield _from_table(name, {"version": each})
            elif not each.get("optional"):
                yield _from_table(name, each)


def _pipfile(text: str) -> Iterator[str]:
    for name, given in _toml(text).get("packages", {}).items():
        yield _from_table(name, {"version": given} if isinstance(given, str) else given)


def _from_table(name: str, given: Dict[str, Any]) -> str:
    """Poetry, pipenv and uv describe a dependency with nearly the same keys."""
    name += "[{}]".format(",".join(given["extras"])) if given.get("extras") else ""
    marker = " ; " + given["markers"] if given.get("markers") else ""
    if "git" in given:
        revision = given.get("rev") or given.get("ref") or given.get("tag") or given.get("branch")
        url = "git+" + re.sub(r"^git\+", "", given["git"]) + ("@" + revision if revision else "")
        url += "#subdirectory=" + given["subdirectory"] if "subdirectory" in given else ""
        return "{} @ {}{}".format(name, url, marker)
    place = given.get("url") or given.get("file") or given.get("path")
    if place:
        return "{} @ {}{}".format(name, place, marker)
    return name + _specifier(given.get("version", "")) + marker


def _specifier(constraint: str) -> str:
    """pip's form of Poetry's. Of alternatives, such as `^1.0 || ^2.0`, the last is taken."""
    bounds = []
    for operator, version in re.findall(r"([\^~<>=!]*)\s*(\d[\w.*+]*)", constraint.split("|")[-1]):
        if operator in ("^", "~"):
            bounds += [">=" + version, "<" + _first_excluded(operator, version)]
        elif operator.strip("="):
            bounds.append(operator + version)
        else:
            bounds.append("==" + version)
    return ",".join(bounds)


def _first_excluded(operator: str, version: str) -> str:
    """`^` holds the first number that is not zero, and `~` the minor number."""
    numbers = [int(part) for part in re.findall(r"\d+", version)[:3]]
    if operator == "^":
        not_zero = [position for position, number in enumerate(numbers) if number]
        held = not_zero[0] if not_zero else len(numbers) - 1
    else:
        held = min(1, len(numbers) - 1)
    return ".".join(str(number) for number in [*numbers[:held], numbers[held] + 1])


def _include(name: str) -> str:
    return "-r " + shlex.quote(name.strip())
