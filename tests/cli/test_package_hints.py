"""A run that dies of a missing package, or of one that is too new, ends with a command that cures it."""

import re
import shlex
import sys

import pytest

from tests.processes import python, write
from torchcompat.cli.program.hints import hint_for

pytestmark = [
    pytest.mark.releases(ci="2.16"),
    pytest.mark.skipif(sys.version_info < (3, 13), reason="these modules left Python with 3.13"),
]
#: Without site-packages, so that only what a test installs is there.
BARE = "import sys; sys.path[:] = [each for each in sys.path if 'site-packages' not in each or {!r} in each]\n"


@pytest.fixture
def run(tmp_path):
    """The last line of train.py's stderr. What lies in `site-packages` there counts as installed."""

    def last_line(source, *options, script="train.py"):
        write(tmp_path / script, "import packaging, wrapt\n" + BARE.format(str(tmp_path)) + source)
        path = "import sys; sys.path.insert(1, {!r})\n".format(str(tmp_path / "site-packages"))
        write(tmp_path / script, path + (tmp_path / script).read_text())
        done = python("-m", "torchcompat", "run", *options, tmp_path / script, cwd=tmp_path)
        return "".join(done.stderr.splitlines()[-1:])

    return last_line


def command_in(line):
    return shlex.split(re.match(r"torchcompat: try again (?:after|with) (.*?) \(", line).group(1))


def pip(folder, *words):
    done = python(
        "-m",
        *words,
        "--quiet",
        "--no-compile",
        "--disable-pip-version-check",
        "--upgrade",
        "--target",
        folder / "site-packages",
    )
    if "Retrying" in done.stderr and done.returncode:
        pytest.skip("needs the package index")
    assert done.returncode == 0, done.stderr


def install(folder, name, version, source, *requires):
    write(folder / "site-packages" / name / "__init__.py", source)
    fields = ["Metadata-Version: 2.1", "Name: " + name, "Version: " + version]
    fields += ["Requires-Dist: " + each for each in requires]
    return write(folder / "site-packages" / "{}-{}.dist-info".format(name, version) / "METADATA", "\n".join(fields))


def test_the_maintained_copy_of_what_left_python(run, tmp_path):
    modules = ["audioop", "aifc", "cgi", "chunk", "imghdr", "pipes", "sndhdr", "sunau", "imp", "telnetlib", "uu"]
    assert command_in(run("import audioop")) == ["pip", "install", "audioop-lts"]
    hints = [hint_for("ModuleNotFoundError: No module named {!r}".format(module)) for module in modules]
    pip(tmp_path, "pip", "install", "--no-deps", *(command_in(hint)[2] for hint in hints))
    assert run("import warnings; warnings.simplefilter('ignore'); import " + ", ".join(modules)) == ""


def test_the_first_error_of_a_librarys_fallbacks_decides(run, tmp_path):
    install(tmp_path, "dub", "1.0", "try: import audioop\nexcept ImportError: import pyaudioop")
    write(tmp_path / "requirements.txt", "dub")
    line = run("import dub")
    assert command_in(line)[2] == "audioop-lts" and "torchcompat install . " in line


def test_no_name_is_guessed(run, tmp_path):
    assert run("import hparams").startswith("ModuleNotFoundError")
    write(tmp_path / "requirements.txt", "")
    assert command_in(run("import hparams")) == ["torchcompat", "install", "."]
    assert command_in(run("import torchaudio")) == ["torchcompat", "install", "torchaudio"]  # pip may replace torch.
    assert run("import json.tol").startswith("ModuleNotFoundError")


def test_a_module_of_the_repository_itself(run, tmp_path):
    write(tmp_path / "my $voice" / "datasets" / "lj.py", "")
    arguments = {"source": "import datasets.lj", "script": "my $voice/jobs/train.py"}
    option = command_in(run(**arguments))
    assert option == ["--path", "my $voice"] and run(arguments["source"], *option, script=arguments["script"]) == ""


def test_a_library_that_is_newer_than_the_code_asks_for(run, tmp_path):
    install(tmp_path, "melkit", "2.0", "")
    source = "from melkit import logmel"
    assert run(source).startswith("ImportError")  # With no bound, it may as well be a misspelling.
    install(tmp_path, "voice", "0.1", source, "melkit<0.5; extra == 'all'", "melkit<2")
    assert "after torchcompat install voice==0.1 (voice asks for melkit<2" in run("import voice")
    write(tmp_path / "requirements-gpu.txt", "-e .\nMelKit<2  # logmel")
    assert "install requirements-gpu.txt (requirements-gpu.txt asks for melkit<2, and 2.0 is installed" in run(source)


def test_a_framework_that_nothing_pins(run, tmp_path):
    install(tmp_path, "transformers", "5.1", "def load(): raise OSError('no such model')")
    install(tmp_path, "tortoise", "3.0", "from transformers import LogitsWarper")
    assert command_in(run("from transformers import AdamW")) == ["torchcompat", "install", "."]
    assert command_in(run("import tortoise")) == ["torchcompat", "install", "tortoise==3.0"]
    assert run("import transformers; transformers.load()").startswith("OSError")
