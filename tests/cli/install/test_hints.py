"""The last line of a failed run knows what `install` did, and following it cures the error."""

import os
import re
import shlex
import shutil
import subprocess

from tests.processes import write

from .made_up import OLD, ONE_RELEASE, sdist, wheel

pytestmark = ONE_RELEASE


def hint(env, script="train.py"):
    """Empty if the script runs."""
    child = env.start("run", script)
    last = "".join(child.communicate()[1].splitlines()[-1:])
    return last if child.returncode else ""


def follow(env, line):
    command = shlex.split(re.match(r"torchcompat: try again after (.*?) \(", line).group(1))
    assert command[:2] == ["torchcompat", "install"]
    env.run(*command[1:], "--yes")
    return command[2:]


def test_a_pin_that_pip_refuses(env, index):
    index.add(2019, wheel("pytorch-lightning", "1.7", ["sympy>=1.9.*"], "old_name = 1"))
    env.has(wheel("pytorch-lightning", "2.0"))
    env.lists("pytorch-lightning==1.7", "from pytorch_lightning import old_name")
    assert follow(env, hint(env)) == ["."] and hint(env) == ""
    # The user's pip brings the newest again.
    shutil.rmtree(str(env.site / "pytorch_lightning-1.7.dist-info"))
    shutil.rmtree(str(env.site / "pytorch_lightning"))
    env.has(wheel("pytorch-lightning", "2.0"))
    assert "it had installed pytorch-lightning 1.7" in hint(env)
    assert follow(env, hint(env)) == ["."] and hint(env) == ""


def test_a_package_that_the_code_loads_by_its_name(env, index):
    index.add(2019, wheel("melkit", "1.0"), wheel("tqdm", "1.0"), wheel("lab-tools", "1.0", files={"lab.py": ""}))
    env.lists("melkit", "import melkit\n__import__('tqdm')\n__import__('lab')")
    assert follow(env, hint(env)) == ["."]
    assert follow(env, hint(env)) == [".", "--with", "tqdm"]
    line = hint(env)
    assert "provides lab" in line and "after torchcompat install" not in line
    env.run(*shlex.split(line.split("`")[1])[1:], "lab-tools", "--yes")
    assert hint(env) == ""


def test_a_package_that_was_skipped(env, index):
    index.add(2019, wheel("melkit", "1.0"), wheel("tqdm", "1.0"))
    env.lists("melkit tqdm", "__import__('melkit')")
    env.install("--yes", "--skip", "melkit")
    assert follow(env, hint(env)) == [".", "--with", "melkit"] and hint(env) == ""


def test_a_list_that_has_changed_since(env, index):
    index.add(2019, wheel("melkit", "1.0"), wheel("tqdm", "1.0"))
    env.lists("tqdm", "__import__('melkit')")
    env.install("--yes")
    os.utime(str(env.repository / "requirements.txt"))
    assert "after torchcompat install" not in hint(env)
    env.lists("tqdm melkit")
    assert follow(env, hint(env)) == ["."] and hint(env) == ""


def test_no_command_is_given_for_what_install_could_not_do(env, index):
    index.add(2019, sdist("pyworld", "1.0", failure="raise SystemExit('no compiler')"), wheel("melkit", "1.0", **OLD))
    index.add(2024, wheel("melkit", "2.0"))
    env.lists("pyworld melkit==1.0", "import melkit")
    env.install("--yes")
    assert "can have pyworld (install left it out: " in hint(env, write(env.repository / "a.py", "import pyworld"))
    line = hint(env, write(env.repository / "b.py", "from melkit import old_name"))
    assert line.endswith("with an older Python (the author had melkit 1.0, and install had to move it to 2.0)")


def test_a_published_package(env, index):
    index.add(
        2019, wheel("voice-kit", "1.0", files={"voice.py": "def say(): __import__('tqdm')"}), wheel("tqdm", "1.0")
    )
    env.run("install", "voice-kit", "--yes")
    write(env.repository / "train.py", "import voice; voice.say()")
    assert follow(env, hint(env)) == ["voice-kit==1.0", "--with", "tqdm"] and hint(env) == ""


def test_an_extension_that_is_not_built(env):
    write(env.repository / "train.py", "import align")
    write(env.repository / "align/__init__.py", "from .built.core import path")
    write(env.repository / "align/core.pyx", "")
    write(env.repository / "build.sh", "# cythonize core.pyx\nmkdir align/built; echo path=1 > align/built/core.py")
    command = re.match(r"torchcompat: try again after (.*) \(align.built is part", hint(env)).group(1)
    subprocess.run(command, shell=True, check=True, cwd=str(env.repository))
    assert hint(env) == ""
