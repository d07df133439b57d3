"""The table of packages, and the names of lists."""

import sys
from importlib.util import find_spec

import pytest

from torchcompat.source import lists
from torchcompat.source.distributions import LEFT_PYTHON, distribution_of, series_for


def test_an_import_gives_a_distribution_only_through_the_table():
    paths = ["sklearn.metrics", "torch.utils.tensorboard.SummaryWriter", "torch.utils", "python_speech_features"]
    assert list(map(distribution_of, paths)) == ["scikit-learn", "tensorboard", "torch", "python-speech-features"]
    assert not any(map(distribution_of, ["utils", "hparams", "apex", "monotonic_align", "text", "google"]))


def test_each_module_left_python_when_the_table_says():
    for module, python in LEFT_PYTHON.items():
        if module in ("nis", "ossaudiodev") and sys.version_info < (3, 10):  # A build may lack them.
            continue
        is_there = module in sys.stdlib_module_names if sys.version_info >= (3, 10) else bool(find_spec(module))
        assert is_there == (sys.version_info < tuple(map(int, python.split(".")))), module


def test_the_series_that_came_with_a_torch():
    assert [series_for("torchaudio", torch) for torch in ((1, 8), (2, 1))] == ["<0.9", "<2.2"]
    assert [series_for(name, (2, 1)) for name in ("torchvision", "librosa")] == ["<0.17", None]


@pytest.mark.parametrize("kind, names", [
    (lists.PIP, "requirements.txt Requirement.TXT dev-requirements.in extra-req.txt requirements/gpu.txt"),
    (lists.CONDA, "environment.yml env_gpu.yaml conda.yaml py37env.yml"),
    (None, "envelope.yaml config.yaml freq.txt requirements.md train.txt"),
])  # fmt: skip
def test_the_names_of_lists(kind, names):
    assert {lists.kind_of(name) for name in names.split()} == {kind}
