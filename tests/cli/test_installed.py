"""`check` and `doctor` learn versions from pip's records, of every age."""

import pytest

from tests.processes import write
from torchcompat.cli import installed


@pytest.mark.parametrize(
    "file",
    [
        "Voice-1.2.dist-info/METADATA",
        "voice-1.2-py3.6.egg-info/PKG-INFO",
        "voice-1.2-py3.6.egg-info",
        "voice.egg-info/PKG-INFO",
        "voice-1.2-py3.6-linux-x86_64.egg/EGG-INFO/PKG-INFO",
    ],
)
def test_version_is_read_from_each_kind_of_record(file, tmp_path, monkeypatch):
    write(tmp_path / file, "Name: voice\nVersion: 1.2\n")
    write(tmp_path / "voice_tools-9.0.dist-info" / "METADATA", "Name: voice-tools\nVersion: 9.0\n")
    monkeypatch.syspath_prepend(str(tmp_path))
    assert (installed.version("voice"), installed.version("voi")) == ("1.2", None)
