"""The command that `check` prints starts the repository."""

import json
import shlex

import pytest

from tests.processes import python
from torchcompat.cli.check import main

from .test_files import notebook

pytestmark = pytest.mark.releases(ci="1.0 1.8 2.16")
MAIN = "\nif __name__ == '__main__': print('started')"
LAYOUTS = {
    "through a sibling": {"jobs/train.py": "import data" + MAIN, "jobs/data.py": "import rate", "rate.py": ""},
    "src": {"scripts/train.py": "import voice.model" + MAIN, "src/voice/model.py": ""},
    "relative imports": {"voice/bin/train.py": "from .. import a" + MAIN, "voice/a.py": ""},
    "a sibling hides the root": {"tasks/run.py": "import utils.a" + MAIN, "tasks/utils.py": "", "utils/a.py": ""},
    "the root is the package": {"__init__.py": "", "train.py": "import repo.a" + MAIN, "a.py": ""},
}


@pytest.mark.releases(ci="1.8")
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


@pytest.mark.parametrize(
    "files, script",
    [
        ({"demo.ipynb": notebook("import voice"), "voice/__init__.py": "", "setup.py": MAIN}, "demo.ipynb"),
        ({"speak.py": "import model", "model.py": ""}, "speak.py"),
        ({"voice/__init__.py": "", "voice/model.py": "", "tests/test_model.py": MAIN}, None),
    ],
)
def test_the_command_has_no_placeholder(check, files, script):
    result = check(files)
    assert (result["script"], result["command"].split()) == (script, ["torchcompat", "run"] + [script] * bool(script))


WITH_A_DEMO = {
    "train.py": "import torch, scaler\ntorch.qr(a)",
    "scaler.py": "if __name__ == '__main__':\n    import plots\n    print(loss.data[0])",
    "plots.py": "import torch.legacy",
    "speak.py": "import torch\ntorch.load(path).eval()",
}


def test_what_the_script_does_not_reach_is_folded(check, capsys):
    reached = {each["file"]: each["reached"] for each in check(WITH_A_DEMO)["findings"]}
    assert reached == {"train.py": True, "scaler.py": False, "plots.py": False, "speak.py": False}
    main(["."])
    text = capsys.readouterr().out
    assert text.index("train.py:2: torch.qr") < text.index("  scaler.py: 1 needs an edit")
    assert "loss.data[0]" not in text and text.endswith("Run it with:\n    torchcompat run train.py\n")
    main([".", "--all"])
    assert "scaler.py:3: loss.data[0]" in capsys.readouterr().out
    main(["scaler.py"])
    assert "Make the edits that are needed" in capsys.readouterr().out


@pytest.mark.parametrize(
    "call, line, verdicts",
    [
        ("written_for('1.2')", "torch.arange(9) / 2", ["silent", "fixed"]),
        ("trust('glow')", "torch.load(path).eval()", ["option", "fixed"]),
        ("device('cpu')", "model.cuda()", ["option", "fixed"]),
        ("disable('linalg')", "torch.qr(a)", ["fixed", "edit"]),
    ],
)
def test_the_scripts_own_calls_to_us_count(check, call, line, verdicts):
    results = [
        check({"train.py": "import torch, torchcompat\n" + first + line, "reqs.txt": "torch==1.2"}, "--device", "cpu")
        for first in ("", "torchcompat." + call + "\n")
    ]
    assert [each["verdict"] for result in results for each in result["findings"]] == verdicts
    assert results[1]["command"] == "torchcompat run train.py"


def test_a_call_in_another_script_does_not_count(check):
    files = {
        "train.py": "import torch\ntorch.compile(f)",
        "other.py": "import torchcompat\ntorchcompat.enable('backports')",
    }
    assert check(files, "--torch", "1.6")["command"] == "torchcompat run --enable compile train.py"
    files["train.py"] += "\nimport other"
    assert check(files, "--torch", "1.6")["command"] == "torchcompat run train.py"


def test_a_script_that_enables_the_stand_ins_needs_no_run_for_them(check):
    assert [each["verdict"] for each in check("from apex import amp")["findings"]] == ["option"]
    result = check("import torchcompat\ntorchcompat.enable('stand-ins')\nfrom apex import amp")
    assert [each["verdict"] for each in result["findings"]] == ["fixed"]


def test_a_packages_main_goes_by_the_packages_name(check):
    files = {"src/python/voice_train/" + name: MAIN for name in ("__main__.py", "export.py")}
    result = check({**files, "src/python/voice_train/__init__.py": "", "src/benchmark/onnx.py": MAIN})
    assert result["command"].replace("\\", "/") == "torchcompat run --path src/python -m voice_train"
