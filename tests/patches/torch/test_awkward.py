"""A call that some real release takes bare must be rescued, and give that release's values, dtypes and gradients.

What all refuse, we refuse.
"""

import json
import math
import re
from collections import namedtuple

import pytest

import torchcompat  # noqa: F401
from tests.processes import python
from tests.tensors import RELEASE

from . import awkward, awkward_record

pytestmark = [pytest.mark.releases(ci="1.0 1.2 1.6 1.8 1.13 2.16"), pytest.mark.filterwarnings("ignore")]

ALWAYS = (9, 9)
#: Where a rescue gives another result: the calls, and the first release on which it no longer does.
KNOWN = {
    r"^t\(.*\) - \(t": ALWAYS,  # No release took a comparison from another dtype, so it is widened.
    r"gesv\(s\(\d+, \[3\]\), .*\.t\(\)|potrf.*False , out": ALWAYS,  # 1.0 fails on these by accident.
    r"clip.*uint8.* -": (1, 7),  # No two releases agree on a bound that uint8 cannot hold. test_tensors.py has ours.
    r"\.t\(\)\.masked_select": (2, 1),  # torch takes the bool mask itself, and its own backward is wrong.
    r"\[0, 3\]": (1, 9),  # Old kernels check nothing of an empty tensor, and record no gradient for it.
    r"^(torch.(multiply|subtract|square|diff|where)|own|t\(\d+, \[\]).* [<>] [02]\)": (1, 2),  # No bool there.
}

#: `calls` and `error` are patterns, and both must match.
Refusal = namedtuple("Refusal", "calls error before")
#: The calls that some release takes, and that we leave an error.
REFUSED = [
    # 1.0 wrapped these round in uint8, or cut the number to an integer, which nobody meant.
    Refusal(r"^-\(1 - ", "Negation|neg_cpu", ALWAYS),
    Refusal(r"[<>] [02]\) - (-|\d\.5)|^(-[\d.]+|\d\.5) - \(t", "Subtraction", ALWAYS),
    # Up to 1.2 a float without dimensions was cut to an integer here.
    Refusal(r"^own\(.*int.*_\(t\(\d+, \[\], 'float", "can't be cast to the desired output", ALWAYS),
    # Its meaning changed, so only a declared release can say which is wanted.
    Refusal(r"int.* / .*int", "Integer division of tensors", (1, 7)),
    # They came in 1.7, which takes few integers or none.
    Refusal(r"arc(sin|cos|tan)\(.*int", "not implemented for", (1, 7)),
    Refusal(r"linalg\.norm.*int", "Expected a floating point tensor", (1, 7)),
    # Some releases ignore the dtype of `out`, or cast to it. We ask for the result's own.
    Refusal(r"(qr|matrix_rank)\(.*out=", "Expected out to have dtype", ALWAYS),
    Refusal(r"(cat|concatenate|stack)\(.*out=", "Expected object of scalar type|expected dtype", (1, 6)),
    # Later releases give inf for a singular matrix, and cast a right-hand side. The older solver does neither.
    Refusal(r"solve_triangular", "it is singular|the matrix's dtype", (1, 11)),
    # The kernel or the derivative that would do the work is missing.
    Refusal(r"absolute.*uint8", "_th_abs_out is not implemented", (1, 1)),
    Refusal(r"torch\.lu\(", "only implemented for square matrices", (1, 1)),
    Refusal(r"torch\.diff\(\(", "comparisons are uint8", (1, 2)),
    Refusal(r"where\(.*[<>] [02]\)\)$", "not implemented for 'Bool'", (1, 8)),
    Refusal(r" % .*float", "the derivative for 'other' is not implemented", (1, 11)),
    # torch has the feature, so nothing wraps it, and falls short on these.
    Refusal(r"fmod\(", "can't be cast to the desired output|needs_dynamic_casting", (1, 8)),
    Refusal(r"divide\(.*rounding_mode.*out=", "argument 'other' .* must be Tensor", (1, 13)),
]
#: What bare torch says of a function that it lacks. From 1.8 `torch.fft` is a module.
LACKS_THE_FUNCTION = "has no attribute|removed|'module' object is not callable"


@pytest.fixture(scope="module")
def count(request):
    is_exhaustive = request.config.getoption("--exhaustive") and awkward_record.HAS_ALL_RELEASES
    return 200 if is_exhaustive else awkward_record.COUNT


@pytest.fixture(scope="module")
def native(count):
    return awkward_record.recorded() if count == awkward_record.COUNT else awkward_record.measured(count)


@pytest.fixture(scope="module")
def bare(count, tmp_path_factory):
    folder = tmp_path_factory.mktemp("bare")
    done = python("-m", awkward.__name__, folder, count)
    assert done.returncode == 0, done.stderr
    return json.loads((folder / "outcomes.json").read_text())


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


def is_a_negative_difference(call):
    """With a comparison in it, that was 255 on 1.0. The same call on integers says whether it is."""
    on_integers, comparisons = re.subn(r"(\(t\([^()]*\) [<>] [02]\))", r"\1.long()", call)
    if not (comparisons and " - " in call):
        return False
    outcome = awkward.outcome(on_integers)
    return isinstance(outcome, list) and any(value < 0 for _, _, values in outcome[0] for value in values)


def may_be_refused(form, call, error, bare_error):
    has_the_function = form in awkward.NAME_FORMS and not re.search(LACKS_THE_FUNCTION, bare_error)
    if has_the_function:  # Then its limits are torch's own. The later lines are a stack trace.
        return error.splitlines()[0] == bare_error.splitlines()[0]
    if "Subtraction" in error and is_a_negative_difference(call):
        return True
    return any(
        each.before > RELEASE and re.search(each.calls, call) and re.search(each.error, error) for each in REFUSED
    )


def is_right(form, call, ours, bare, native):
    """`ours` and `bare` are outcomes on this release. `native` has the results of the releases that take the call."""
    if isinstance(bare, list):
        return isinstance(ours, list) and agrees(ours, bare)
    if isinstance(ours, str):
        return not native or may_be_refused(form, call, ours, bare)
    is_known = any(before > RELEASE and re.search(calls, call) for calls, before in KNOWN.items())
    return is_known or any(agrees(ours, result) for result in native)


def test_the_record_has_these_calls(count, native):
    calls = {call for form in awkward.FORMS for call in awkward.calls(form, count)}
    assert calls == set(native), "run python -m tests.patches.torch.awkward_record"


@pytest.mark.parametrize("form", awkward.FORMS, ids=str.strip)
def test_rescue_gives_a_native_result(form, count, bare, native):
    calls, faults = awkward.calls(form, count), []
    for call in calls:
        ours = awkward.outcome(call)
        if not is_right(form, call, ours, bare[call], native[call]):
            wanted = [bare[call]] if isinstance(bare[call], list) else native[call]
            faults.append("{} gives {!r:.150}, not {!r:.150}".format(call, ours, wanted[-1:] or "an error"))
    assert not faults, "\n".join(faults)
    assert any(native[call] for call in calls)
