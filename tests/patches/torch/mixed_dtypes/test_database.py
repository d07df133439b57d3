"""The group changes no call of torch's operator database that works without it."""

import importlib.util

import pytest

import torchcompat
from tests.harm import database

pytestmark = [
    pytest.mark.releases(since="1.13"),
    pytest.mark.skipif(not importlib.util.find_spec("expecttest"), reason="needs torch 1.13 and expecttest"),
]


def wrapped_paths():
    """The database lists most ops under the name of the Python function that ends in the builtin."""
    plans = [plan for patch, plan in torchcompat.patches.registry.plans.items() if patch.group == "mixed-dtypes"]
    paths = {path for plan in plans for change in plan for path in change.paths}
    return sorted(paths | {"torch.nn.functional." + path.rpartition(".")[2] for path in paths})


def test_working_calls_keep_their_bits(request, mixed_dtypes):
    if not request.config.getoption("--exhaustive"):
        pytest.skip("takes minutes, so it runs only with --exhaustive")
    bare = database.run("bare", 1.0, wrapped_paths())
    verdicts = database.compare(bare, database.run("patched", 1.0, wrapped_paths(), TORCHCOMPAT_ENABLE="mixed-dtypes"))
    assert verdicts["FAULT: a working call changed"] == []
    assert len(verdicts["same value"]) > 10000
