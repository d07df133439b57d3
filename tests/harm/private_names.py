"""The private names of torch that the package's source mentions."""

import ast
import re

from tests.processes import ROOT

#: Tables of what users' code and checkpoints may name. We look these up for them, and rely on none.
NOT_RELIANCE = ("cli/doctor/internals.py", "cli/check/", "source/")
NOT_RELIANCE += ("gpu/fusers.py",)  # A fuser's switch goes only with the fuser.


def _dotted(node):
    if isinstance(node, ast.Name):
        return node.id
    if isinstance(node, ast.Attribute):
        return "{}.{}".format(_dotted(node.value), node.attr)
    if isinstance(node, ast.Call) and _dotted(node.func) in ("getattr", "hasattr"):
        return "{}.{}".format(_dotted(node.args[0]), _text(node.args[1]))
    return _text(node)


def _text(node):
    value = vars(node).get("value", vars(node).get("s"))
    return value if isinstance(value, str) else "?"


def _is_private(part):
    return part.startswith("_") and not part.endswith("__")


def _mentioned(tree):
    """Whole paths, and those that are built from a module's path and a string such as "._name"."""
    described = {
        id(inner)
        for node in ast.walk(tree)
        if isinstance(node, ast.keyword) and node.arg in ("patterns", "errors", "fix", "edit")
        for inner in ast.walk(node)
    }
    nodes = [node for node in ast.walk(tree) if id(node) not in described]
    paths = {_dotted(node) for node in nodes}
    paths |= {"{}.{}".format(n.module, a.name) for n in nodes if isinstance(n, ast.ImportFrom) for a in n.names}
    paths |= {alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names}
    whole = {path.rstrip(".") for path in paths if re.fullmatch(r"torch(\.\w+)+\.?", path)}
    ends = {text.lstrip(".") for text in map(_text, nodes) if re.fullmatch(r"\.?_[a-zA-Z][\w.]*", text)}
    return whole | {"{}.{}".format(home, end) for home in whole for end in ends}


def mentioned():
    """More than exist in any one release: ask the running torch which of them it has."""
    files = [path for path in (ROOT / "torchcompat").rglob("*.py") if not any(map(path.as_posix().count, NOT_RELIANCE))]
    paths = set().union(*(_mentioned(ast.parse(path.read_text(encoding="utf-8"))) for path in files))
    paths = {re.sub(r"(\.__\w+__)+$", "", path) for path in paths} - {"torch._C"}  # Without that there is no torch.
    return sorted(path for path in paths if any(map(_is_private, path.split("."))))
