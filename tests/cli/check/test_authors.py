"""The author's release of each library: from its pin, else from the author's day, and never before a name in use."""

import pytest

from torchcompat.cli import pins
from torchcompat.cli.check import authors_releases

pytestmark = pytest.mark.releases(ci="1.0 1.8 2.16")
IMPORTS = "import torch, librosa, parselmouth\n"
PRAAT = "praat-parselmouth="


@pytest.mark.parametrize(
    "listed, day, code, values",
    [
        ("torch\nlibrosa==0.8.0", None, "", ["librosa=0.8.0"]),
        ("torch==1.8.1\npraat_parselmouth==0.3.3", None, "", ["1.8", PRAAT + "0.3.3"]),
        ("librosa==0.9.1", "2024-04-27", "", ["2.3", "librosa=0.9.1", PRAAT + "0.4", "resampy=0.4.3"]),
        ("torch==1.4", "2021-05-01", "", ["1.4", "librosa=0.8.1", PRAAT + "0.4", "resampy=0.2.2"]),
        ("torch>=1.4\nlibrosa>=0.9", "2020-11-01", "", ["1.7", "librosa=0.9", PRAAT + "0.3.3", "resampy=0.2.2"]),
        ("librosa>=0.7,<0.10", "2024-04-27", "", ["2.3", "librosa=0.9.2", PRAAT + "0.4", "resampy=0.4.3"]),
        ("librosa<0.9", None, "", ["librosa=0.8.1"]),
        ("torch==0.4.1", None, "", ["1.0"]),
        ("torch==1.0\nlibrosa==0.6.0", None, "x.bool(), librosa.pyin(y)", ["1.2", "librosa=0.8"]),
        ("torch==1.2", None, "librosa.pyin(y)", ["1.2", "librosa=0.8"]),
        ("torch==1.4", None, "if hasattr(torch, 'compile'):\n torch.compile(f)", ["1.4"]),
        ("torch", None, "torch.compile(f)", []),
    ],
)
def test_the_releases(repository, listed, day, code, values):
    repository({"requirements.txt": listed, "train.py": IMPORTS + code})
    assert [each.value for each in authors_releases(".", day)] == values


def test_a_library_that_the_code_does_not_import_has_none(repository):
    repository({"requirements.txt": "torch==1.4\nlibrosa==0.6.0", "train.py": "import torch"})
    assert authors_releases(".") == [("torch", "1.4", "requirements.txt:1")]


def test_the_day_beats_the_pins_of_a_vendored_project(repository):
    repository({"requirements.txt": "torch", "train.py": "", "glow/requirements.txt": "torch==1.0", "glow/a.py": ""})
    assert [each.value for day in (None, "2021-07-01") for each in authors_releases(".", day)] == ["1.0", "1.9"]


def test_a_published_package_has_its_requirements(repository):
    repository({"voice/__init__.py": "import librosa"})
    releases = authors_releases(".", "2022-01-01", ["librosa (==0.7.2)"])
    assert [each.value for each in releases] == ["1.10", "librosa=0.7.2", "resampy=0.2.2"]


def test_a_librarys_own_release_gives_its_findings_and_the_command(check):
    result = check({"requirements.txt": "torch\nlibrosa==0.8.0", "train.py": "import librosa\nlibrosa.stft(y)"})
    assert [(each["verdict"], each["when"]) for each in result["findings"]] == [("silent", None)]
    assert (result["written_for"], result["command"]) == (None, "torchcompat run --written-for librosa=0.8.0 train.py")


@pytest.mark.parametrize(
    "listed, outdated",
    [
        ("torch\nlibrosa==0.9.1", ("librosa", "0.9.1")),
        ("librosa==0.8\ntorch==1.4", ("torch", "1.4")),
        ("torch==1.13.1", ("torch", "1.13")),
        ("librosa<0.10", ("librosa", "before 0.10")),
        ("librosa>=0.8\ntorch==2.1", None),
        ("librosa==0.11.0", None),
        ("praat-parselmouth==0.3.3", None),  # It is not installed.
    ],
)
def test_run_hears_of_a_pin_that_predates_a_silent_change(repository, monkeypatch, listed, outdated):
    monkeypatch.setattr(pins.installed, "version", {"torch": "2.16.0", "librosa": "0.11.0"}.get)
    repository({"requirements.txt": listed, "README.md": "PyTorch 1.0", "scripts/train.py": ""})
    pin = pins.outdated_pin("scripts")
    assert (pin and (pin.library, pin.release)) == outdated
    assert pin is None or pin.folder == "."
