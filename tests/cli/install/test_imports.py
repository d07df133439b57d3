"""What the code needs: packages, its own extensions, and the machine's programs and data."""

import os
import subprocess
import sys

import pytest

from tests.processes import write
from torchcompat.cli.install import system
from torchcompat.cli.install.imports import Imports

from .made_up import ONE_RELEASE

pytestmark = ONE_RELEASE


def imports(folder, files):
    for name, text in files.items():
        write(folder / name, text)
    return Imports(str(folder))


def needed(folder, files):
    """Each outside name, and whether the entry script needs it to start."""
    return {each.path: each.by_entry for each in imports(folder, files).needed}


def test_what_the_entry_script_needs_to_start(tmp_path):
    train = """
        import json, text.cleaners
        try: import wandb
        except ImportError: pass
        def plot(): import matplotlib
        def main():
            import yaml
            if FLAG: plot()
        if __name__ == "__main__":
            import click
            main()
    """
    cleaners = "from . import numbers\nif __name__ == '__main__': import fire"
    files = {
        "train.py": train,
        "text/__init__.py": "",
        "text/cleaners.py": cleaners,
        "text/numbers.py": "import lab_only",
    }
    files.update({"demo.py": "from sklearn.metrics import f1_score", "tests/test_it.py": "import pytest"})
    assert needed(tmp_path, files) == {
        "click": True, "lab_only": True, "yaml": True,
        "fire": False, "matplotlib": False, "sklearn.metrics.f1_score": False,
    }  # fmt: skip


def test_of_an_import_and_its_fallback_one_is_needed(tmp_path):
    source = "try: import {}\nexcept ImportError: import {}"
    assert needed(tmp_path, {"train.py": source.format("lab_only", "visdom")}) == {"visdom": True}
    assert needed(tmp_path, {"train.py": source.format("visdom", "wandb")}) == {"visdom": True}
    assert needed(tmp_path, {"train.py": source.format("ujson", "json")}) == {}
    assert needed(tmp_path, {"train.py": source.format("numpy", "visdom")}) == {}


def test_a_name_of_the_table_may_be_the_repositorys_own(tmp_path):
    files = {"train.py": "import datasets.lj, text.phonemizer, wandb", "datasets/lj.py": "", "wandb/run.log": ""}
    files.update({"text/__init__.py": "", "text/phonemizer.py": "import phonemizer"})
    assert needed(tmp_path, files) == {"phonemizer": True, "wandb": True}


@pytest.mark.parametrize("source, module", [
    ("import torch\ntorch.onnx.export(model, x, 'a.onnx')", "onnx"),
    ("from torch.onnx import export as save\nsave(model, x, 'a.onnx')", "onnx"),
    ("from torch.utils.tensorboard import SummaryWriter", "PIL"),
    ("import librosa.display", "matplotlib"),
    ("import librosa\nlibrosa.load(name, res_type='kaiser_fast')", "resampy"),
    ("import audioop", "audioop"),
])  # fmt: skip
def test_what_is_needed_and_listed_nowhere(tmp_path, source, module):
    assert module in needed(tmp_path, {"train.py": source})


def test_tensorflow_is_needed_to_start_only_beyond_the_stand_in(tmp_path):
    files = {"train.py": "import tensorflow as tf\ntf.contrib.training.HParams()"}
    assert needed(tmp_path, files) == {"tensorflow": False} and not Imports(str(tmp_path)).exceeds_stand_in
    assert needed(tmp_path, {"old.py": "import tensorflow as tf\ntf.Session()"}) == {"tensorflow": False}
    assert Imports(str(tmp_path)).exceeds_stand_in == {"tensorflow"}
    assert needed(tmp_path, {"train.py": "import old"}) == {"tensorflow": True}


def test_keras_brings_tensorflow(tmp_path):
    assert needed(tmp_path, {"train.py": "from keras import layers"}) == {"keras.layers": True, "tensorflow": True}


C_SOURCE = """
    #include <Python.h>
    static struct PyModuleDef module = {PyModuleDef_HEAD_INIT, "core", NULL, -1, NULL};
    PyMODINIT_FUNC PyInit_core(void) { return PyModule_Create(&module); }
"""


