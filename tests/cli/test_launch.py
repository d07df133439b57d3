"""`torchcompat run` with a command in place of a script."""

import os
import signal
import subprocess
import sys

import pytest

from tests.processes import environment, python, write

pytestmark = [
    pytest.mark.skipif(os.name != "posix", reason="needs a shell and signals"),
    pytest.mark.releases(ci="1.2 2.13"),
]
RUN = ["-m", "torchcompat", "run"]
SHOW = "import sys\nprint('torchcompat' in sys.modules, sys.prefix, sys.argv[1:])\nsys.exit(7)\n"


@pytest.fixture
def folder(tmp_path):
    write(tmp_path / "show.py", SHOW)
    write(tmp_path / "plain.sh", 'python show.py "$@"')
    write(tmp_path / "job", '#!/bin/sh\nexec python show.py "$@"')
    write(tmp_path / "bin" / "tts", "#!{}\n{}".format(sys.executable, SHOW)).chmod(0o755)
    write(tmp_path / "tts" / "model.py", "")  # A folder that python cannot run does not hide the command.
    # These were python's before there were commands, whatever else has the name.
    write(tmp_path / "env", SHOW)
    write(tmp_path / "sh" / "__main__.py", SHOW)
    write(tmp_path / "foreign", "#!/nowhere/python2\n" + SHOW).chmod(0o755)
    return tmp_path


def run(folder, *words):
    path = os.pathsep.join([str(folder / "bin"), "/usr/bin", "/bin"])
    return python(*RUN, *words, cwd=folder, PATH=path)


@pytest.mark.parametrize(
    "command",
    ["python show.py", sys.executable + " -u show.py", "bash plain.sh", "plain.sh", "./job", "tts"]
    + ["env", "sh", "./foreign"],
)
def test_patches_arguments_and_exit_code(folder, command):
    arguments = ["--report", "two words", "$HOME", "-I"]
    done = run(folder, *command.split(), *arguments)
    assert (done.returncode, done.stdout, done.stderr) == (7, "True {} {}\n".format(sys.prefix, arguments), "")


def test_signals_are_the_commands_own(folder):
    command = [sys.executable, *RUN, "bash", "-c", "trap 'exit 42' TERM; echo; while :; do sleep 0.05; done"]
    with subprocess.Popen(command, env=environment(), stdout=subprocess.PIPE) as child:
        child.stdout.readline()
        child.terminate()
        assert child.wait(30) == 42
    assert run(folder, "bash", "-c", "kill -PIPE $$").returncode == -signal.SIGPIPE


def test_what_would_lose_the_patches_is_named(folder):
    write(folder / "bin" / "tts", "#!{} -E\n".format(sys.executable))
    assert "python -E, in the first line of" in run(folder, "tts").stderr


def test_a_command_that_cannot_start(folder):
    write(folder / "job", "#!/nowhere/shell\necho $1")
    done = run(folder, "./job")
    assert done.returncode == 2 and "cannot start /nowhere/shell: No such file" in done.stderr
