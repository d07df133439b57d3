"""Each row of a record is its own test. A release that has the old name natively proves the row's value."""

import importlib

import numpy as np
import pytest
import torch

import torchcompat
from torchcompat.engine import ledger
from torchcompat.engine.api import Keyword, Moved, Releases, running
from torchcompat.engine.supplies import module_of, resolve
from torchcompat.engine.wrapper import innermost
from torchcompat.source.paths import expand

from .libraries.oracle import installed

pytestmark = pytest.mark.filterwarnings("ignore")
ROWS = [
    (p, row)
    for p in torchcompat.patches.registry.patches
    for row in p.rows
    if p.library == "python" or installed(p.library)
]
NAMES = [
    pytest.param(patch, row, home, old, new, id=home + "." + old)
    for patch, row in ROWS
    if isinstance(row, Moved)
    for home in row.owners
    for old, new in row.names.items()
    if home != "librosa.display" or installed("matplotlib")
]
KEYWORDS = [
    pytest.param(row, path, id=path + ":" + row.old)
    for _, row in ROWS
    if isinstance(row, Keyword)
    for path in expand(row.paths)
]
VECTOR, MATRIX = np.array([3.0, 0.5, 2.0]), np.array([[2.0, 1.0], [0.5, 3.0]])
SAMPLES = (VECTOR,), (MATRIX,), (5,), (VECTOR, VECTOR), (5, 2)
#: These write files, draw random numbers or leave memory as it is.
UNREPEATABLE = (
    "save savetxt savez load loadtxt rand randn rand_like randn_like empty ndarray set_deterministic waveplot "
    "clock openfp"
)


def exists(path):
    try:
        return resolve(path) is not None
    except (ImportError, AttributeError):
        return False


def results(function):
    for sample in SAMPLES:
        try:
            yield function(*(each.copy() if hasattr(each, "copy") else each for each in sample))
        except Exception:
            yield None


@pytest.mark.parametrize("patch, row, home, old, new", NAMES)
def test_moved_name(patch, row, home, old, new):
    module = importlib.import_module(home) if module_of(home + ".name") == home else resolve(home)
    is_ours = home + "." + old in ledger.supplied or old not in dir(module)
    if running(row.releases, patch.library):
        value = getattr(module, old)
        assert not is_ours or innermost(value) is innermost(resolve(new))
    elif not is_ours and running(Releases(before=row.releases.since), patch.library) and new[0] != "." and exists(new):
        native, ours = getattr(module, old), resolve(new)
        if not callable(native):
            np.testing.assert_equal(ours, native)
        elif native is not ours and old not in UNREPEATABLE.split():
            for theirs, mine in zip(results(native), results(ours)):
                if theirs is not None:
                    pairs = zip(mine, theirs) if isinstance(theirs, tuple) else [(mine, theirs)]
                    assert all(np.allclose(*pair, equal_nan=True) for pair in pairs)
    elif is_ours and old in dir(module):
        pytest.fail("supplied on a release that the row leaves out")


@pytest.mark.parametrize("row, path", KEYWORDS)
def test_renamed_keyword(row, path):
    function = getattr(torch.Tensor, path.rpartition(".")[2]) if ".Tensor." in path else resolve(path)
    args, kwargs = eval("(lambda *a, **k: (a, k))({})".format(row.example), {"x": torch.from_numpy(MATRIX)})
    got, value = function(*args, **kwargs), kwargs.pop(row.old)
    kwargs.update({row.new: value if row.times == 1 else value * row.times} if row.new else {})
    expected = torchcompat.original(function)(*args, **kwargs)
    assert repr(got) == repr(expected)
