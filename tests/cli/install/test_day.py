"""The author's day is that of the last commit to the code, and adopting us is none."""

import os
import subprocess

import pytest

from tests.processes import write
from torchcompat.cli.install import day

from .made_up import ONE_RELEASE

pytestmark = ONE_RELEASE
TRAIN = "import torch\n\nRATE = 1\n"
FIRST = {"train.py": TRAIN, "requirements.txt": "numpy", "setup.py": "setup(install_requires=['numpy'])"}


def commit(folder, files, on):
    for name, text in files.items():
        write(folder / name, text)
    command = "git init -q && git add . && git -c user.name=a -c user.email=a@example.org commit -qm a"
    when = {**os.environ, "GIT_COMMITTER_DATE": on + "T12:00:00Z"}
    subprocess.run(command, shell=True, check=True, cwd=str(folder), env=when)


def day_after(folder, files):
    commit(folder, FIRST, "2020-06-01")
    commit(folder, files, "2026-01-01")
    return day.of_repository(folder, [folder / "requirements.txt", folder / "README.md", folder.parent / "other.txt"])[
        0
    ]


@pytest.mark.parametrize("files", [
    {"README.md": "pip install numpy"},
    {"torchcompat.ini": "[torchcompat]\nwritten-for = 1.2"},
    {"train.py": "import torchcompat  # noqa\n" + TRAIN, "requirements.txt": "numpy\ntorchcompat-shim>=0.2\n"},
    {"train.py": "# For new releases.\ntry:\n    import torchcompat\nexcept ImportError:\n    pass\n\n" + TRAIN},
    {"train.py": TRAIN.replace("torch", "torchcompat, torch\ntorchcompat.enable(\n    'backports',\n)")},
    {"setup.py": "setup(install_requires=['numpy', 'torchcompat-shim @ git+https://a.example/b'])"},
    {"third_party/torchcompat/engine.py": "RATE = 2"},
])  # fmt: skip
def test_a_commit_that_leaves_the_day(tmp_path, files):
    assert day_after(tmp_path, files) == "2020-06-01"


@pytest.mark.parametrize("files", [
    {"train.py": TRAIN.replace("1", "2")},
    {"train.py": "import torchcompat\n" + TRAIN.replace("1", "-1")},
    {"requirements.txt": "numpy\ntorchcompat-shim\ntransformers\n"},
])  # fmt: skip
def test_a_commit_of_the_authors(tmp_path, files):
    assert day_after(tmp_path, files) == "2026-01-01"


def test_a_repository_of_notebooks_and_one_without_git(tmp_path):
    assert day.of_repository(tmp_path, []) is None
    commit(tmp_path, {"demo.ipynb": "{}"}, "2020-06-01")
    assert day.of_repository(tmp_path, []) == ("2020-06-01", "the last commit to its code")
