"""What is particular to the compiled CPU back end. Its arithmetic is tested beside the others'."""

import shutil
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch

from tests.processes import passes, python
from tests.tensors import RELEASE, close, signal
from torchcompat.ops import _formulas, snake
from torchcompat.ops import fused_add_tanh_sigmoid_multiply as gate

if RELEASE < (1, 7) or sys.platform != "linux" or not shutil.which("cc"):
    pytest.skip("needs torch 1.7, Linux and a C compiler", allow_module_level=True)

from torchcompat.ops._backends import Layout, cpu, layout_of

pytestmark = pytest.mark.releases(ci="1.0 1.2 1.6 1.8 2.16")
#: The cache needs no torch, and these processes start several times faster without it.
LOAD = """
import runpy
from pathlib import Path
load = runpy.run_path({!r})["load"]
print(load(Path("answer.c"), ["-DBASE=40"]).answer())
""".format(cpu.cc.__file__)


@pytest.fixture
def answer(tmp_path):
    (tmp_path / "answer.c").write_text("int answer(void) { return BASE + 2; }")
    home = tmp_path / "a cache"

    def answer(**variables):
        return int(python("-c", LOAD, cwd=tmp_path, **{"XDG_CACHE_HOME": str(home), **variables}).stdout)

    answer.cache = home / "torchcompat"
    return answer


def entries(folder):
    return {path.name: path.stat().st_ino for path in folder.iterdir()}


def test_the_cache_is_private_and_keyed_by_source_compiler_and_cpu(answer, tmp_path):
    assert answer() == 42 and answer.cache.stat().st_mode & 0o077 == 0
    first = entries(answer.cache)
    assert answer() == 42 and entries(answer.cache) == first and len(first) == 1
    assert answer(CC="cc -D__AN_EXTENSION__") == 42 and len(entries(answer.cache)) == 2
    (tmp_path / "answer.c").write_text("int answer(void) { return BASE + 3; }")
    assert answer() == 43
    for value in (44, 45):
        (tmp_path / "answer.h").write_text("int answer(void) {{ return {}; }}".format(value))
        (tmp_path / "answer.c").write_text('#include "answer.h"')
        assert answer() == value


def test_ranks_may_start_at_once(answer):
    with ThreadPoolExecutor(6) as pool:
        assert list(pool.map(lambda _: answer(), range(6))) == [42] * 6
    assert all(name.endswith(".so") for name in entries(answer.cache))


@pytest.mark.parametrize("kept", [0, 5000])
def test_a_damaged_entry_is_built_again(answer, kept):
    answer()
    (entry,) = answer.cache.iterdir()
    entry.write_bytes(entry.read_bytes()[:kept])
    assert answer() == 42 and max(each.stat().st_size for each in answer.cache.iterdir()) > kept


def test_a_folder_that_others_can_write_is_not_used(answer):
    answer.cache.mkdir(parents=True)
    answer.cache.chmod(0o777)
    assert answer() == 42 and entries(answer.cache) == {}


def test_a_home_that_cannot_be_written_costs_only_the_cache(answer, tmp_path):
    assert answer(XDG_CACHE_HOME=str(tmp_path / "answer.c")) == 42


@pytest.mark.parametrize("compiler", ["no-such-compiler", "false"])
def test_without_a_compiler_the_formula_serves_in_silence(tmp_path, compiler):
    source = """
        import torch
        from torchcompat import ops
        x = torch.ones(1, 2, 3)
        assert abs(ops.snake(x, x[0, :, 0]).mean() - 1.708073) < 1e-6 and ops._backends.cpu.failures
    """
    assert passes(tmp_path, source, CC=compiler).stderr == ""


