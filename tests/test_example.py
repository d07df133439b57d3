"""The example, from the checkout and from an installed package."""

import re
import shutil
import subprocess
import wave

import pytest

from .processes import ROOT, environment, python

pytestmark = pytest.mark.releases(ci="1.0 1.8 2.16")
EXAMPLE = ROOT / "examples" / "vocoder.py"


def check_training(printed, folder):
    losses = [float(loss) for loss in re.findall(r"loss (\S+)", printed)]
    assert losses[-1] < losses[0] / 2
    with wave.open(str(folder / "vocoder.wav")) as audio:
        assert audio.getnframes() == 12000 and any(audio.readframes(12000))


def test_example_crashes_bare_and_trains_with_one_import(tmp_path):
    assert re.search(r"^(Runtime|Attribute)Error", python(EXAMPLE, cwd=tmp_path).stderr, re.M)
    (tmp_path / "train.py").write_text("import torchcompat\n" + EXAMPLE.read_text())
    done = python("train.py", "--steps=25", cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    check_training(done.stdout, tmp_path)


@pytest.mark.releases("1.0", "2.16", reason="the oldest and the newest Python are enough")
@pytest.mark.parametrize("source", ["wheel", "git"])
def test_installed_package_runs_the_example(tmp_path, source):
    def pip(*arguments):
        done = python("-m", "pip", *arguments, "--no-deps", cwd=tmp_path, PYTHONPATH="")
        assert done.returncode == 0, done.stdout + done.stderr

    if source == "wheel":
        for name in ("torchcompat", "benchmarks"):
            shutil.copytree(str(ROOT / name), str(tmp_path / "source" / name))
        for name in ("setup.py", "setup.cfg", "pyproject.toml", "README.md", "LICENSE"):
            shutil.copy(str(ROOT / name), str(tmp_path / "source"))
        pip("wheel", "./source")
        (requirement,) = tmp_path.glob("torchcompat_shim-*-py3-none-any.whl")
    elif (ROOT / ".git").exists() and shutil.which("git"):
        requirement = "git+" + ROOT.as_uri()
    else:
        pytest.skip("needs a git checkout")
    target = tmp_path / "installed"
    pip("install", "--target", target, requirement)

    assert (target / "torchcompat" / "py.typed").exists()
    command = [shutil.which("torchcompat", path=str(target / "bin")), "run", str(EXAMPLE), "--steps=25"]
    printed = subprocess.check_output(command, cwd=str(tmp_path), env=environment(PYTHONPATH=str(target)))
    check_training(printed.decode(), tmp_path)
