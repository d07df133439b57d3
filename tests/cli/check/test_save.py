"""`check --save` keeps the author's releases, and `check` counts what is kept."""

import subprocess
from pathlib import Path

import pytest

from torchcompat.cli import saving
from torchcompat.cli.check import command_for, main

from .conftest import codes

pytestmark = pytest.mark.releases(ci="1.0 1.8 2.16")
FILES = {"requirements.txt": "torch\nlibrosa==0.8.0", "train.py": "import librosa\nlibrosa.stft(y)"}
INI = Path("torchcompat.ini")


def test_after_it_the_plain_command_has_the_authors_numbers(check):
    assert [each["verdict"] for each in check(FILES)["findings"]] == ["silent"] and not INI.exists()
    for result in check(FILES, "--save"), check(FILES):
        assert [each["verdict"] for each in result["findings"]] == ["fixed"]
        assert result["command"] == " ".join(command_for(".", True)) == "torchcompat run train.py"
    assert INI.read_text() == "[torchcompat]\nwritten-for = librosa=0.8.0\n"


def test_what_the_user_wrote_stays_and_counts(check):
    ours = "[torchcompat]\n# Ours.\ntrust = glow\ndevice = auto\nwritten-for = 1.4"
    code = FILES["train.py"] + "\nimport torch\ntorch.load(f).eval().cuda()"
    result = check({**FILES, "train.py": code, "torchcompat.ini": ours}, "--save")
    assert INI.read_text() == ours + ", librosa=0.8.0\n"
    assert {each["verdict"] for each in result["findings"]} == {"fixed"} and result["hard_coded_cuda"] == []
    assert result["written_for"] == {"release": "1.4", "source": "torchcompat.ini"}


def test_a_subfolder_adds_to_the_repositorys_file(check):
    check({"requirements.txt": "", "torchcompat.ini": "[torchcompat]\ntrust = glow\n", "tts/train.py": ""})
    main(["tts", "--save", "--written-for", "1.2,Parselmouth=0.3.3"])
    assert INI.read_text().endswith("written-for = 1.2, praat-parselmouth=0.3.3\n")
    assert not Path("tts", INI).exists()


def test_a_folder_that_cannot_be_written_gets_the_flags(check, monkeypatch):
    def refuse(path, values, chosen):
        raise PermissionError(13, "Permission denied")

    monkeypatch.setattr(saving, "save", refuse)
    result = check(FILES, "--save")
    assert "Permission denied" in result["saved"] and result["saved"].endswith("--written-for librosa=0.8.0")
    assert result["command"] == "torchcompat run --written-for librosa=0.8.0 train.py"


def test_git_gives_the_day(check, monkeypatch):
    check({**FILES, "requirements.txt": "torch"})
    monkeypatch.setenv("GIT_COMMITTER_DATE", "2021-05-01T12:00:00")
    for words in "init -q", "add .", "-c user.name=A -c user.email=a@example.org commit -q -m Train":
        subprocess.run(["git", *words.split()], check=True)
    check({}, "--save")
    assert INI.read_text() == "[torchcompat]\nwritten-for = 1.8, librosa=0.8.1, resampy=0.2.2\n"


def test_what_no_declaration_restores_is_listed(check, capsys):
    files = {"requirements.txt": "librosa==0.8.0", "train.py": "import librosa\nlibrosa.cqt(y)"}
    result = check(files, "--save")
    assert (codes(result), result["status"]) == (["may-change-results"], 0)
    main(["."])
    assert "May change results" in capsys.readouterr().out
    assert codes(check({}, "--written-for", "librosa=0.11")) == []
