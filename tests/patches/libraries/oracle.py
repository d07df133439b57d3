"""The cases of the neighbouring libraries. They work as in `tests.patches.torch.oracle`, but go by a library's release.

python -m tests.patches.libraries.oracle --record     store the values that the libraries here are native for
"""

import functools
import importlib
import importlib.util
import json
import pkgutil
import sys
from pathlib import Path

import numpy as np

from tests.patches.torch import oracle
from tests.tensors import RELEASE

EXPECTED = Path(__file__).with_name("expected")


def installed(*packages):
    return all(importlib.util.find_spec(package) is not None for package in packages)


def version(library):
    """From the name of its metadata, since importing librosa takes seconds."""
    spec = importlib.util.find_spec(library)
    folder = Path(spec.origin).parents[1 if spec.submodule_search_locations else 0]
    library = {"cv2": "opencv_python", "yaml": "pyyaml", "parselmouth": "praat_parselmouth"}.get(library, library)
    names = [path.name.lower() for path in folder.glob("*-*-info")]
    return next(
        name.split("-")[1].replace(".dist", "").replace(".egg", "")
        for name in names
        if name.replace("_headless", "").startswith(library.lower() + "-")
    )


def case(patch, native, needs="", since=None, reference=None, overlaps=(), written_for=None, skipped=()):
    """`native` is a library and the release that records the value, as "librosa 0.7".

    The case is left out before the library's release `since`, on its `skipped` series, or without the packages that
    it `needs`.
    """
    library, release = native.split()

    def mark(function):
        function.case = None
        is_installed = installed(library, *needs.split())
        if is_installed and not older(version(library), since or "0") and not version(library).startswith(skipped):
            name = "{}.{}".format(function.__module__.rpartition(".")[2], function.__name__)
            here = RELEASE if (version(library) + ".").startswith(release + ".") else None
            run, other = (each and functools.partial(digest_of, each) for each in (function, reference))
            function.case = oracle.Case(name, run, patch, here, other, overlaps, written_for)
        return function

    return mark


def older(first, second):
    from packaging.version import Version

    return Version(first) < Version(second)


def digest_of(function):
    return digest(function())


def digest(value):
    """A large array becomes its length and a few projections, in which every element counts."""
    if hasattr(value, "detach"):
        value = value.detach().numpy()
    if isinstance(value, (list, tuple)):
        return [digest(item) for item in value]
    if not isinstance(value, np.ndarray):
        return value.item() if isinstance(value, np.generic) else value
    flat = (np.stack([value.real, value.imag]) if np.iscomplexobj(value) else value).astype(float).ravel()
    if flat.size > 8:
        length, index = np.linalg.norm(flat) or 1.0, np.arange(flat.size)
        flat = np.array([np.log(length)] + [flat.dot(np.sin(k + index * index % 1009 * k)) / length for k in (1, 2, 3)])
    return {"type": str(value.dtype), "shape": list(value.shape), "values": flat.tolist()}


def load_cases():
    folder = Path(__file__).with_name("cases")
    modules = [
        importlib.import_module("tests.patches.libraries.cases." + m.name) for m in pkgutil.iter_modules([str(folder)])
    ]
    functions = [value for module in modules for value in vars(module).values() if type(value) is type(case)]
    return [function.case for function in functions if getattr(function, "case", None)]


if __name__ == "__main__":
    if sys.argv[1] == "--record":
        oracle.record(load_cases(), EXPECTED)
    else:
        # One process will do, which saves importing librosa thrice. torchcompat is first imported for "without".
        surveys = [oracle.survey(load_cases(), mode) for mode in ("bare", "without", "patched")]
        Path(sys.argv[1]).write_text(json.dumps({key: value for each in surveys for key, value in each.items()}))
