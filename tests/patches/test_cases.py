"""Each patch against the releases that have its behaviour natively. The cases are in `cases`."""

import json

import pytest

from torchcompat.engine import running
from torchcompat.patches import PATCHES

from ..processes import python
from .oracle import load_cases, recorded
from .verdicts import check_case, check_need

CASES = load_cases()
VALUES = recorded()


@pytest.fixture(scope="module")
def survey(tmp_path_factory):
    path = tmp_path_factory.mktemp("survey") / "outcomes.json"
    results = {}
    for mode in ("bare", "without", "patched"):
        done = python("-m", "tests.patches.oracle", mode, path)
        assert done.returncode == 0, done.stderr
        results.update(json.loads(path.read_text()))
    return results


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_case_gives_the_native_value(case, survey):
    check_case(case, survey, VALUES)


# These two groups replace what works on every release, and have test files of their own.
CURES = [patch for patch in PATCHES if patch.group not in ("fuse", "device")]


@pytest.mark.parametrize("patch", CURES, ids=lambda patch: patch.name)
def test_patch_is_active_if_and_only_if_needed(patch, survey):
    needed = check_need(patch, CASES, survey, VALUES)
    assert running(patch.releases) == needed, "the record names the wrong releases, or has no case"
