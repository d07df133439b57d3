import json
import os

import pytest

from tests.processes import python, write
from torchcompat.cli.check import main, scan

from .conftest import codes, lines, marked

pytestmark = pytest.mark.releases(ci="1.0 1.2 1.8 2.16")
EVERY_VERDICT = """\
import torch
torch.stft(x, 512)
torch.load(path).eval()
torch.arange(9) / 2
import torch.legacy
"""


def test_it_neither_runs_the_code_nor_imports_torch_and_targets_the_installed_release(tmp_path):
    script = write(tmp_path / "train.py", "open('ran', 'w')\nimport torch.legacy")
    program = "import sys, torchcompat.cli as cli; status = cli.main(); assert 'torch' not in sys.modules; exit(status)"
    done = python("-c", program, "check", "--json", script, cwd=tmp_path)
    result = json.loads(done.stdout)
    assert (done.returncode, done.stderr, os.listdir(str(tmp_path))) == (1, "", ["train.py"])
    assert result["target"]["installed"]  # The tests of the patterns show that it is the right one.


def test_the_text_gives_place_code_verdict_and_edit_and_ends_with_the_command(check, capsys):
    check({"my train.py": EVERY_VERDICT, "requirements.txt": "torch==1.2"})
    main(["my train.py"])
    text = capsys.readouterr().out.splitlines()
    first = text.index("my train.py:2: torch.stft() without return_complex [stft-pairs]: fixed by the import")
    assert "view_as_real" in text[first + 1]
    for line, verdict in ((3, "needs an option"), (4, "silently changed meaning"), (5, "needs an edit")):
        assert any(each.startswith("my train.py:{}:".format(line)) and verdict in each for each in text)
    assert text[-1].replace('"', "'") == "    torchcompat run --written-for 1.2 'my train.py'"


def test_fail_on_names_the_mildest_verdict_that_fails(check):
    verdicts = ["fixed", "option", "silent", "edit"]
    for worst, line in enumerate(EVERY_VERDICT.splitlines()[1:]):
        results = [check("import torch\n" + line, "--written-for", "1.2", "--fail-on", each) for each in verdicts]
        assert [each["status"] for each in results] == [int(index <= worst) for index in range(4)]
    assert check("import torch")["status"] == 0


def test_new_code_on_an_old_torch(check):
    result = check("import torch\ntorch.compile(torch.nn.SiLU())\ntorch.nn.RMSNorm", "--torch", "1.6.0")
    assert [each["verdict"] for each in result["findings"]] == ["fixed", "option", "edit"]
    assert result["command"] == "torchcompat run --enable compile code.py"


def test_libraries_are_of_the_targets_time(check):
    source = "import pkg_resources, collections\ncollections.Mapping"
    assert codes(check(source, "--torch", "1.6")) == []
    assert codes(check(source)) == ["pkg-resources", "python-names"]


def test_a_large_repository_is_read_in_parts(check, monkeypatch):
    monkeypatch.setattr(scan, "LINES_AT_ONCE", 3)
    assert len(check({name + ".py": "import torch\ntorch.qr(a)" for name in "abcde"})["findings"]) == 5


@pytest.mark.parametrize(
    "words, message",
    [
        (["missing"], "missing does not exist"),
        (["empty"], "no Python file or notebook in empty"),
        ([".", "--torch", "latest"], "'latest' is not a torch release"),
        ([".", "--device", "tpu"], "only to cpu"),
    ],
)
def test_bad_usage(repository, capsys, words, message):
    repository({"a.py": "", "empty/notes.txt": ""})
    with pytest.raises(SystemExit) as stop:
        main(words)
    assert stop.value.code == 2 and message in capsys.readouterr().err


def test_hard_coded_cuda_is_a_fault_only_without_a_gpu(check):
    source = """\
        import torch
        assert torch.cuda.is_available()  # !
        model.cuda()  # !
        device = torch.device("cuda:{}".format(rank))
        torch.zeros(3, device=device)  # !
        x.to(f"cuda:{rank}")  # !
        torch.distributed.init_process_group("nccl")  # !
        x.to(torch.device("cuda" if torch.cuda.is_available() else "cpu"))
        use_cuda = torch.cuda.is_available()
        if use_cuda:
            model.cuda()
        if not args.cpu:
            model.cuda()  # !
        rank % torch.cuda.device_count()  # !
        torch.nn.parallel.DistributedDataParallel(model, device_ids=[0])  # !
        def load(path, where):
            return torch.load(path, where, weights_only=True)  # !
        load(path, device)
        torch.cuda.manual_seed(0)
        """
    result = check(source)
    assert (result["status"], result["findings"], result["command"]) == (0, [], "torchcompat run code.py")
    assert [each["line"] for each in result["hard_coded_cuda"]] == marked(source)
    result = check(source, "--device", "cpu")
    assert (result["status"], lines(result)) == (1, marked(source))
    assert [each["line"] for each in result["findings"] if each["when"]] == [13, 15]
    assert result["command"] == "torchcompat run --device cpu code.py"


def test_hparams_needs_only_run(check):
    result = check("import tensorflow as tf\ntf.contrib.training.HParams()")
    assert [(each["verdict"], each["options"], bool(each["when"])) for each in result["findings"]] == [
        ("option", [], True),
        ("option", [], False),
    ]
