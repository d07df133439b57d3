"""The lines that say what a setting has changed, or would cure."""

import os
import sys

import pytest
import torch

from tests.processes import python, write

pytestmark = pytest.mark.releases("1.8", "2.13", reason="the wording is the same on each release")
RUN = ["-m", "torchcompat", "run"]
DIVIDES = """
    import torch, torch.utils.data
    def frames(_):
        return (torch.tensor(700) / torch.tensor(256)).item()
    torch.tensor(7.0) / 2
    for epoch in range(2):
        print(*torch.utils.data.DataLoader([0, 1], collate_fn=frames, num_workers=2))
    print(frames(0))
    """


def test_an_old_meaning_is_told_once_with_its_place_and_its_file(tmp_path):
    file = write(tmp_path / "torchcompat.ini", "[torchcompat]\nwritten-for = 1.4")
    done = python(*RUN, write(tmp_path / "train.py", DIVIDES))
    lines = [line for line in done.stderr.splitlines() if line.startswith("torchcompat")]
    assert done.stdout.split() == ["2"] * 5 and len(lines) == 1
    assert "train.py:4: as in torch 1.4, declared by {}: ".format(file) in lines[0]


def test_device_auto_says_that_it_chose_the_cpu(tmp_path):
    write(tmp_path / "torchcompat.ini", "[torchcompat]\ndevice = auto")
    script = write(tmp_path / "train.py", "import torchcompat, torch; print(torch.ones(1).cuda().device)")
    done = python(script, CUDA_VISIBLE_DEVICES="")
    assert done.stdout == "cpu\n" and done.stderr.count("so this runs on the CPU") == 1


@pytest.mark.cuda
@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
def test_device_auto_leaves_a_gpu_alone():
    done = python("-c", "import torchcompat, torch; print(torch.ones(1).cuda().device)", TORCHCOMPAT_DEVICE="auto")
    assert done.stdout == "cuda:0\n" and "torchcompat" not in done.stderr


def test_the_plain_import_names_the_option_too(tmp_path):
    code = "import torchcompat, torch; {}torch.ones(1).cuda()"
    last = python("-c", code.format(""), CUDA_VISIBLE_DEVICES="").stderr.splitlines()[-1]
    assert last.startswith('torchcompat: try again with torchcompat.device("cpu"), TORCHCOMPAT_DEVICE=cpu or')
    assert python("-c", code.format('torchcompat.device("cpu"); '), CUDA_VISIBLE_DEVICES="").returncode == 0
    assert python("-c", "import torchcompat; 1 / 0").stderr.splitlines()[-1].startswith("ZeroDivisionError")


@pytest.mark.parametrize("start, first_cell", [([], "import torchcompat"), (RUN, "")])
def test_a_cell_names_the_option(start, first_cell):
    pytest.importorskip("IPython")
    code = """if True:
        from IPython.core.interactiveshell import InteractiveShell
        for cell in [{!r}, "import torch", "torch.ones(1).cuda()", "1 / 0"]:
            InteractiveShell.instance().run_cell(cell)"""
    done = python(*start, "-c", code.format(first_cell), CUDA_VISIBLE_DEVICES="")
    assert done.stderr.count('torchcompat.device("cpu")') == 1


@pytest.mark.skipif(os.name != "posix" or sys.version_info < (3, 7), reason="needs the C locale")
def test_a_list_in_utf8_that_is_read_in_a_code_page(tmp_path):
    (tmp_path / "list.txt").write_bytes("a.wav|\u4f60\u597d".encode())
    script = write(tmp_path / "train.py", "open('list.txt').read()")
    locale = {"LC_ALL": "C", "PYTHONCOERCECLOCALE": "0"}
    done = python(*RUN, script, cwd=tmp_path, PYTHONUTF8="0", **locale)
    assert done.stderr.splitlines()[-1].startswith("torchcompat: try again with PYTHONUTF8=1")
    assert python(*RUN, script, cwd=tmp_path, PYTHONUTF8="1", **locale).returncode == 0


def test_a_pin_that_predates_a_silent_change_is_told_until_it_is_saved(tmp_path):
    write(tmp_path / "requirements.txt", "torch==1.4.0")
    script = write(tmp_path / "train.py", "print(1)")
    (line,) = python(*RUN, script).stderr.splitlines()
    assert "pins torch 1.4" in line and "torchcompat check --save" in line
    python("-m", "torchcompat", *line.rpartition("torchcompat ")[2].split())
    assert python(*RUN, script).stderr == ""
