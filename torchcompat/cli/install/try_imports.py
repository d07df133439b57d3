"""The script that the import test runs: `try_imports.py RESULTS NAME...`. It adds a line of JSON for each name."""

import importlib
import json
import os
import sys
import traceback


def load(path: str) -> None:
    """As `from a.b import c` does."""
    home, _, name = path.rpartition(".")
    if not home or not hasattr(importlib.import_module(home), name):
        importlib.import_module(path)


def main() -> None:
    del sys.path[0]  # Our own files would hide packages of their names.
    results, *paths = sys.argv[1:]
    del sys.argv[1:]
    for path in paths:
        failure = None
        try:
            load(path)
        except BaseException as error:
            text, files, missing = "", [], None
            cause = error
            while cause is not None:  # transformers wraps the error of a lazy import.
                text = "{}: {}".format(type(cause).__name__, cause)
                # A module's __getattr__ only reports that a name is gone. The fault is its caller's.
                files += [it.filename for it in traceback.extract_tb(cause.__traceback__) if it.name != "__getattr__"]
                missing = cause.name if isinstance(cause, ModuleNotFoundError) else None
                cause = cause.__cause__  # type: ignore[assignment]
            failure = [text, files, missing]
        with open(results, "a") as file:
            file.write(json.dumps(failure) + "\n")
    os._exit(0)  # A package's threads may never end.


if __name__ == "__main__":
    main()
