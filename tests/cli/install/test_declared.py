"""Reading what a repository asks for, and the command's own arguments."""

import json

import pytest

from tests.processes import python, write
from torchcompat.cli.install.declared import Declared
from torchcompat.cli.install.errors import InstallError
from torchcompat.cli.install.imports import Imports

from .made_up import ONE_RELEASE

pytestmark = ONE_RELEASE
LIST = "# für Müller\nnumpy == 1.19  # why\n\nlibrosa==0.8 \\\n  --hash=sha256:00\ntqdm\n"
MAIN = "if __name__ == '__main__': pass"
READ = ["numpy==1.19", "librosa==0.8", "tqdm"]


def read(path):
    return [str(each.requirement) for each in Declared(path).entries]


@pytest.mark.parametrize("ending", ["\n", "\r\n"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_a_file_as_people_save_it(tmp_path, encoding, ending):
    (tmp_path / "requirements.txt").write_bytes(LIST.replace("\n", ending).encode(encoding))
    assert read(tmp_path) == READ


@pytest.mark.parametrize("name, text", [
    ("setup.py", "A = ['numpy==1.19']\nB = {'x': ['librosa==0.8', 'tqdm']}\nsetup(install_requires=A + B['x'])"),
    ("setup.py", "exit()\nsetup(**{'install_requires': ['numpy==1.19', 'librosa==0.8', 'tqdm']})"),
    ("setup.cfg", "[options]\ninstall_requires =\n  numpy==1.19\n  librosa==0.8\n  tqdm"),
    ("pyproject.toml", "[project]\ndependencies = ['numpy==1.19', 'librosa==0.8', 'tqdm']"),
    ("Pipfile", "[packages]\nnumpy = '==1.19'\nlibrosa = {version = '==0.8'}\ntqdm = '*'"),
    ("environment.yml", "dependencies:\n- python=3.7\n- conda-forge::numpy==1.19\n- pip: [librosa==0.8, tqdm]"),
])  # fmt: skip
def test_each_kind_of_file(tmp_path, name, text):
    write(tmp_path / name, text)
    assert read(tmp_path) == READ == read(write(tmp_path / "other" / name.upper(), text))


def test_poetry(tmp_path):
    rows = "a='^1.2.3'\nb='^0.2.1'\nc='~1.2'\nd='1.0'\ne='*'\nf={version='1', optional=true}\npython='^3.8'"
    rows += "\n[[tool.poetry.source]]\nurl='https://a.example'"
    write(tmp_path / "pyproject.toml", "[tool.poetry.dependencies]\n" + rows)
    assert "https://a.example`, which is not followed" in Declared(tmp_path).notes[0]
    assert read(tmp_path) == ["a<2,>=1.2.3", "b<0.3,>=0.2.1", "c<1.3,>=1.2", "d==1.0", "e"]


def test_a_conda_name_is_no_guess_at_a_package(tmp_path):
    write(tmp_path / "environment.yml", "dependencies: [ffmpeg, cudatoolkit=10.1, pytorch=1.4.0=py37_0, scipy>=1.1]")
    assert read(tmp_path) == ["torch==1.4.0", "scipy>=1.1"]
    assert Declared(tmp_path).notes == ["environment.yml: left to conda: ffmpeg, cudatoolkit."]


def test_a_project_that_names_a_source_for_a_package(tmp_path):
    sources = "[tool.uv.sources]\na = {git='https://a.example/a', branch='b/c'}\nb = {index='other'}"
    write(tmp_path / "pyproject.toml", "[project]\ndependencies = ['a>=1', 'b']\n" + sources)
    assert [each.url for each in Declared(tmp_path).entries] == ["git+https://a.example/a@b/c", ""]


def repository(folder, files):
    for name, text in files.items():
        write(folder / name, text)
    found = Declared(folder, Imports(str(folder)))
    return ["{} in {}".format(each.requirement or each.url, each.source) for each in found.entries], found.notes


def test_the_list_beside_the_entry_script(tmp_path):
    files = {"app/requirements.txt": "flask", "src/tts/requirements.txt": "tqdm", "src/tts/train.py": MAIN}
    entries, notes = repository(tmp_path, files)
    assert entries == ["tqdm in src/tts/requirements.txt"]
    assert notes[0] == "The requirements are read from src/tts/requirements.txt." and "Not read: app/" in notes[1]


def test_a_list_in_a_subfolder(tmp_path):
    files = {"docs/requirements.txt": "sphinx", "env/requirements.txt": "tqdm", "dependencies.txt": "You need a GPU."}
    assert repository(tmp_path, {**files, "train.py": ""})[0] == ["tqdm in env/requirements.txt"]
    files = {"README.md": "`pip install -r setup/gpu.txt`", "setup/gpu.txt": "numpy"}
    assert repository(tmp_path, files)[0] == ["numpy in setup/gpu.txt"]
    assert repository(tmp_path, {"requirements.txt": "scipy"})[0] == ["scipy in requirements.txt"]


README = """
First pip install the rest of it. If a module is missing, run `pip install xxx` or `pip install <name>`.
1. Run `pip3 install -U munch 'librosa<0.9'` and wait.
```sh
# pip install old
cd voice && python -m pip install --upgrade pip -i https://a.example --target out click \\
    numpy>=1.19 2>&1 | tee log; pip install -e . git+https://a.example/b.git
pip install voice librosa==0.7  # The published one.
```
$ pip install tqdm and then start it
- pip install click.
"""


def test_a_readme_is_the_list_where_there_is_no_other(tmp_path):
    entries, notes = repository(tmp_path, {"README.md": README, "voice/__init__.py": ""})
    names = ["munch", "librosa<0.9", "click", "numpy>=1.19", "git+https://a.example/b.git", "tqdm"]
    assert entries == [name + " in README.md" for name in names]
    assert notes == ["From `pip install` in README.md: munch, librosa, click, numpy, b, tqdm."]


def test_beside_a_list_instructions_add_only_what_is_imported(tmp_path):
    cells = [{"cell_type": "code", "source": ["#!pip install melkit==0.1\n", "!pip install -q melkit==0.3 gdown tqdm"]}]
    files = {"demo/a.ipynb": json.dumps({"cells": cells}), "b.ipynb": "[", "train.py": "import melkit, tqdm, click"}
    assert repository(tmp_path, files)[0] == [name + " in demo/a.ipynb" for name in ("melkit==0.3", "gdown", "tqdm")]
    entries, _ = repository(tmp_path, {"requirements.txt": "tqdm<5", "README.md": README})
    assert entries == ["tqdm<5 in requirements.txt", "click in README.md", "melkit==0.3 in demo/a.ipynb"]


def test_a_setup_py_that_computes_its_list_is_reported(tmp_path):
    write(tmp_path / "setup.py", "setup(install_requires=compute())")
    assert read(tmp_path) == [] and "is not run" in Declared(tmp_path).notes[0]


@pytest.mark.parametrize("name, text, message", [
    ("requirements.txt", "pip install numpy", "'pip install numpy' is not a requirement"),
    ("requirements.txt", "numpy; rm -r x", "is not a requirement"),
    ("requirements.txt", "-r gone.txt", "gone.txt: No such file"),
    ("setup.cfg", "install_requires", "cannot read .*setup.cfg"),
    ("setup.py", "setup(install_requires=[1])", "not a list of texts"),
])  # fmt: skip
def test_bad_input_names_the_file_and_the_cause(tmp_path, name, text, message):
    write(tmp_path / name, text)
    with pytest.raises(InstallError, match=message):
        Declared(tmp_path)


@pytest.mark.parametrize("words, message", [
    ([".", "--as-of", "1/2/2020"], "is no date such as"),
    ([".", "--output", "no/such/pins.txt"], "cannot write a file"),
    (["setup.cfg", "--output", "setup.cfg"], "would overwrite"),
])  # fmt: skip
def test_bad_usage(words, message):
    done = python("-m", "torchcompat", "install", *words)
    assert done.returncode == 2 and message in done.stderr


def test_a_python_too_old_for_uv():
    done = python("-c", "import sys, torchcompat.cli as c; sys.hexversion = 0x030710F0; exit(c.main())", "install", ".")
    assert done.returncode == 1 and "uv needs Python 3.8" in done.stderr
