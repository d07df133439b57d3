"""A run that dies of an error which an option cures ends with a line that names the option."""

import os
import subprocess
import sys

import pytest
import torch

from tests.processes import environment, python, write
from tests.tensors import RELEASE
from torchcompat.cli.program.failures import demands_a_gpu, failures_in

pytestmark = pytest.mark.releases(ci="1.0 2.16")
RUN = ["-m", "torchcompat", "run"]
HALF = "import torch\ndef work(*_):\n    return torch.eye(2).half().inverse()\n"  # Fails bare on every release.
HINT = "torchcompat: try again with "
# Importing torch takes seconds from 1.13 on, and what these test does not depend on the release.
quick = pytest.mark.releases("1.2", reason="one release is enough")
ends = pytest.mark.releases("1.0", "2.16", reason="the oldest and the newest release are enough")


def run(folder, source, *options, **variables):
    return python(*RUN, *options, write(folder / "train.py", source), cwd=folder, **variables)


def last_line(done):
    return done.stderr.splitlines()[-1]


@quick
def test_hint_follows_pythons_own_traceback_and_the_option_cures_it(tmp_path):
    source = "import atexit, sys\natexit.register(print, 'bye', file=sys.stderr)\n" + HALF + "work()"
    done = run(tmp_path, source, "--disable", "linalg")
    bare = python(tmp_path / "train.py")
    assert (done.returncode, done.stderr.splitlines()[:-1]) == (bare.returncode, bare.stderr.splitlines())
    assert last_line(done).startswith(HINT + "--enable linalg-half")
    assert run(tmp_path, source, "--disable", "linalg", "--enable", "linalg-half").stderr == "bye\n"


@quick
@pytest.mark.parametrize(
    "ending",
    [
        "import sys; sys.excepthook = lambda *_: print('hook', file=sys.stderr); work()",
        "try: work()\nexcept RuntimeError as error: raise ValueError('step failed') from error",
        "import sys, traceback\ntry: work()\nexcept Exception: traceback.print_exc(); sys.exit(1)",
        "if __name__ == '__main__': torch.multiprocessing.spawn(work)",
        "import torch.utils.data as data; list(data.DataLoader([0], num_workers=1, collate_fn=work))",
        "import subprocess, sys\nwork() if sys.argv[1:] else subprocess.check_call([sys.executable, __file__, '-'])",
    ],
    ids=["own hook", "chain", "printed, then exit", "spawn", "loader", "subprocess"],
)
def test_every_way_to_die_of_it(tmp_path, ending):
    (tmp_path / "temp").mkdir()
    done = run(tmp_path, HALF + ending, "--disable", "linalg-half", TMPDIR=str(tmp_path / "temp"))
    assert done.returncode == 1
    assert last_line(done).startswith(HINT + "--enable linalg-half in place of --disable linalg-half")
    assert ("hook\n" in done.stderr) == ("hook" in ending)
    assert not list((tmp_path / "temp").glob("torchcompat*"))


@quick
@pytest.mark.parametrize(
    "ending",
    [
        "torch.eye(2) @ torch.eye(3)",
        "try: work()\nexcept RuntimeError: pass\n1 / 0",
        "import sys\ntry: work()\nexcept RuntimeError: sys.exit(0)",
        "try: work()\nexcept RuntimeError: raise KeyboardInterrupt",
        "raise SystemExit('Low precision dtypes not supported. Got Half')",
        "{}['Low precision dtypes not supported. Got Half'[0]]",
        "raise RuntimeError('stft requires the return_complex parameter be given for real inputs')",
        "import os; os.compiler",
        "work(scale=1)",
    ],
    ids=["mistake", "handled", "exit 0", "interrupt", "exit", "quoted", "other release", "module", "function"],
)
def test_no_hint_where_no_option_helps(tmp_path, ending):
    assert "torchcompat:" not in run(tmp_path, HALF + ending, "--disable", "all").stderr


@quick
def test_opt_in_patch_is_named_until_it_is_on(tmp_path):
    source = "import torch\ntorch.compile(abs)\nraise AttributeError(\"module 'torch' has no attribute 'compile'\")"
    assert last_line(run(tmp_path, source)).startswith(HINT + "--enable compile (torch.compile")
    assert last_line(run(tmp_path, source, "--enable", "compile")).startswith("AttributeError")
    plain = python(write(tmp_path / "plain.py", "import torchcompat\n" + source))
    assert last_line(plain).startswith(HINT + 'torchcompat.enable("compile")')