@pytest.mark.parametrize("name, files", [
    ("align.core", {"train.py": "import align", "align/__init__.py": "from .align.core import *"}),
    ("align.core", {"train.py": "import align", "align/__init__.py": "from . import core"}),
    ("core", {"train.py": "import core"}),
])  # fmt: skip
def test_the_command_for_an_extension_builds_it(tmp_path, name, files):
    folder = tmp_path / "my $voice"
    setup = "from setuptools import *\nsetup(name='a', py_modules=[], ext_modules=[Extension({!r}, ['core.c'])])"
    stale = {"align/core.cpython-36m-x86_64-linux-gnu.so": ""}
    found = imports(folder, {**files, **stale, "align/core.c": C_SOURCE, "align/setup.py": setup.format(name)})
    (extension,) = found.unbuilt
    assert extension.by_entry and [each.path for each in found.needed] == ["setuptools"]
    path = os.path.dirname(sys.executable) + os.pathsep + os.environ["PATH"]
    subprocess.run(extension.command, shell=True, check=True, env={**os.environ, "PATH": path})
    subprocess.run([sys.executable, "train.py"], cwd=str(folder), check=True)
    assert Imports(str(folder)).unbuilt == []


def test_a_cython_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    files = {"train.py": "import align", "align/__init__.py": "from .align.core import f", "align/core.pyx": ""}
    by_hand = "(cd align && cythonize -i ./core.pyx && mkdir -p align && mv core.*.so align)"
    assert imports(tmp_path, files).unbuilt[0].command == by_hand
    assert imports(tmp_path, {"build.sh": "cd align; cythonize -i core.pyx"}).unbuilt[0].command == "bash build.sh"
    found = imports(tmp_path, {"align/setup.py": "setup(ext_modules=cythonize('core.pyx'))"})
    assert found.unbuilt[0].command == "(cd align && mkdir -p align && python setup.py build_ext --inplace)"
    assert "Cython" in [each.path for each in found.needed]
    assert imports(tmp_path, {"train.py": "import pyximport; pyximport.install(); import align"}).unbuilt == []


def test_an_empty_submodule(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "waveglow").mkdir()
    found = imports(tmp_path, {"train.py": "import waveglow.glow", ".gitmodules": "[submodule]\n\tpath = waveglow\n"})
    assert found.needed == [] and found.unbuilt == [("waveglow.glow", "git -C . submodule update --init", True)]


@pytest.fixture
def machine(tmp_path, monkeypatch):
    """One that has a package manager, and no program or data of speech."""
    write(tmp_path / "bin/brew", "").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.delenv("NLTK_DATA", raising=False)

    def commands(source, **packages):
        return [each.command for each in system.missing(imports(tmp_path / "repo", {"train.py": source}), packages)]

    return commands


@pytest.mark.parametrize("source", [
    "import whisper",
    "import os\nos.system('ffmpeg -i %s' % name)",
    "from subprocess import run\nwords = ['ffmpeg', '-i']\nwords += [name]\nrun(words)",
    "import shlex, subprocess\nsubprocess.call(shlex.split(f'ffprobe {name}'))\nimport ffmpeg",
])  # fmt: skip
def test_a_program_that_the_machine_lacks(machine, tmp_path, source):
    assert machine(source) == ["brew install ffmpeg"]
    for name in "ffmpeg", "ffprobe":
        write(tmp_path / "bin" / name, "").chmod(0o755)
    assert machine(source) == []


def test_espeak_and_dictionaries(machine, tmp_path):
    assert machine("import torchaudio\ntorchaudio.load(name, backend='ffmpeg')", nltk="3.9") == []
    assert machine("import phonemizer", phonemizer="2.2") == ["brew install espeak-ng"]
    assert machine("import MeCab", unidic="1.1") == ["python -m unidic download"]
    source = "from nltk import word_tokenize\nfrom nltk.corpus import cmudict"
    assert machine(source, nltk="3.6") == ["python -m nltk.downloader cmudict punkt"]
    write(tmp_path / "nltk_data/corpora/cmudict.zip", "")
    assert machine(source, nltk="3.9.1") == ["python -m nltk.downloader punkt_tab"]
