import pytest

from .conftest import codes, lines
from .test_files import notebook

pytestmark = pytest.mark.releases(ci="1.0 1.2 1.8 2.16")


@pytest.mark.parametrize(
    "name, text, release",
    [
        ("requirements.txt", "torchvision==0.5\n# torch==1.1\npytorch-lightning==1.2\ntorch == 1.4.0+cu92", "1.4"),
        ("requirements.txt", "Torch<2,>=1.10", "1.10"),
        ("requirements.txt", "numpy\r\ntorch~=1.7.1\r\n".encode("utf-16"), "1.7"),
        ("requirements/gpu.txt", "https://example.org/torch-1.0.1.post2-cp36-cp36m-linux_x86_64.whl", "1.0"),
        ("setup.py", "setup(install_requires=['torch>=1.5'])", "1.5"),
        ("setup.cfg", "[options]\ninstall_requires =\n  torch==1.8.*", "1.8"),
        ("pyproject.toml", 'dependencies = ["torch[opt]>=2.1"]', "2.1"),
        ("pyproject.toml", '[tool.poetry.dependencies]\ntorch = "^1.13"', "1.13"),
        ("Pipfile", 'torch = {version = "==1.3.1"}', "1.3"),
        ("environment.yml", "dependencies:\n  - pytorch::pytorch=1.2.0=py3.7_cuda10", "1.2"),
        ("Dockerfile", "ARG BASE=nvcr.io/nvidia/pytorch:20.06-py3", "1.6"),
        ("docker/gpu.Dockerfile", "FROM pytorch/pytorch:1.1.0-cuda10.0-cudnn7.5-devel", "1.1"),
        ("README.md", "Install [PyTorch 0.4.1]", "0.4"),
        ("README.md", "* PyTorch 19.06-py3 NGC container", "1.1"),
        ("demo.ipynb", notebook("!pip install torch==1.9.0"), "1.9"),
        ("requirements.txt", "torch\ntorchaudio==0.9", "1.9"),
        ("requirements.txt", "torch<1.8", "1.7"),
        ("requirements.txt", "torch>=1.4,<=1.6.0", "1.6"),
        ("requirement.txt", "torch==1.4.0", "1.4"),
        ("reqs.txt", "torch (==1.4.0)", "1.4"),
        ("pyproject.toml", 'torch = {source = "x", version = ">=1.4.0"}', "1.4"),
        ("README.md", "[PyTorch](https://pytorch.org) >= 1.4", "1.4"),
        ("README.md", '<a href="https://pytorch.org">PyTorch</a> &gt;= 1.4', "1.4"),
        ("README.md", "**PyTorch** ≥ v1.4.x", "1.4"),
        ("README.md", "| PyTorch | 1.4+ |", "1.4"),
        ("README.md", "![badge](x) PyTorch-1.4", "1.4"),
        ("README.md", "需要PyTorch 1.4", "1.4"),
        ("README.md", "PyTorch版本：1.4", "1.4"),
        ("README.md", "Our port to PyTorch 2.5x faster", None),
        ("README.md", "In PyTorch 1.5 times as fast, and with torch: 2.1 GB", None),
        ("README.md", "PyTorch 1.20", None),
    ],
    ids=lambda value: str(value)[:16],
)
def test_the_era_is_read_from(check, name, text, release):
    assert (check({name: text, "a.py": ""})["written_for"] or {}).get("release") == release


def test_the_usual_list_beats_those_for_other_platforms(check):
    files = {"environment_dml.yaml": "- pytorch=2.0", "requirements-amd.txt": "torch==2.1", "a.py": ""}
    assert check({**files, "requirements.txt": "torch==1.13"})["written_for"]["release"] == "1.13"


def test_the_topmost_pin_wins(check):
    files = {"README.md": "PyTorch 1.1", "requirements.txt": "\ntorch==1.4", "vendor/requirements.txt": "torch==1.0"}
    assert check({**files, "a.py": ""})["written_for"] == {"release": "1.4", "source": "requirements.txt:2"}


def test_a_silent_change_needs_the_era_and_the_target_on_opposite_sides(check):
    source = "import torch\ntorch.arange(9) / 2"
    for era, torch, found in (("1.2", "2.16", 1), ("1.8", "2.16", 0), ("2.1", "1.4", 1), ("1.2", "1.4", 0)):
        result = check(source, "--written-for", era, "--torch", torch)
        assert codes(result) == ["written-for-division"] * found
        assert ("--written-for " + era in result["command"]) == bool(found)


def test_without_an_era_a_silent_change_is_only_possible(check):
    result = check("import torch\ntorch.arange(9) / 2")
    assert [each["when"] for each in result["findings"]] == ["it was written for torch before 1.6"]
    assert (result["status"], result["command"]) == (0, "torchcompat run code.py")


def test_librosas_defaults_are_those_of_the_eras_librosa(check):
    source = "import librosa\nlibrosa.stft(y)\nlibrosa.stft(y, center=False)\nlibrosa.load(path, sr=None)"
    assert lines(check(source, "--written-for", "1.4")) == [2]
    assert lines(check(source, "--written-for", "2.0")) == []
