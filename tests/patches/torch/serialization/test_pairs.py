"""Files that each installed release really wrote, read by this one."""

import json

import pytest
import torch

import torchcompat
from tests.other_releases import INSTALLED, made_by
from tests.patches.torch.oracle import differences
from tests.processes import passes
from tests.tensors import identical, numbers

from . import specimens

pytestmark = pytest.mark.filterwarnings("ignore")


@pytest.fixture(scope="module", params=INSTALLED, ids=lambda path: path.name)
def written(request):
    return made_by(request.param, specimens)


def every_way(folder, name):
    paths = sorted(folder.glob(name + "-*.pt"))
    assert paths
    for path in paths:
        yield torch.load(path)
        with path.open("rb") as stream:
            yield torch.load(stream, "cpu", weights_only=False)


def test_data_arrives_whole(written):
    wanted = specimens.data()
    for loaded in every_way(written, "data"):
        assert all(identical(loaded[name], wanted[name]) for name in ("base", "view", "empty", "tagged"))
        assert all(map(identical, loaded["typed"], wanted["typed"]))
        assert numbers(loaded["mask"]) == numbers(wanted["mask"])
        assert isinstance(loaded["tagged"], torch.nn.Parameter)
        assert (loaded["torch"], loaded["plain"]) == (wanted["torch"], wanted["plain"])
        assert repr(loaded["numpy"]) == repr(wanted["numpy"])
        assert written.name.startswith("torch-" + ".".join(loaded["version"][0].split(".")[:2]))
        loaded["base"].zero_()
        assert not any(numbers(loaded["view"]))


def test_whole_modules_compute_what_they_did(written):
    torchcompat.trust(specimens.__name__)
    wanted = json.loads((written / "expected.json").read_text())
    for layers in every_way(written, "layers"):
        assert differences({name: specimens.behaviour(layer) for name, layer in layers.items()}, wanted) == []
        for conv in (layers["flow"].start, layers["stack"][0], layers["stack"][3]):
            torch.nn.utils.remove_weight_norm(conv)
        for name, layer in layers.items():
            assert repr(layer)
            layer.double().float().load_state_dict(layer.state_dict())
            assert differences(specimens.behaviour(layer)[:2], wanted[name][:2]) == []


@pytest.fixture(scope="module")
def resaved(tmp_path_factory):
    return tmp_path_factory.mktemp("resaved")


def test_what_was_read_can_be_saved(written, resaved):
    torchcompat.trust(specimens.__name__)
    content = [torch.load(written / name) for name in ("layers-default.pt", "data-default.pt")]
    del content[1]["torch"]  # 1.0 cannot pickle a dtype under pytest: it takes the first module that has `torch`.
    torch.save(content + [json.loads((written / "expected.json").read_text())], str(resaved / (written.name + ".pt")))
    assert b"torchcompat" not in (resaved / (written.name + ".pt")).read_bytes()


def test_bare_torch_opens_what_we_saved(resaved):
    layers = specimens.layers()
    behaviours = {name: specimens.behaviour(layer) for name, layer in specimens.layers().items()}
    torch.save([layers, None, behaviours], str(resaved / "own.pt"))
    source = """
        import glob, pickle, sys, torch
        from tests.patches.torch.serialization.specimens import behaviour
        from tests.patches.torch.oracle import differences

        for path in glob.glob("*.pt"):
            layers, _, wanted = torch.load(path, pickle_module=pickle)
            assert differences({name: behaviour(layer) for name, layer in layers.items()}, wanted) == [], path
        assert "torchcompat" not in sys.modules
    """
    passes(resaved, source)
