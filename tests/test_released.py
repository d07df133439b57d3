"""Files that release 0.1.0 stored, and the names under which what we supply is stored today."""

import inspect
import pickle
import pickletools

import pytest
import torch
import torch.nn.functional as F

import torchcompat
from benchmarks import results
from torchcompat import ops, pickled
from torchcompat.engine.api import find

from .processes import ROOT
from .tensors import RELEASE, close

pytestmark = pytest.mark.filterwarnings("ignore")
FILES = ROOT / "tests" / "released"
#: A file from torch 2.16 has options and layers that old releases lack.
WRITERS = ["1.6"] * (RELEASE >= (1, 6)) + ["2.16"] * (RELEASE >= (1, 13))
OPERATIONS = [ops.fused_add_tanh_sigmoid_multiply, ops.snake, ops.l1_loss, ops.flatten_dense_tensors]


@pytest.mark.parametrize("writer", WRITERS)
def test_training_checkpoint(writer, monkeypatch):
    monkeypatch.setattr("torchcompat.engine.settings.trusted", {"torch"})  # It holds whole layers.
    saved = torch.load(FILES / "training-{}.pt".format(writer))
    model, optimizer = saved["model"], saved["optimizer"]
    assert close(model(saved["input"]), saved["output"])
    assert optimizer.param_groups[0]["params"][0] is next(model.parameters()) and len(optimizer.state) == 3
    assert saved["hparams"].values() == {"sizes": [1, 2], "name": None}
    assert (saved["args"].rate, saved["best"], saved["scheduler"]["step_size"]) == (22050, 0.5, 10)


@pytest.mark.parametrize("writer", WRITERS)
def test_saved_functions(writer):
    loaded = torch.load(FILES / "functions-{}.pt".format(writer), weights_only=False)
    assert loaded[:2] == [F.l1_loss, torch.stft] and loaded[3:] == OPERATIONS


@pytest.mark.releases(since="2.6", reason="a plain load is plain pickle here")
def test_saved_functions_need_trust_in_themselves_alone(monkeypatch):
    names = {"torch.nn.functional.l1_loss", "torch.functional.stft", "torch.rfft"}
    monkeypatch.setattr("torchcompat.engine.settings.trusted", names)
    torchcompat.trust(*["{0.__module__}.{0.__name__}".format(each) for each in OPERATIONS])
    assert torch.load(FILES / "functions-2.16.pt") == [F.l1_loss, torch.stft, torch.rfft, *OPERATIONS]


def test_baseline():
    assert list(results.load(FILES / "baseline.json")["races"]) == ["gate 12x512x2000 forward"]


def modules_named_by(value):
    return {name.split()[0] for code, name, _ in pickletools.genops(pickle.dumps(value, 2)) if code.name == "GLOBAL"}


def test_our_own_classes_and_functions_keep_their_pickled_names():
    assert [modules_named_by(each) for each in OPERATIONS] == [
        {"torchcompat.ops." + name} for name in ("_gate", "_snake", "_losses", "_flatten")
    ]
    assert all(modules_named_by(getattr(pickled, name)) == {"torchcompat.pickled"} for name in pickled.__all__)


def test_what_we_put_into_a_library_is_pickled_under_that_library():
    plans = [plan for patch, plan in torchcompat.patches.registry.plans.items() if patch.active]
    paths = {path for plan in plans for change in plan for path in change.paths}
    values = {path: find(path) for path in paths if not path.startswith("torchcompat") and "__" not in path}
    values = {path: value for path, value in values.items() if inspect.isclass(value) or inspect.isroutine(value)}
    named = {
        path: {name for name in modules_named_by(value) if "torchcompat" in name} for path, value in values.items()
    }
    assert len(named) > 30 and {path: names for path, names in named.items() if names} == {}
