"""`--device cpu`: programs that die without a GPU give the values of the same programs written for the CPU."""

import json
import socket
from importlib.util import find_spec
from pathlib import Path

import pytest
import torch

from tests.processes import passes, python
from torchcompat.cli.program.failures import demands_a_gpu, failures_in
from torchcompat.patches import registry
from torchcompat.patches.torch.device.tensors import FACTORIES

from .on_cpu.spellings import STORIES

ERRORS = [text for patch in registry.patches if patch.group == "device" for text in patch.errors]


@pytest.fixture(scope="module")
def survey(tmp_path_factory):
    path = tmp_path_factory.mktemp("device") / "outcomes.json"
    done = python("-m", "tests.patches.torch.on_cpu.spellings", path)
    assert done.returncode == 0, done.stderr
    return json.loads(path.read_text())


@pytest.mark.parametrize("name", sorted(STORIES))
def test_hard_coded_cuda_runs_on_the_cpu(name, survey):
    assert survey["redirected"][name] is None, survey["redirected"][name]


@pytest.mark.skipif(torch.cuda.is_available(), reason="with a GPU they run bare")
@pytest.mark.parametrize("name", sorted(STORIES))
def test_enabling_the_group_without_a_device_leaves_an_error_that_the_records_know(name, survey):
    error = survey["bare"][name]
    assert error
    if not any(text in error for text in ERRORS):  # Two errors mean "no GPU" only in these files of torch.
        failure = failures_in(error)[-1]
        assert Path(failure.file).name in ("_utils.py", "streams.py") and demands_a_gpu(failure), error


def test_every_patch_fires_and_cuda_is_never_started(survey):
    assert len(survey["report"]) == 5
    assert all(state == "active" and fired for state, fired in survey["report"].values()), survey["report"]
    assert not survey["initialized"]


def test_no_device_restores_every_object(survey):
    assert survey["left"] == []


def test_every_documented_factory_is_listed():
    for path, owner in ("torch", torch), ("torch.Tensor", torch.Tensor.__mro__[1]):
        for name, value in list(vars(owner).items()):
            if (
                type(value) in (type(len), type(str.join))
                and name not in ("to", "cuda", "xpu", "ipu", "mtia", "obj")
                and name[0] != "_"
            ):
                signature = (value.__doc__ or "").strip().partition("\n\n")[0]
                assert "device=" not in signature or name in FACTORIES[path].split(), name


def test_two_spawned_processes_train_together_over_gloo(tmp_path):
    program = Path(__file__).with_name("on_cpu") / "two_processes.py"
    # On Windows gloo knows an interface by another name, and finds its own.
    names = [name for _, name in socket.if_nameindex() if name in ("lo", "lo0")]
    loopback = {"GLOO_SOCKET_IFNAME": names[0]} if names else {}
    done = python("-m", "torchcompat", "run", "--device", "cpu", program, tmp_path, **loopback)
    assert done.returncode == 0, done.stderr
    assert (tmp_path / "done0").exists() and (tmp_path / "done1").exists()


@pytest.mark.skipif(not find_spec("pytorch_lightning") or torch.cuda.is_available(), reason="needs Lightning, no GPU")
def test_lightning_trains_on_the_cpu_when_asked_for_gpus(tmp_path):
    source = """
        import pytest, torch, torchcompat
        import pytorch_lightning as pl

        class Line(pl.LightningModule):
            def __init__(self):
                super().__init__()
                self.slope = torch.nn.Parameter(torch.zeros(1, 1))

            def training_step(self, x, index):
                return ((x @ self.slope - 1.001) ** 2).sum()

            def configure_optimizers(self):
                return torch.optim.SGD(self.parameters(), 0.25)

        with pytest.raises(Exception, match="No supported gpu backend found"):
            pl.Trainer(accelerator="gpu")
        torchcompat.device("cpu")
        old = [{"gpus": 1}] if pl.__version__ < "2" else []
        for options in [{"accelerator": "gpu", "devices": 2, "precision": 16}, {"devices": [0]}, *old]:
            model = Line()
            trainer = pl.Trainer(max_epochs=1, logger=False, enable_checkpointing=False, **options)
            trainer.fit(model, torch.utils.data.DataLoader(torch.ones(1, 1)))
            assert abs(model.slope.item() - 0.5005) < 1e-6
    """
    passes(tmp_path, source)
