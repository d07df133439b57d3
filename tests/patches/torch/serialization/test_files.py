"""Damaged files, mistakes, and layers with options that this release lacks."""

import copy
import io
import pickle
import zipfile

import numpy as np
import pytest
import torch
from torch import nn

import torchcompat
from tests.tensors import RELEASE, identical, signal

from .files import saved

pytestmark = pytest.mark.releases(ci="1.0 1.2 1.6 1.8 1.13 2.16")


@pytest.mark.parametrize(
    "content, finding",
    [
        (b"", "is empty"),
        (b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 1\n", "Git LFS pointer"),
        (b"\n<!DOCTYPE html><html><title>Virus scan warning</title></html>", "HTML page"),
        (b"<html><body>404</body></html>", "HTML page"),
    ],
)
@pytest.mark.parametrize("weights_only", [None, True, False])
def test_what_came_in_place_of_a_checkpoint_is_named(content, finding, weights_only, tmp_path):
    (tmp_path / "model.pt").write_bytes(content)
    with pytest.raises(Exception, match="model.pt' .*" + finding):
        torch.load(tmp_path / "model.pt", weights_only=weights_only)


@pytest.mark.parametrize("zipped", [True, False], ids=["zip", "pre-zip"])
def test_a_file_cut_anywhere_is_named_as_truncated(zipped, tmp_path):
    content, path = saved({"best": np.float32(1), "weight": signal(40)}, zipped), tmp_path / "model.pt"
    for length in [*range(1, len(content), 13), len(content) - 1]:
        path.write_bytes(content[:length])
        for source in (path, io.BytesIO(content[:length])):
            with pytest.raises(Exception, match="is truncated"):
                torch.load(source)


def test_the_error_keeps_its_type():
    for content in (b"", b"<html>", saved(signal(2))[:-30]):
        with pytest.raises(Exception, match="torch said") as ours:
            torch.load(io.BytesIO(content))
        with pytest.raises(type(ours.value)):
            torchcompat.original(torch.load)(io.BytesIO(content))


@pytest.mark.parametrize("zipped", [True, False], ids=["zip", "pre-zip"])
def test_mistakes_still_raise(zipped, tmp_path):
    content = saved([np.float32(1), signal(2)], zipped)
    with pytest.raises(FileNotFoundError):
        torch.load(tmp_path / "missing.pt")
    with pytest.raises(TypeError):
        torch.load(io.BytesIO(content), map_locatoin="cpu")
    with pytest.raises(RuntimeError, match="pickl?e_module"):
        torch.load(io.BytesIO(content), pickle_module=pickle, weights_only=True)
    with pytest.raises(AssertionError if RELEASE[:2] == (2, 1) else RuntimeError) as error:  # 2.1 takes it for an HPU.
        torch.load(io.BytesIO(content), map_location="nowhere")
    assert "truncated" not in str(error.value)


def test_checkpoints_follow_one_another_in_a_stream():
    stream = io.BytesIO(saved(signal(2), zipped=False) + saved([np.int8(3)], zipped=False))
    assert identical(torch.load(stream), signal(2)) and torch.load(stream) == [3]
    with pytest.raises(Exception, match="nothing left to read"):
        torch.load(stream)


@pytest.mark.releases(before="1.5", reason="the zip reader is torch's own here")
def test_a_short_storage_in_a_zip_file_is_refused():
    shortened = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(saved(signal(4)))) as whole, zipfile.ZipFile(shortened, "w") as archive:
        for name in whole.namelist():
            archive.writestr(name, whole.read(name)[: 8 if "/data/" in name else None])
    with pytest.raises(RuntimeError, match="wrong size"):
        torch.load(io.BytesIO(shortened.getvalue()))


@pytest.mark.parametrize("name", [s.name for s in torchcompat.report() if s.name.startswith("load-")])
def test_the_order_of_the_patches_does_not_matter(name):
    torchcompat.disable(name)
    torchcompat.enable(name)
    for zipped in (True, False):
        for options in ({}, {"weights_only": False, "encoding": "latin1", "mmap": False}):
            assert torch.load(io.BytesIO(saved([np.int8(3)], zipped)), **options) == [3]
        with pytest.raises((pickle.UnpicklingError, RuntimeError), match="Weights only|weights_only"):
            torch.load(io.BytesIO(saved([np.int8(3)], zipped)), weights_only=True)


def test_a_copy_of_a_layer_gains_nothing():
    for layer in (nn.Conv1d(1, 1, 1), nn.LSTM(1, 1), nn.ReLU(), nn.PReLU(), nn.ParameterList(), nn.AvgPool2d(1)):
        assert set(vars(copy.deepcopy(layer))) == set(vars(layer))


@pytest.mark.releases(before="1.10", reason="this release has the option")
def test_an_option_from_a_later_release_is_not_dropped_in_silence():
    loss = nn.CrossEntropyLoss()
    loss.label_smoothing = 0.1
    with pytest.raises(RuntimeError, match="no option label_smoothing"):
        pickle.loads(pickle.dumps(loss))
