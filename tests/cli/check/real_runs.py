"""Run programs on this torch, first bare and then as `check` advises: python -m tests.cli.check.real_runs JOBS.json"""

import ast
import importlib
import json
import re
import sys
import warnings
from types import FunctionType


def outcome(source):
    """What the last statement gives, or "error: ..."."""
    try:
        tree, names = ast.parse(source), {"__name__": "__main__"}
        last = tree.body.pop() if isinstance(tree.body[-1], ast.Expr) else None
        exec(compile(tree, "example.py", "exec"), names)
        result = last and eval(compile(ast.Expression(last.value), "example.py", "eval"), names)
        return "{} {}".format(getattr(result, "dtype", ""), result)
    except Exception as error:
        return "error: {!r}".format(error)


def look_up(path):
    first, *rest = path.split(".")
    value = importlib.import_module(first)
    for name in rest:
        try:
            value = getattr(value, name)
        except AttributeError:
            value = importlib.import_module(value.__name__ + "." + name)
    if type(value) is FunctionType and re.search(r"now removed|_linalg_utils", repr(_contents(value.__code__))):
        raise RuntimeError("it is there only to raise")


def _contents(code):
    return code.co_consts, code.co_names


def main():
    warnings.simplefilter("ignore")
    with open(sys.argv[1]) as file:
        jobs = json.load(file)
    bare = [outcome(job["source"]) for job in jobs]
    import torchcompat

    advised = []
    for job in jobs:
        options = dict(zip(job["options"][::2], job["options"][1::2]))
        enabled = options["--enable"].split(",") if "--enable" in options else []
        if "--written-for" in options:
            torchcompat.written_for(options["--written-for"])
        if "--trust" in options:
            torchcompat.trust(options["--trust"])
        if "--device" in options:
            torchcompat.device(options["--device"])
        if enabled:
            torchcompat.enable(*enabled)
        advised.append(outcome(job["source"]))
        if enabled:
            torchcompat.disable(*enabled)
        if "--written-for" in options:
            torchcompat.written_for(None)
        if "--device" in options:
            torchcompat.device(None)
    print("\n" + json.dumps(list(zip(bare, advised))))


if __name__ == "__main__":
    main()
