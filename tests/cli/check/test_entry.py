"""The command that `check` prints starts the repository."""

import json
import shlex
import sys

import pytest

from tests.processes import python
from torchcompat.cli.check import main

MAIN = "\nif __name__ == '__main__': print('started')"
LAYOUTS = {
    "through a sibling": {"jobs/train.py": "import data" + MAIN, "jobs/data.py": "import rate", "rate.py": ""},
    "src": {"scripts/train.py": "import voice.model" + MAIN, "src/voice/model.py": ""},
    "relative imports": {"voice/bin/train.py": "from .. import a" + MAIN, "voice/a.py": ""},
    "a sibling hides the root": {"tasks/run.py": "import utils.a" + MAIN, "tasks/utils.py": "", "utils/a.py": ""},
    "the root is the package": {"__init__.py": "", "train.py": "import repo.a" + MAIN, "a.py": ""},
}


@pytest.mark.skipif(sys.version_info[:2] != (3, 8), reason="one Python is enough")
@pytest.mark.parametrize("inside", [True, False])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_it_starts(repository, capsys, tmp_path, monkeypatch, layout, inside):
    repository({"my $work/repo/" + name: text for name, text in LAYOUTS[layout].items()})
    cwd = tmp_path / "my $work" / "repo" if inside else tmp_path
    monkeypatch.chdir(cwd)
    main(["." if inside else "my $work/repo", "--json", "--torch", "1.0"])
    result = json.loads(capsys.readouterr().out)
    done = python("-m", *shlex.split(result["command"]), cwd=cwd)
    assert (done.stdout, result["findings"]) == ("started\n", []), done.stderr


@pytest.mark.parametrize(
    "files, script",
    [
        ({"README.md": "`CUDA_VISIBLE_DEVICES=0 python -u tasks/run.py`", "tasks/run.py": ""}, "tasks/run.py"),
        ({"train.py": "", "README.md": "python prepare.py", "prepare.py": MAIN}, "train.py"),
        ({"test_train.py": MAIN, "setup.py": MAIN}, "a/b/train_aligner.py"),
    ],
)
def test_which_script(check, files, script):
    assert check({**files, "a/b/train_aligner.py": MAIN})["command"].replace("\\", "/") == "torchcompat run " + script