def test_threads_are_torchs_and_a_forked_worker_lives(tmp_path):
    source = """
        import multiprocessing, os, re, sys, torch
        from torchcompat import ops

        def runtimes():
            return set(re.findall(r"\\S*lib[gi]?omp\\S*", open("/proc/self/maps").read()))

        def threads_started_by_a_kernel():
            # By their ids, since torch ends and starts threads of another pool at times of its own.
            earlier = set(os.listdir("/proc/self/task"))
            ops.snake(x, alpha)
            return len(set(os.listdir("/proc/self/task")) - earlier)

        def work():
            result = ops.snake(x, alpha)
            return [each.detach().numpy().tobytes() for each in (result, *torch.autograd.grad(result, [x, alpha], x))]

        torch.set_num_threads(1)
        x, alpha = torch.randn(3, 7, 9001, requires_grad=True), torch.rand(7, requires_grad=True)
        assert "torchcompat.ops._backends.cc" not in sys.modules
        before = runtimes()
        assert threads_started_by_a_kernel() == 0
        torch.set_num_threads(3)
        assert threads_started_by_a_kernel() == 2
        torch.set_num_threads(4)
        x * 2
        assert threads_started_by_a_kernel() == 0  # It uses those that torch has started.
        together = work()
        torch.set_num_threads(1)
        assert work() == together
        assert runtimes() == before
        assert not ops._backends.cpu.failures
        torch.set_num_threads(3)
        with torch.no_grad():
            worker = multiprocessing.get_context("fork").Process(target=ops.snake, args=(x, alpha), daemon=True)
            worker.start()
        worker.join(60)
        assert worker.exitcode == 0
    """
    passes(tmp_path, source)


@pytest.mark.parametrize("dtype", [torch.half, torch.bfloat16])
def test_every_16_bit_value_is_read_and_rounded_as_torch_does(dtype):
    """With alpha at 0, Snake is the identity, and so is its gradient."""
    every = torch.arange(-(2**15), 2**15).short().view(dtype).view(1, 1, -1)
    every = every[every.float().abs() < 1e38].view(1, 1, -1).requires_grad_()
    wide = snake(every, torch.zeros(1))
    assert torch.equal(wide, every.float())
    for scale in (1 + 2**-11, 1 + 2**-8, 1.37, 0.5):
        (gradient,) = torch.autograd.grad(wide, every, wide.detach() * scale, retain_graph=True)
        assert torch.equal(gradient.float(), (wide * scale).to(dtype).float())


@pytest.mark.parametrize("scale", [1e-3, 1, 30, 1e4, 1e7])
def test_snake_is_as_exact_as_torchs_ops_and_the_gate_within_two_roundings(scale):
    x, alpha = scale * signal(2, 8, 4000), 2.0 ** torch.arange(-4.0, 4)
    ones = torch.ones_like(x)

    def by_formula(ones, x, alpha):
        return _formulas.snake(x, alpha, None), _formulas.snake_gradients(ones, x, alpha, None)[0]

    result = snake(x.requires_grad_(), alpha)
    got, wanted = (result, *torch.autograd.grad(result, x, ones)), by_formula(ones.double(), x.double(), alpha.double())
    for ours, theirs, exact in zip(got, by_formula(ones, x, alpha), wanted):
        assert (ours - exact).norm() <= 1.25 * (theirs - exact).norm()
    assert (gate(x, x, 4) - _formulas.gate(x.double(), x.double())).abs().max() < 2 * torch.finfo().eps


def snake_plan(x, alpha):
    return cpu.plan("snake", [Layout(*layout_of(each)) for each in (x, alpha, alpha)], x.shape)


def test_many_short_rows_are_left_to_torch():
    x = signal(64, 128)
    assert snake_plan(x, x[0]) is None and snake_plan(x[:8], x[0]) is not None


def test_backward_takes_whatever_autograd_hands_it():
    x, alpha = signal(2, 4, 9).requires_grad_(), torch.ones(4)
    assert not torch.autograd.grad(gate(x, x, 2).sgn().sum(), x)[0].any()  # From 2.0 that gradient has no memory.
    plan = snake_plan(x, alpha)
    assert close(plan.backward(x, x, alpha.half(), None)[0], plan.backward(x, x, alpha, None)[0])
    with pytest.raises(RuntimeError, match="changed its shape"):
        plan.backward(x, x, alpha[:1], None)
