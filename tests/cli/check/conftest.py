import json
import textwrap

import pytest

from torchcompat.cli import check as command


@pytest.fixture
def repository(tmp_path, monkeypatch):
    """Writes files into an empty folder, which is the working directory."""
    monkeypatch.chdir(tmp_path)

    def write(files):
        for name, content in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_bytes(content if isinstance(content, bytes) else textwrap.dedent(content).encode())

    return write


@pytest.fixture
def check(repository, capsys, monkeypatch):
    """The JSON result for these files, on a machine where no torch is installed."""
    monkeypatch.setattr(command.target, "_installed", dict)

    def run(files, *options):
        repository({"code.py": files} if isinstance(files, (str, bytes)) else files)
        status = command.main([".", "--json", *options])
        return {**json.loads(capsys.readouterr().out), "status": status}

    return run


def lines(result):
    return [finding["line"] for finding in result["findings"]]


def codes(result):
    return [finding["code"] for finding in result["findings"]]


def marked(source):
    """The lines that end in `# !`."""
    return [number for number, line in enumerate(source.split("\n"), 1) if line.endswith("# !")]
