"""Imports point one way: between the top folders, and between the files of the engine."""

import ast

from .processes import ROOT

PACKAGE = ROOT / "torchcompat"
#: Each may import those before it. The package's own `__init__` is what "" stands for.
ORDER = ["source", "engine", "ops", "patches", "", "cli", "__main__"]


def imports():
    """Each module, with the modules of ours that it imports: at its top, inside a function or for its annotations."""
    files = {path: path.relative_to(ROOT).with_suffix("").parts for path in PACKAGE.rglob("*.py")}
    names = {path: ".".join(parts).replace(".__init__", "") for path, parts in files.items()}
    for path, name in names.items():
        found = set()
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Import):
                found.update(alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                home = ".".join([*(files[path][: -node.level] if node.level else ()), *filter(None, [node.module])])
                inner = ["{}.{}".format(home, alias.name) for alias in node.names]
                found.update(each if each in names.values() else home for each in inner)
        yield name, found & set(names.values())


def test_a_folder_imports_only_those_below_it():
    def level(module):
        return ORDER.index("".join(module.split(".")[1:2]).replace("pickled", "patches"))

    upward = [(name, other) for name, used in imports() for other in used if level(other) > level(name)]
    assert upward == [("torchcompat", "torchcompat.cli.program.ending")]  # After an uncaught error, for its last line.


def test_no_files_of_the_engine_or_the_source_reader_import_each_other():
    waiting = {name: used for name, used in imports() if name.startswith(("torchcompat.engine", "torchcompat.source"))}
    assert len(waiting) > 30
    while waiting:
        free = [name for name, used in waiting.items() if not used & set(waiting)]
        assert free, "a circle runs through some of {}".format(sorted(waiting))
        waiting = {name: used for name, used in waiting.items() if name not in free}
