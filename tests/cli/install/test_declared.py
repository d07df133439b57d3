"""Reading what a repository asks for, and the command's own arguments."""

import pytest

from tests.processes import python, write
from torchcompat.cli.install.declared import Declared
from torchcompat.cli.install.errors import InstallError
from torchcompat.cli.install.imports import Imports
from torchcompat.source.distributions import distribution_of

from .made_up import ONE_RELEASE

pytestmark = ONE_RELEASE
LIST = "# für Müller\nnumpy == 1.19  # why\n\nlibrosa==0.8 \\\n  --hash=sha256:00\ntqdm\n"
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
    assert read(tmp_path) == ["torch==1.4.0.*", "scipy>=1.1"]
    assert Declared(tmp_path).notes == ["environment.yml: left to conda: ffmpeg, cudatoolkit."]


def test_includes_constraints_and_urls(tmp_path):
    write(tmp_path / "requirements.txt", "-r more/a.txt\n-e .\n-i https://a.example\ngit+https://a.example/b/c.git@v1")
    write(tmp_path / "more/a.txt", "-c b.txt\n-r ../requirements.txt\nPyYAML>=5.1.*\nsix @ file:///tmp/build/six/work")
    write(tmp_path / "more/b.txt", "numpy<2")
    write(tmp_path / "requirements-dml.txt", "other")
    found = Declared(tmp_path)
    assert [(each.requirement.name, each.is_constraint) for each in found.entries] == [
        ("numpy", True), ("PyYAML", False), ("six", False), ("c", False)
    ]  # fmt: skip
    assert found.entries[-1].requirement.url == "git+https://a.example/b/c.git@v1"
    assert "`-i https://a.example`, which is not followed" in found.notes[0] and "-dml.txt" in found.notes[1]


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


def test_imports_that_the_code_cannot_do_without(tmp_path):
    write(tmp_path / "text.py", "import tensorflow as tf\ntf.Session()\ntry:\n import wandb\nexcept ImportError: pass")
    write(tmp_path / "train.py", "import text\nfrom apex import amp\ndef f():\n from sklearn.metrics import f1_score")
    write(tmp_path / "tests/test_it.py", "import pytest")
    found = Imports(str(tmp_path))
    assert found.needed == {"tensorflow": "text.py", "apex.amp": "train.py", "sklearn.metrics.f1_score": "train.py"}
    assert found.beyond_stand_in == {"tensorflow"}
    write(tmp_path / "log.py", "from torch.utils.tensorboard import SummaryWriter")
    assert Imports(str(tmp_path)).needed["PIL"] == "log.py"


def test_an_import_gives_a_distribution_only_through_the_table():
    paths = ["sklearn.metrics", "torch.utils.tensorboard.SummaryWriter", "torch.utils", "utils", "hparams", "apex"]
    assert list(map(distribution_of, paths)) == ["scikit-learn", "tensorboard", "torch", None, None, None]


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
