"""Cases, and the values that a release with the native behaviour gives for them.

A case is user code that knows nothing of torchcompat. Its expected value is recorded on bare
torch: from the case itself on the release `native`, or from its `reference` if none runs it.

    python -m tests.patches.torch.oracle --record [MODULE ...]     store the values that this release is native for
"""

import importlib
import importlib.util
import json
import math
import os
import pkgutil
import sys
import tempfile
import warnings
from collections import namedtuple
from pathlib import Path

import torch

from tests.tensors import RELEASE, as_a_new_program, numbers

EXPECTED = Path(__file__).with_name("expected")
Case = namedtuple("Case", "name run patch native reference overlaps written_for")


def case(patch, native, reference=None, since=(1, 0), package=None, overlaps=(), written_for=None, but=None):
    """`patch` is the one under test, and `overlaps` are others that happen to fix this case too.

    The case is left out before `since`, on the release `but`, or without `package`.
    It runs with the release `written_for` declared.
    """

    def mark(function):
        name = "{}.{}".format(function.__module__.rpartition(".")[2], function.__name__)
        applies = since <= RELEASE != but and (package is None or importlib.util.find_spec(package) is not None)
        function.case = Case(name, function, patch, native, reference, overlaps, written_for) if applies else None
        return function

    return mark


def load_cases():
    folder = Path(__file__).with_name("cases")
    modules = [
        importlib.import_module("tests.patches.torch.cases." + m.name) for m in pkgutil.iter_modules([str(folder)])
    ]
    functions = [value for module in modules for value in vars(module).values() if type(value) is type(case)]
    return [function.case for function in functions if getattr(function, "case", None)]


def as_data(value):
    if isinstance(value, torch.Tensor):
        real = torch.view_as_real(value.detach().clone()) if "complex" in str(value.dtype) else value
        return {"dtype": str(value.dtype)[len("torch.") :], "shape": list(value.shape), "values": numbers(real)}
    if isinstance(value, dict):
        return {key: as_data(item) for key, item in value.items()}
    return [as_data(item) for item in value] if isinstance(value, (list, tuple)) else value


def outcome(function):
    """{"value": ...} or {"error": ...}, from a call in an empty folder."""
    before = os.getcwd()
    as_a_new_program()
    with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings():
        warnings.simplefilter("ignore")
        os.chdir(folder)
        try:
            return {"value": as_data(function())}
        except Exception as error:
            return {"error": "{}: {}".format(type(error).__name__, error)}
        finally:
            os.chdir(before)


def differences(got, want, tolerance=2e-4, where="value"):
    if isinstance(got, dict) and isinstance(want, dict) and set(got) == set(want):
        tolerance = {"float16": 3e-3, "bfloat16": 2e-2}.get(str(want.get("dtype")), tolerance)
        return [d for key in want for d in differences(got[key], want[key], tolerance, "{}.{}".format(where, key))]
    if isinstance(got, list) and isinstance(want, list) and len(got) == len(want):
        pairs = enumerate(zip(got, want))
        return [d for i, (g, w) in pairs for d in differences(g, w, tolerance, "{}[{}]".format(where, i))]
    if isinstance(got, float) and isinstance(want, float):
        same = math.isclose(got, want, rel_tol=tolerance, abs_tol=tolerance)
    else:
        same = type(got) is type(want) and got == want
    return [] if same else ["{} is {!r:.300}, expected {!r:.300}".format(where, got, want)]


def recorded(folder=EXPECTED):
    return {name: value for path in folder.glob("*.json") for name, value in json.loads(path.read_text()).items()}


def record(cases, folder=EXPECTED):
    stored, touched = recorded(folder), set()
    for name, result in survey([each for each in cases if each.native == RELEASE], "bare")["native"].items():
        if "error" in result:
            sys.exit("{} fails on its native release: {}".format(name, result["error"]))
        stored[name] = json.loads(json.dumps(result["value"]), parse_float=lambda text: float("%.6g" % float(text)))
        touched.add(name.partition(".")[0])
    for module in touched:
        names = sorted(name for name in stored if name.startswith(module + "."))
        rows = ["{}: {}".format(json.dumps(name), json.dumps(stored[name], separators=",:")) for name in names]
        (folder / (module + ".json")).write_text("{\n" + ",\n".join(rows) + "\n}\n")


def survey(cases, mode):
    """Every case on "bare" torch, "without" its own patch, or "patched", or patched on "cuda".

    Each mode needs a fresh process: TorchScript caches functions, and optimizes them as they run.
    """
    if mode == "bare":
        bare = {each.name: outcome(each.run) for each in cases}
        native = {c.name: outcome(c.reference) if c.reference else bare[c.name] for c in cases if c.native == RELEASE}
        return {"bare": bare, "native": native}
    import torchcompat

    if mode == "cuda":
        torch.set_default_device("cuda")
        torch.backends.cudnn.allow_tf32 = False
    results, active = {}, set()
    defaults = {status.name for status in torchcompat.report() if status.state != "disabled"}
    for each in cases:
        torchcompat.written_for("none," + each.written_for if each.written_for else None)
        torchcompat.enable(each.patch)
        active.update(s.name for s in torchcompat.report() if s.name == each.patch and s.state == "active")
        if mode == "without":
            torchcompat.disable(each.patch, *each.overlaps)
        results[each.name] = outcome(each.run)
        if each.patch not in defaults:
            torchcompat.disable(each.patch)
        torchcompat.enable()
    return {mode: results, "active": sorted(active), "fired": {s.name: s.fired for s in torchcompat.report()}}


if __name__ == "__main__":
    if sys.argv[1] == "--record":
        record([each for each in load_cases() if not sys.argv[2:] or each.name.partition(".")[0] in sys.argv[2:]])
    else:
        Path(sys.argv[2]).write_text(json.dumps(survey(load_cases(), sys.argv[1])))
