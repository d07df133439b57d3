"""`run --report`: which patches fired, how often, and at which of the user's lines."""

import multiprocessing
import os

import pytest

import torchcompat
from tests.processes import python, write

from .test_hints import HALF, HINT, RUN, ends, last_line, quick, run

pytestmark = pytest.mark.releases(ci="1.0 2.13")
FAMILY = """\
import multiprocessing, os, subprocess, sys, threading
import torch, torch.utils.data

def work(*_):
    return torch.eye(2).half().inverse().float()

def killed():
    torch.eye(2).half().inverse()
    os.kill(os.getpid(), 9)

if __name__ == "__main__":
    if sys.argv[1:]:
        killed()
    work()
    threads = [threading.Thread(target=lambda: [work() for _ in range(50)]) for _ in range(4)]
    [thread.start() for thread in threads], [thread.join() for thread in threads]
    for method in {"fork", "spawn"}.intersection(multiprocessing.get_all_start_methods()):
        multiprocessing.set_start_method(method, force=True)
        list(torch.utils.data.DataLoader(range(12), num_workers=1, collate_fn=work))
    subprocess.run([sys.executable, os.path.abspath(__file__), "child"])
    os.chdir("..")
    sys.exit(5)
"""


@ends
def test_one_report_for_threads_workers_and_killed_children(tmp_path):
    (tmp_path / "temp").mkdir()
    write(tmp_path / "train.py", FAMILY)
    done = python(*RUN, "--report", "train.py", cwd=tmp_path, TMPDIR=str(tmp_path / "temp"))
    calls = 201 + 12 * len({"fork", "spawn"}.intersection(multiprocessing.get_all_start_methods()))
    (record,) = [patch for patch in torchcompat.patches.registry.patches if patch.name == "linalg-half"]
    assert (done.returncode, done.stdout) == (5, "")
    assert done.stderr[done.stderr.index("torchcompat report") :].splitlines() == [
        "torchcompat report: 1 patch fired",
        "",
        "linalg-half fired {} times: {}".format(calls + 1, record.fix),
        "  train.py:5  {} times".format(calls),
        "  train.py:8  1 time",
    ] + ["  edit: " + record.edit] * bool(record.edit)
    assert not list((tmp_path / "temp").glob("torchcompat*"))


@quick
def test_call_from_a_library_is_shown_at_the_users_line_and_the_hint_stays_last(tmp_path):
    write(tmp_path / "site-packages" / "vocoder.py", HALF)
    source = "import sys; sys.path.append('site-packages')\nimport vocoder\nvocoder.work()\nvocoder.torch.compile"
    done = run(tmp_path, source, "--report")
    assert "\n  train.py:3  1 time, through vocoder\n" in done.stderr
    assert done.returncode == 1 and last_line(done).startswith(HINT)


def test_nothing_fired_and_nothing_is_counted_without_the_flag():
    code = "from torchcompat.engine.record import observers; print(len(observers))"
    with_flag, without = python(*RUN, "--report", "-c", code), python(*RUN, "-c", code)
    assert (with_flag.stdout, with_flag.stderr) == ("2\n", "torchcompat report: no patch fired\n")
    assert (without.stdout, without.stderr) == ("1\n", "")  # That one tells of old meanings.


@quick
@pytest.mark.skipif(os.name != "posix", reason="the inner run must become its program")
def test_run_inside_a_run_is_counted_once(tmp_path):
    done = run(tmp_path, HALF + "work()", "--report", *RUN)
    assert done.stderr.count("torchcompat report") == 1 and "train.py:3  1 time" in done.stderr


@pytest.mark.releases(since="2.13", reason="needs a recent torch.compile")
def test_counting_breaks_no_graph(tmp_path):
    source = """\
        import torch
        def spectrum(x):
            return torch.stft(x, 8, window=torch.ones(8))
        x = torch.arange(32.0)
        compiled = torch.compile(spectrum, fullgraph=True, backend="eager")
        assert torch.equal(compiled(x), spectrum(x))
        torch.compiler.set_stance("fail_on_recompile")
        compiled(x)
        """
    done = run(tmp_path, source, "--report")
    assert done.returncode == 0 and "stft-pairs fired" in done.stderr, done.stderr
