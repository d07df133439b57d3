"""Each patch against the releases of its library that have the behaviour natively. The cases are in `cases`."""

import json

import pytest

from torchcompat.neighbours import PATCHES

from ..patches.oracle import differences, recorded
from ..processes import python
from .oracle import EXPECTED, installed, load_cases, version

CASES = load_cases()
VALUES = recorded(EXPECTED)
CURES = [patch for patch in PATCHES if patch.group == "neighbours" and installed(patch.library)]


@pytest.fixture(scope="module")
def survey(tmp_path_factory):
    path = tmp_path_factory.mktemp("survey") / "outcomes.json"
    done = python("-m", "tests.neighbours.oracle", path, MPLBACKEND="Agg")
    assert done.returncode == 0, done.stderr
    return json.loads(path.read_text())


def faults(outcome, case):
    return [outcome["error"]] if "error" in outcome else differences(outcome["value"], VALUES[case.name])


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_case_gives_the_native_value(case, survey):
    assert faults(survey["patched"][case.name], case) == []
    if case.name in survey["native"]:
        assert faults(survey["native"][case.name], case) == [], "the stored value is not this release's"
    if "value" in survey["bare"][case.name] and not case.written_for:
        assert survey["patched"][case.name] == survey["bare"][case.name], "a working call changed"


@pytest.mark.parametrize("patch", CURES, ids=lambda patch: patch.name)
def test_patch_is_active_if_and_only_if_needed(patch, survey):
    own = [case for case in CASES if case.patch == patch.name]
    errors = [fault for case in own for fault in faults(survey["without"][case.name], case)]
    assert (patch.name in survey["active"]) == bool(errors)
    assert (survey["fired"][patch.name] > 0) == bool(errors)
    if patch.name != "librosa-kaiser" or not installed("resampy"):
        assert patch.releases.include(version(patch.library)) == bool(errors), "the record names the wrong releases"
    if errors and patch.errors:
        assert any(text in error for text in patch.errors for error in errors), "the record lacks this error"
