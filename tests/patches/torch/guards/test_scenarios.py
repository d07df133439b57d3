import json

import pytest

from tests.processes import python

from .scenarios import load

pytestmark = pytest.mark.releases(ci="1.0 1.2 1.6 1.8 1.13 2.16")


@pytest.fixture(scope="module")
def outcomes(tmp_path_factory):
    path = tmp_path_factory.mktemp("guards") / "outcomes.json"
    done = python("-m", "torchcompat", "run", "--guard", "-m", "tests.patches.torch.guards.scenarios", path)
    assert done.returncode == 0, done.stderr
    return json.loads(path.read_text())


@pytest.mark.parametrize(
    "name", [pytest.param(name, marks=[pytest.mark.cuda] if name.endswith("-cuda") else []) for name in load()]
)
def test_scenario(name, outcomes):
    outcome, detail = outcomes[name]
    if outcome == "skipped":
        pytest.skip(detail)
    assert outcome == "passed", detail