@quick
def test_hint_is_last_where_both_streams_share_a_file(tmp_path):
    command = [sys.executable, *RUN, "-c", "import atexit, torch; atexit.register(print, 'bye'); torch.compile"]
    done = subprocess.run(command, env=environment(), stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
    assert done.stdout.decode().splitlines()[-1].startswith(HINT)


@ends
def test_refused_checkpoint(tmp_path):
    write(tmp_path / "glow.py", "class Glow:\n    pass")
    source = "import glow, torch\ntorch.save(glow.Glow(), 'glow.pt')\ntorch.load('glow.pt')"
    done = run(tmp_path, source)
    assert last_line(done).startswith(HINT + "--trust glow (") if RELEASE >= (2, 6) else done.stderr == ""


@pytest.mark.releases("1.2", "1.13", "2.16", reason="our loader, and torch's first and last")
def test_hint_opens_a_file_for_which_a_library_asks_weights_only(tmp_path):
    source = """
        import pathlib, numpy, torch
        torch.save([pathlib.PurePosixPath("a"), numpy.float32(1), torch.nn.Linear(1, 1)], "old.ckpt")
        print(torch.load("old.ckpt", weights_only=True)[0])
        """
    option = last_line(run(tmp_path, source))[len(HINT) :].split()[:2]
    assert option[0] == "--trust" and run(tmp_path, source, *option).stdout == "a\n"


@pytest.mark.releases("1.13", reason="one torchrun is enough")
def test_hint_of_a_worker_comes_after_torchruns_own_error(tmp_path):
    port = "--master_port={}".format(20000 + os.getpid() % 10000)
    launcher = ["-m", "torch.distributed.run", "--master_addr=127.0.0.1", port]
    done = run(tmp_path, HALF + "work()", "--disable", "linalg", *launcher)
    assert "ChildFailedError" in done.stderr and last_line(done).startswith(HINT + "--enable linalg-half")


@quick
@pytest.mark.skipif(torch.cuda.is_available(), reason="needs a machine without a GPU")
def test_assertion_on_a_gpu_in_a_spawned_child(tmp_path):
    source = """
        import torch
        def main(rank):
            assert torch.cuda.is_available(), "CPU training is not allowed."
        if __name__ == "__main__":
            torch.multiprocessing.spawn(main)
        """
    assert last_line(run(tmp_path, source)).startswith(HINT + "--device cpu")


@pytest.mark.releases("2.13")
@pytest.mark.skipif(torch.cuda.is_available(), reason="needs a recent Python, and no GPU")
def test_division_by_the_number_of_gpus_on_the_command_line():
    assert last_line(python(*RUN, "-c", "import torch; 3 % torch.cuda.device_count()")).startswith(HINT + "--device")


@ends
@pytest.mark.skipif(torch.cuda.is_available(), reason="needs a machine without a GPU")
def test_hard_coded_cuda(tmp_path):
    source = "import torch\ntorch.ones(1).cuda()\nraise RuntimeError('No CUDA GPUs are available')"
    assert last_line(run(tmp_path, source)) == HINT + "--device cpu (sends hard-coded CUDA to the CPU)"
    if RELEASE < (2, 0):
        assert last_line(run(tmp_path, source, "--device", "cpu")).startswith("RuntimeError")


@quick
def test_errors_that_only_a_gpu_raises(tmp_path):
    """Their texts are those that users reported."""
    source = "import torch\nraise RuntimeError('CUDA error: device-side assert triggered')"
    assert last_line(run(tmp_path, source)).startswith(HINT + "--guard (")
    assert last_line(run(tmp_path, source, "--guard")).startswith("RuntimeError")
    source = "import torch\nraise RuntimeError('CUDA error: unspecified launch failure')"
    assert set(last_line(run(tmp_path, source)).split()) >= {"--enable", "rnn-without-cudnn", "rnn-backward-sync"}


@quick
def test_disabled_stand_in(tmp_path):
    done = run(tmp_path, "from apex import amp", "--disable", "stand-ins")
    assert last_line(done).startswith(HINT + "--enable apex-amp (")


@pytest.mark.parametrize(
    "source, expected",
    [
        ("assert (\n    torch.cuda.is_available()\n), 'no'", True),
        ("gpus = torch.cuda.device_count()\nassert gpus > 0", True),
        ("torch.cuda.set_device(\n    3 % torch.cuda.device_count())", True),
        ("torch.gpus = torch.cuda.device_count()\nbatch = 16\nbatch //= torch.gpus", True),
        ("if not torch.cuda.is_available():\n    print()\n    raise OSError('no')", True),
        ("gpus = torch.cuda.device_count()\ngpus / 0", False),
        ("None.lower()", False),
        ("torch.cuda.is_available()\nassert 1 > 2", False),
        ("assert torch.mps.is_available()", False),
        ("assert torch.cuda.is_available(1)", False),
        ("device = 'cuda' if torch.cuda.is_available() else 'cpu'\nassert len(device) == 9", False),
        ("if not torch.cuda.is_available():\n    int('x')", False),
    ],
)
def test_programs_that_demand_a_gpu(tmp_path, source, expected):
    import traceback
    from types import SimpleNamespace as Names

    without = Names(is_available=lambda: False, device_count=lambda: 0, set_device=print)
    with pytest.raises(Exception) as caught:
        exec(
            compile(source, str(write(tmp_path / "a.py", source)), "exec"), {"torch": Names(cuda=without, mps=without)}
        )
    (failure,) = failures_in("".join(traceback.format_exception(caught.type, caught.value, caught.tb)))
    assert demands_a_gpu(failure) == expected


def test_exit_is_still_pythons():
    code = "import copy, pickle, sys; assert pickle.loads(pickle.dumps(sys.exit)) is copy.copy(sys.exit); sys.exit(3)"
    done = python(*RUN, "-c", code)
    assert (done.returncode, done.stderr) == (3, "")
