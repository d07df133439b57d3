"""The script that the proof runs: `try_imports.py NAMES RESULTS`. For each name it adds a line of JSON to RESULTS."""

import importlib
import json
import os
import re
import sys
import traceback
from types import ModuleType
from typing import Any, Dict, List, Optional


def load(path: str, statements: List[str]) -> None:
    """As `from a.b import c` does, and then as the statements do."""
    home, _, name = path.rpartition(".")
    if not home or not hasattr(importlib.import_module(home), name):
        importlib.import_module(path)
    for statement in statements:
        exec(compile(statement, __file__, "exec"), dict(globals()))


def can_load(paths: List[str]) -> bool:
    try:
        for path in paths:
            load(path, [])
    except Exception:
        return False
    return True


def describe(error: BaseException) -> Dict[str, Any]:
    files: List[str] = []
    while True:
        # A module's __getattr__ only reports that a name is gone. The fault is its caller's.
        files += [frame.filename for frame in traceback.extract_tb(error.__traceback__) if frame.name != "__getattr__"]
        if error.__cause__ is None:
            break
        error = error.__cause__  # transformers wraps the error of a lazy import.
    return {
        "error": "{}: {}".format(type(error).__name__, error),
        "files": files[::-1],
        "missing": error.name if isinstance(error, ModuleNotFoundError) else None,
        "lacking": module_that_lacks_a_name(error),
    }


def module_that_lacks_a_name(error: BaseException) -> Optional[str]:
    if isinstance(error, ImportError):
        return error.name
    holder = getattr(error, "obj", None)  # From Python 3.10.
    if isinstance(error, AttributeError) and holder is not None:
        return holder.__name__ if isinstance(holder, ModuleType) else getattr(holder, "__module__", None)
    named = re.match(r"module '([\w.]+)' has no attribute", str(error))
    return named.group(1) if named else None


def main() -> None:
    names, results = sys.argv[1:]
    del sys.argv[1:]
    with open(names, encoding="utf-8") as file:
        imports = json.load(file)
    for path, statements, tried_first in imports:
        try:
            if not any(map(can_load, tried_first)):  # Else the handler that has this import does not run.
                load(path, statements)
            result = {"gpu": sys.modules["torch"].cuda.is_available()} if path == "torch" else {}
        except BaseException as error:
            result = describe(error)
        with open(results, "a", encoding="utf-8") as file:
            file.write(json.dumps(result) + "\n")
    os._exit(0)  # A package's threads may never end.


if __name__ == "__main__":
    main()
