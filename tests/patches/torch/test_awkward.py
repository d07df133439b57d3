"""A rescued call gives what some real release gives bare: values, dtypes and gradients. What all refuse, we refuse."""

import json
import math
import re

import pytest

import torchcompat  # noqa: F401
from tests.matrix import RELEASES
from tests.other_releases import INSTALLED, made_by
from tests.tensors import RELEASE

from . import awkward

pytestmark = [
    pytest.mark.releases(ci="1.0 1.2 1.6 1.8 1.13 2.16"),
    pytest.mark.skipif(len(INSTALLED) < len(RELEASES), reason="needs the whole matrix"),
]

#: Where we differ: the calls, and the first release on which we no longer do.
KNOWN = {
    r"^t\(.*\) - \(t": (9, 9),  # No release took a comparison from another dtype, so it is widened.
    r"gesv\(s\(\d+, \[3\]\), .*\.t\(\)|potrf.*False , out": (9, 9),  # 1.0 fails on these by accident.
    r"clip.*uint8.* -": (1, 7),  # No two releases agree on a bound that uint8 cannot hold. test_tensors.py has ours.
    r"\.t\(\)\.masked_select": (2, 1),  # torch takes the bool mask itself, and its own backward is wrong.
    r"\[0, 3\]|\(1,0\)": (1, 9),  # Old kernels check nothing of an empty tensor, and record no gradient for it.
    r"^(torch.(multiply|subtract|square|diff|where)|own|t\(\d+, \[\]).* [<>] [02]\)": (1, 2),  # No bool there.
}


@pytest.fixture(scope="module")
def count(request):
    return 200 if request.config.getoption("--exhaustive") else 25


@pytest.fixture(scope="module")
def bare(count):
    return {
        path.name: json.loads((made_by(path, awkward, str(count)) / "outcomes.json").read_text()) for path in INSTALLED
    }


def same(ours, theirs):
    if isinstance(ours, list) and isinstance(theirs, list):
        return len(ours) == len(theirs) and all(map(same, ours, theirs))
    if isinstance(ours, float) and isinstance(theirs, float):
        return math.isclose(ours, theirs, rel_tol=1e-3, abs_tol=1e-4) or (ours != ours and theirs != theirs)
    return ours == theirs


def agrees(ours, theirs):
    """A gradient is compared where they have one, and it and the results are finite."""
    rows = [*(theirs[1] or ()), *(each[2] for each in theirs[0])]
    has_gradient = theirs[1] is not None and all(math.isfinite(value) for row in rows for value in row)
    return same(ours[0], theirs[0]) and (not has_gradient or same(ours[1], theirs[1]))


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("form", awkward.FORMS, ids=str.strip)
def test_rescue_gives_a_native_result(form, bare, count):
    here = [each for name, each in bare.items() if name.startswith("torch-{}.{}.".format(*RELEASE))]
    faults = []
    for call in awkward.calls(form, count):
        ours = awkward.outcome(call)
        works = [each[call] for each in here if isinstance(each[call], list)]
        native = works or [each[call] for each in bare.values() if isinstance(each[call], list)]
        if not works and any(until > RELEASE and re.search(calls, call) for calls, until in KNOWN.items()):
            continue
        if isinstance(ours, str) and works or not (isinstance(ours, str) or any(agrees(ours, n) for n in native)):
            faults.append("{} gives {!r:.150}, not {!r:.150}".format(call, ours, native[-1:] or "an error"))
    assert not faults, "\n".join(faults)
    assert any(isinstance(each[call], list) for each in bare.values() for call in awkward.calls(form, count))
