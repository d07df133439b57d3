"""`torchcompat doctor` on this machine, and on set-ups that are really broken."""

import json
import os
import sys

import pytest
import torch

import torchcompat
from tests.processes import ROOT, python, write
from tests.tensors import RELEASE

pytestmark = pytest.mark.releases(ci="1.0 1.8 2.16")
DOCTOR = ["-m", "torchcompat", "doctor"]
quick = pytest.mark.releases("1.0", reason="one release is enough")


def ahead(folder):
    return os.pathsep.join([str(folder), str(ROOT)])


def facts(*words, **variables):
    done = python(*DOCTOR, "--json", *words, **variables)
    assert (done.returncode, done.stderr) == (0, "")
    return json.loads(done.stdout)


def problems(found):
    return {problem["code"]: problem["message"] for problem in found["problems"]}


def record(folder, name, version, *lines):
    text = "\n".join(["Name: " + name, "Version: " + version, *lines])
    write(folder / "{}-{}.dist-info".format(name, version) / "METADATA", text)


def test_healthy_installation():
    from torchcompat.cli.doctor import screen

    found = facts()
    assert found["problems"] == []
    assert (found["torch"]["version"], found["torch"]["cuda"]) == (torch.__version__, torch.version.cuda)
    kernels = "eager" if RELEASE < (1, 2) else "TorchScript" if RELEASE < (1, 7) else "C"
    assert found["kernels"]["cpu"] == kernels
    states = {patch["name"]: patch["state"] for patch in found["patches"]["list"]}
    assert list(states) == [status.name for status in torchcompat.report()]
    assert (states["linalg-half"], states["fuse"]) == ("active", "disabled")
    assert states["stft-pairs"] == ("active" if RELEASE >= (2, 0) else "unneeded")
    lines = screen.render(found).splitlines()
    assert len(lines) <= 40 and lines[-1].split() == ["Problems", "none", "found"]


@quick
@pytest.mark.parametrize(
    "source, said",
    [
        ("raise OSError('libcudnn.so.8: no such f\\xeele')", "OSError: libcudnn.so.8: no such f"),
        ("print('noise', end='')\nimport ctypes; ctypes.string_at(0)", "crashed with SIGSEGV at "),
        ("import re; re.match('(a*)*b', 'a' * 99)", "hung for 4 s at "),
        ("import os; os._exit(3)", "ended Python with status 3"),
        ("raise SystemExit('no licence')", "SystemExit: no licence"),
        ("", "has no attribute '__version__'"),
    ],
    ids=["raises", "segfaults", "hangs with the GIL", "vanishes", "exits", "shadowed"],
)
def test_torch_that_cannot_be_imported(tmp_path, source, said):
    if "SIGSEGV" in said and os.name != "posix":
        pytest.skip("ctypes catches the fault on Windows")
    write(tmp_path / "torch.py", source)
    done = python(*DOCTOR, "--timeout=4", PYTHONPATH=ahead(tmp_path), PYTHONIOENCODING="ascii")
    text = " ".join(done.stdout.split())
    assert (done.returncode, done.stderr) == (0, "")
    assert "PROBLEM torch cannot be imported: " in text and said in text
    assert "numpy " + sys.modules["numpy"].__version__ in text


def test_python_with_nothing_installed(tmp_path):
    import venv

    venv.create(str(tmp_path), symlinks=os.name == "posix")
    bare = next(tmp_path.glob("*/python.exe" if os.name == "nt" else "bin/python"))
    start = "import subprocess, sys; sys.exit(subprocess.call(sys.argv[1:]))"
    done = python("-c", start, bare, *DOCTOR, "--json")
    assert list(problems(json.loads(done.stdout))) == ["torch-absent"]


@quick
def test_without_wrapt(tmp_path):
    write(tmp_path / "wrapt.py", "raise ModuleNotFoundError(\"No module named 'wrapt'\")")
    found = facts(PYTHONPATH=ahead(tmp_path))
    assert "pip install wrapt" in problems(found)["patch-failed"]
    assert {"name": "linalg-half", "group": "linalg", "state": "failed"}.items() <= next(
        patch for patch in found["patches"]["list"] if patch["name"] == "linalg-half"
    ).items()


@quick
def test_bad_variables_are_named_and_good_ones_obeyed():
    bad = {"TORCHCOMPAT_ENABLE": "fues", "TORCHCOMPAT_WRITTEN_FOR": "old", "TORCHCOMPAT_DISABEL": "jit"}
    found = facts(TORCHCOMPAT_DISABLE="linalg", **bad)
    assert set(found["variables"]["invalid"]) == set(bad) and len(found["problems"]) == 3
    assert found["variables"]["invalid"]["TORCHCOMPAT_ENABLE"].endswith("Did you mean 'fuse'?")
    assert {patch["state"] for patch in found["patches"]["list"] if patch["group"] == "linalg"} == {"disabled"}


def test_bad_variable_stops_other_commands_and_programs(tmp_path):
    script = write(tmp_path / "torchcompat", "import sys\nsys.path.pop(0)\nfrom torchcompat.cli import main\nmain()")
    for command in (["-m", "torchcompat"], [script]):
        done = python(*command, "run", "-c", "pass", TORCHCOMPAT_DEVICE="tpu")
        assert done.returncode == 2 and "cannot be sent to 'tpu'" in done.stderr and "Traceback" not in done.stderr
    write(tmp_path / "app" / "trainer" / "__init__.py", "import torchcompat")
    assert "ValueError" in python("-m", "trainer", cwd=tmp_path / "app", TORCHCOMPAT_DEVICE="tpu").stderr


@quick
def test_packages_that_do_not_fit_and_a_step_that_crashes(tmp_path):
    record(tmp_path, "torchcompat", "1.1.4")
    record(tmp_path, "torchaudio", "0.13.1", "Requires-Dist: torchvision (==0.1)", "Requires-Dist: torch (==1.13.1)")
    write(tmp_path / "torchaudio.py", "import os; os.abort()")
    found = facts(PYTHONPATH=ahead(tmp_path))
    assert set(problems(found)) == {"namesake", "torchaudio"}
    assert "requires torch==1.13.1, and its import failed (" in problems(found)["torchaudio"]
    assert found["kernels"]["cpu"] == "eager"  # The steps after the crash were taken too.


@quick
@pytest.mark.skipif(os.name != "posix" or torch.cuda.is_available(), reason="needs a shell, and no real driver")
def test_driver_is_asked_when_torch_sees_no_gpu(tmp_path):
    tool = '#!/bin/sh\nif [ "$1" ]; then echo "Tesla K80, 375.26"; else echo "| CUDA Version: 8.0 |"; fi'
    write(tmp_path / "nvidia-smi", tool).chmod(0o755)
    found = facts(PATH=str(tmp_path))
    assert (found["driver"]["version"], found["driver"]["gpus"][0]["name"]) == ("375.26", "Tesla K80")
    assert list(problems(found)) == ["driver-too-old"]


def test_help_lists_the_commands():
    lines = python("-m", "torchcompat", "--help").stdout.splitlines()
    listed = [line.split()[0] for line in lines[lines.index("commands:") + 1 :]]
    assert listed == ["run", "doctor", "bench", "check", "install"]
    assert "is not a number of seconds" in python(*DOCTOR, "--timeout", "0").stderr
