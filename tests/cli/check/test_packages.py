"""Imports that lead out of the repository: to nothing, or to a package that fails as it loads."""

import sys

import pytest

from tests.processes import write
from torchcompat.cli.check import main, packages, target

from .conftest import lines, marked

pytestmark = pytest.mark.releases(ci="1.0 1.8 2.16")
DATACLASS = "from dataclasses import dataclass\nfrom .parts import Part\n@dataclass\nclass Whole:\n a: Part = Part()"


@pytest.fixture
def site(check, tmp_path_factory, monkeypatch):
    """Installs files into an environment with torch 2.16 and Python 3.13, and nothing else."""
    folder = tmp_path_factory.mktemp("site-packages")
    monkeypatch.setattr(target, "_installed", lambda: {"torch": "2.16.0", "python": "3.13"})
    monkeypatch.setattr(sys, "path", [each for each in sys.path if "-packages" not in each] + [str(folder)])

    def install(files):
        for name, source in files.items():
            write(folder / name, source)

    install({"torch/__init__.py": ""})
    return install


def subjects(result):
    return [(each["line"], each["subject"].replace("\\", "/"), each["verdict"]) for each in result["findings"]]


def test_which_imports_are_missing(check, site):
    source = """\
        import os.path, sys, torch, typing
        import absent  # !
        from yaml import load  # !
        import google.protobuf  # !
        from torch.utils.tensorboard import SummaryWriter  # !
        import wandb  # !
        import google.auth, here.inner, hparams, core
        from . import anything
        try:
            import optional
        except ImportError:
            import json
        try:
            import demanded  # !
        except ImportError:
            raise SystemExit("install it")
        if typing.TYPE_CHECKING:
            import for_annotations
        if sys.version_info < (3,):
            import cPickle
        import ignored  # torchcompat: ignore
        from apex import amp
        from apex.optimizers import FusedAdam  # !
        def later():
            import absent  # !
        """
    site({"google/auth/__init__.py": ""})
    files = dict.fromkeys(["here/inner.py", "vendor/hparams.py", "align/core.pyx", "wandb/latest/log.txt"], "")
    result = check({"code.py": source, **files})
    missing = [each for each in result["findings"] if each["code"] == "not-installed"]
    assert [each["line"] for each in missing] == marked(source) and not any(each["when"] for each in missing)
    edits = ["pip install " + name for name in ("PyYAML", "protobuf", "tensorboard", "wandb")]
    assert [each["edit"] for each in missing[1:5]] == edits and "pip" not in missing[0]["edit"]
    assert result["install"] == ("torchcompat install ." if sys.version_info >= (3, 8) else None)


@pytest.mark.parametrize("options, status", [([], 1), (["--torch", "2.16"], 0), (["--torch", "1.13"], 0)])
def test_it_fails_the_check_only_for_this_environment(check, site, capsys, options, status):
    assert check({"a.py": "import absent", "b.py": "import absent.part"}, *options)["status"] == status
    main([".", *options])
    assert capsys.readouterr().out.count("absent [not-installed]") == 1


def test_an_import_under_a_test_is_not_sure(check, site):
    result = check("if args.plot:\n import absent")
    assert (result["status"], lines(result)) == (0, [2])


def test_a_removed_module_counts_where_nothing_brings_it(check, site):
    source = "import pkg_resources"
    assert subjects(check(source)) == [(1, "pkg_resources", "fixed")]  # Though no setuptools tells its release.
    site({"pkg_resources/__init__.py": ""})
    assert check(source)["findings"] == [] and check(source)["install"] is None


def test_what_fails_as_a_package_loads(check, site, tmp_path):
    site(
        {
            "world/__init__.py": "open('ran', 'w')\nimport pkg_resources",
            "seq/__init__.py": "from . import config\nimport vad",
            "seq/config.py": DATACLASS,
            "seq/parts.py": "import dataclasses\n@dataclasses.dataclass\nclass Part: pass",
            "seq/unused.py": "import absent",
            "vad.py": "import numpy as np\ndef f(\n  dtype=np.float,\n):\n  '''\ntext'''\n  import absent",
            "numpy/__init__.py": "",
            "dataclasses.py": "",  # Python 3.6 has none.
            "dub.py": "try:\n import webrtcvad\nexcept ImportError:\n import vendored_vad",
            "lua.py": "import torch.legacy",
            "mixed.py": "from apex import amp",
            "careful.py": """
                import torch
                try:
                    import pkg_resources, absent
                except ImportError:
                    pass
                if __name__ == "__main__":
                    import absent
                def later(): ...
                class Model:
                    def forward(self):
                        return torch.qr(x)
                """,
        }
    )
    result = check("import world\nimport seq\nimport dub\nimport lua\nimport mixed\nimport careful")
    assert subjects(result) == [
        (1, "pkg_resources, in world/__init__.py:2", "fixed"),
        (2, "the dataclass Part as a default, in seq/config.py:5", "fixed"),
        (2, "numpy.float, in vad.py:3", "fixed"),
        (3, "webrtcvad, in dub.py:4", "install"),
        (4, "torch.legacy, in lua.py:1", "install"),
        (5, "apex.amp, in mixed.py:1", "option"),
    ]
    assert "--own mixed" in result["command"] and not (tmp_path / "ran").exists()
    assert check("import world", "--torch", "2.13")["findings"] == []  # That target has other packages.


def test_what_is_left_unread_is_said(check, site, monkeypatch):
    monkeypatch.setattr(packages, "LINES_TO_FOLLOW", 1)
    site({"large.py": "\n\nimport deep", "deep.py": "import absent"})
    result = check("import large")
    assert (result["status"], [each["line"] for each in result["unread"]]) == (0, [1])


def test_an_editable_install_is_found(check, site, monkeypatch, tmp_path_factory):
    from importlib.util import spec_from_file_location

    file = write(tmp_path_factory.mktemp("checkout") / "voice.py", "import absent")

    class Finder:
        __module__ = "__editable___voice_finder"

        def find_spec(self, name, *_):
            return spec_from_file_location(name, str(file)) if name == "voice" else None

    monkeypatch.setattr(sys, "meta_path", sys.meta_path + [Finder()])
    assert [each["subject"] for each in check("import voice")["findings"]] == ["absent, in {}:1".format(file)]


def test_a_framework_of_another_release_than_the_repository_asks_for(check, site):
    site({"transformers/__init__.py": "", "transformers-5.1.dist-info/METADATA": "Version: 5.1"})
    assert check({"a.py": "import transformers", "requirements.txt": "transformers>=4"})["findings"] == []
    result = check({"requirements.txt": "transformers==4.30"})
    edit = "torchcompat install ." if sys.version_info >= (3, 8) else "pip install transformers==4.30"
    assert [each["edit"] for each in result["findings"]] == [edit] and not result["status"]
