"""Each patch against the releases that have its behaviour natively. The cases are in `cases`."""

import json

import pytest
import torch

from tests.patches.verdicts import check_case, check_need, faults
from tests.processes import python
from torchcompat.engine.api import running
from torchcompat.patches import registry

from .oracle import load_cases, recorded

CASES = load_cases()
VALUES = recorded()


@pytest.fixture(scope="module")
def survey(tmp_path_factory):
    path = tmp_path_factory.mktemp("survey") / "outcomes.json"
    results = {}
    for mode in ("bare", "without", "patched"):
        done = python("-m", "tests.patches.torch.oracle", mode, path)
        assert done.returncode == 0, done.stderr
        results.update(json.loads(path.read_text()))
    return results


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_case_gives_the_native_value(case, survey):
    check_case(case, survey, VALUES)


# These name the CPU themselves, or do what bare torch refuses once CUDA is the default device.
ON_THE_CPU = """
    dtypes.cat_onto_an_empty_accumulator jit_api.trace_save_and_load linalg_generated.module_rectangles
    losses.regression_on_integer_durations moved.overrides_from_their_old_module serialization.archive_given_to_load
    serialization.views_of_one_storage_in_a_deflated_archive training.custom_function_casts_its_inputs
    training.loader_with_speed_hints
"""


@pytest.mark.cuda
@pytest.mark.skipif(not (torch.cuda.is_available() and hasattr(torch, "set_default_device")), reason="needs a GPU")
def test_cases_give_the_same_values_on_the_gpu(tmp_path):
    done = python("-m", "tests.patches.torch.oracle", "cuda", tmp_path / "outcomes.json")
    assert done.returncode == 0, done.stderr
    outcomes = json.loads((tmp_path / "outcomes.json").read_text())["cuda"]
    found = {
        name: faults(outcome, VALUES[name]) for name, outcome in outcomes.items() if name not in ON_THE_CPU.split()
    }
    assert {name: each[0] for name, each in found.items() if each} == {}


# These groups replace what works on every release, and have test files of their own.
OTHERS = "fuse", "device", "guards", "cudnn", "gpu", "onnx"
CURES = [patch for patch in registry.patches if patch.library == "torch" and patch.group not in OTHERS]


@pytest.mark.parametrize("patch", CURES, ids=lambda patch: patch.name)
def test_patch_is_active_if_and_only_if_needed(patch, survey):
    needed = check_need(patch, CASES, survey, VALUES)
    assert running(patch.releases) == needed, "the record names the wrong releases, or has no case"
