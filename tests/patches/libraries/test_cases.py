"""Each patch against the releases of its library that have the behaviour natively. The cases are in `cases`."""

import json
import shutil

import pytest

from tests.patches.torch.oracle import recorded
from tests.patches.verdicts import check_case, check_need
from tests.processes import python
from torchcompat.patches import registry

from .oracle import EXPECTED, installed, load_cases, version

CASES = load_cases()
VALUES = recorded(EXPECTED)
CURES = [patch for patch in registry.patches if patch.group == "neighbours" and installed(patch.library)]


@pytest.fixture(scope="module")
def survey(tmp_path_factory):
    path = tmp_path_factory.mktemp("survey") / "outcomes.json"
    done = python("-m", "tests.patches.libraries.oracle", path, MPLBACKEND="Agg")
    assert done.returncode == 0, done.stderr
    return json.loads(path.read_text())


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_case_gives_the_native_value(case, survey):
    check_case(case, survey, VALUES)


@pytest.mark.parametrize("patch", CURES, ids=lambda patch: patch.name)
def test_patch_is_active_if_and_only_if_needed(patch, survey):
    if patch.name == "torchaudio-files" and installed("torchcodec") and shutil.which("ffmpeg"):
        pytest.skip("with FFmpeg, torchcodec does the work")
    needed = check_need(patch, CASES, survey, VALUES)
    if patch.name != "librosa-kaiser" or not installed("resampy"):
        assert patch.releases.include(version(patch.library)) == needed, "the record names the wrong releases"
