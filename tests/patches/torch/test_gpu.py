"""Faults that only a GPU shows. Without one, the tests run on torch's rules for devices, which need no values."""

import textwrap
from unittest import mock

import pytest
import torch

import torchcompat
from tests.processes import passes, python, write
from torchcompat.engine.api import Releases, running
from torchcompat.patches.torch.gpu import fusers

pytestmark = pytest.mark.releases(ci="1.0 1.2 1.6 1.8 1.13 2.16")
HAS_GPU = torch.cuda.is_available()
GPUS = [
    pytest.param("real", marks=[pytest.mark.cuda, pytest.mark.skipif(not HAS_GPU, reason="needs a GPU")]),
    pytest.param(
        "fake",
        marks=[
            pytest.mark.releases(since="2.16", reason="needs a recent FakeTensorMode"),
            pytest.mark.skipif(HAS_GPU, reason="the real one is used"),
        ],
    ),
]
PREAMBLE = """
import contextlib, pytest, torchcompat, torch
from torch._subclasses.fake_tensor import FakeTensorMode
REAL = torch.cuda.is_available()
with contextlib.ExitStack() if REAL else FakeTensorMode():
"""


def on_a_gpu(body):
    return PREAMBLE + textwrap.indent(textwrap.dedent(body), "    ")


@pytest.mark.parametrize("gpu", GPUS)
def test_window_follows_the_signal(gpu, tmp_path):
    program = """
        wave, window = torch.randn(2, 4096, device="cuda"), torch.hann_window(600)
        for spectrum in (
            torch.stft(wave, 1024, 120, 600, window, return_complex=True),
            torch.functional.stft(wave, 1024, 120, win_length=600, window=window, return_complex=True),
            wave.stft(1024, 120, 600, window, return_complex=True),
        ):
            assert spectrum.is_cuda
        if REAL:
            for back in (torch.istft(spectrum, 1024, 120, 600, window), spectrum.istft(1024, 120, 600, window=window)):
                assert torch.allclose(back, wave[:, : back.size(1)], atol=1e-4)

            @torch.jit.script
            def scripted(x, window):
                return torch.stft(x, 1024, 120, 600, window)

            assert torch.allclose(scripted(wave, window), torch.view_as_real(spectrum))
        torchcompat.disable("stft-window")
        with pytest.raises(RuntimeError, match="device"):
            torch.stft(wave, 1024, 120, 600, window, return_complex=True)
        """
    passes(tmp_path, on_a_gpu(program))


@pytest.mark.parametrize("gpu", GPUS)
def test_table_on_the_cpu_takes_an_index_on_the_gpu_under_a_declared_release(gpu, tmp_path):
    program = """
        table, steps = torch.arange(6.0).view(3, 2), torch.tensor([2, 0], device="cuda")
        rows, cells = table[steps], table[steps, 1]
        assert (rows.device.type, rows.shape, cells.shape) == ("cpu", (2, 2), (2,))
        assert not REAL or (cells.tolist(), table[steps[[0, 1, 0]] > 0].tolist()) == ([5, 1], [[0, 1], [4, 5]])
        assert "__getitem__" not in vars(torch.Tensor)
        assert {each.name: each.fired for each in torchcompat.report()}["written-for-indices"] >= 2
        """
    script = write(tmp_path / "sample.py", on_a_gpu(program))
    for options in (["--written-for", "1.12"], ["--written-for", "1.12", "--guard"]):
        done = python("-m", "torchcompat", "run", *options, script)
        assert done.returncode == 0, done.stderr
    done = python("-m", "torchcompat", "run", script)
    assert done.returncode == 1 and (gpu == "fake" or "try again with --written-for" in done.stderr.splitlines()[-1])


def test_failed_index_names_the_option(tmp_path):
    code = "raise RuntimeError('indices should be either on cpu or on the same device as the indexed tensor (cpu)')"
    assert "--written-for" in python("-m", "torchcompat", "run", "-c", code).stderr.splitlines()[-1]


@pytest.mark.parametrize("gpu", GPUS)
def test_apex_casts_what_autocast_does_not(gpu, tmp_path):
    program = """
        from unittest import mock
        from apex import amp
        F = torch.nn.functional

        class Model(torch.nn.Linear):
            def forward(self, x, use):
                return use(super().forward(x)).dtype

        x = torch.ones(2, 4, device="cuda")
        with torch.no_grad(), mock.patch("torch.cuda.amp.common.amp_definitely_not_available", lambda: False):
            model = amp.initialize(Model(4, 4, device="cuda"), opt_level="O1")
            assert model(x, torch.tanh) == torch.float16
            uses = torch.std, torch.Tensor.var, F.gelu, torch.Tensor.cpu
            uses += (lambda y: torch.nn.BCELoss()(y.float().sigmoid(), x),)
            assert {model(x, use) for use in uses} == {torch.float32}
            with pytest.raises(NotImplementedError, match="BCEWithLogitsLoss"):
                model(x, lambda y: F.binary_cross_entropy(y.sigmoid(), x))
            assert x.half().std().dtype == torch.float16
            if REAL:
                for layer in torch.nn.LSTM(4, 4), torch.nn.GRU(4, 4), torch.nn.LSTMCell(4, 4), torch.nn.GRUCell(4, 4):
                    assert model(x, lambda y: layer.cuda()(y)[0]) == torch.float16
        """
    passes(tmp_path, on_a_gpu(program), TORCHCOMPAT_ENABLE="stand-ins")


COLLECTIVES = """
    import pytest, torchcompat, torch, torch.distributed as dist

    dist.init_process_group("{}", "file://" + __file__ + ".store", rank=0, world_size=1)
    plain = torch.arange(6.0).view(2, 3).to("{}")
    by_columns = lambda values: values.t().contiguous().t()
    """


@pytest.mark.cuda
@pytest.mark.skipif(not (HAS_GPU and torch.distributed.is_nccl_available()), reason="needs NCCL")
def test_nccl_takes_a_column_major_tensor(tmp_path):
    program = """
    weight = torch.nn.Parameter(by_columns(plain))
    dist.broadcast(weight, 0)
    dist.all_reduce(weight.data, async_op=True).wait()
    dist.reduce(tensor=weight.data, dst=0)
    for receive in (
        lambda out: dist.all_gather([out], weight.data),
        lambda out: dist.gather(weight.data, [out]),
        lambda out: dist.reduce_scatter(out, [weight.data]),
        lambda out: dist.all_to_all_single(out, weight.data),
    ):
        out = by_columns(plain * 0)
        receive(out)
        assert torch.equal(out, plain) and torch.equal(weight, plain) and out.stride() == weight.stride() == (1, 2)
    torchcompat.disable("collectives-contiguous")
    with pytest.raises((ValueError, RuntimeError), match="Tensors must be"):
        dist.broadcast(plain[:, ::2], 0)
    dist.destroy_process_group()
    """
    passes(tmp_path, COLLECTIVES.format("nccl", "cuda") + program)


@pytest.mark.releases(since="1.8")
@pytest.mark.skipif(not torch.distributed.is_available(), reason="needs gloo, and subclasses")
def test_collectives_write_back_and_stay_whole_for_the_compiler(tmp_path):
    program = """
    class OnGpu(torch.Tensor):
        is_cuda = True

    out = by_columns(plain * 0).as_subclass(OnGpu)
    dist.all_gather([out], plain[:1].expand(2, 3).as_subclass(OnGpu))
    assert out.tolist() == [[0, 1, 2]] * 2 and out.stride() == (1, 2)
    assert {each.name: each.fired for each in torchcompat.report()}["collectives-contiguous"] == 1

    def summed(x):
        x = x * 2
        dist.all_reduce(x)
        return x

    if hasattr(torch, "get_autocast_dtype"):  # From then on it traces a collective.
        assert torch.equal(torch.compile(summed, fullgraph=True, backend="eager")(plain), plain * 2)
    dist.destroy_process_group()
    """
    passes(tmp_path, COLLECTIVES.format("gloo", "cpu") + program)


@pytest.mark.parametrize("gpu", [GPUS[0], "said to be"])
@pytest.mark.parametrize("kind", ["Adam", "AdamW"])
@pytest.mark.releases(since="1.12", reason="steps are numbers")
def test_adam_resumes_with_its_steps_on_the_gpu(kind, gpu):
    class OnGpu(torch.Tensor):
        is_cuda = property(lambda self: self.data_ptr() == place)

        def cpu(self):
            return self.clone()

    if gpu != "real" and not running(Releases("1.12", "1.12.1")):
        pytest.skip("only 1.12.0 has the fault")
    weight = torch.ones(1, device="cuda" if gpu == "real" else "cpu", requires_grad=True)
    optimizer, weight.grad = getattr(torch.optim, kind)([weight], 0.25, weight_decay=0), torch.ones_like(weight)
    optimizer.step()
    state = optimizer.state[weight]
    state["step"] = state["step"].cuda() if gpu == "real" else state["step"].as_subclass(OnGpu)
    place = state["step"].data_ptr()
    optimizer.step()
    assert (state["step"].item(), round(weight.item(), 4)) == (2, 0.5)


@pytest.mark.parametrize(
    "release, cuda, fails",
    [("1.7.0", "11.0", True), ("1.7.1", "11.0", False), ("1.12.1", "11.6", True), ("1.13.1", "11.7", False),
     ("2.0.1", "11.8", True), ("2.9.0", "12.8", True), ("1.8.1", "10.2", False), ("1.13.1", None, False)],
)  # fmt: skip
def test_builds_whose_fusers_do_not_clamp_the_architecture(release, cuda, fails):
    assert fusers.can_fail(release, cuda) == fails


def test_gpus_that_nvrtc_does_not_know():
    def unknown(cuda, listed):
        gpus = [(8, 0), (8, 6), (9, 0), (10, 3), (12, 0), (12, 1)]
        return [gpu for gpu in gpus if fusers.is_unknown_to_nvrtc(gpu, cuda, listed)]

    assert unknown("12.8", [75, 80, 86, 87, 89, 90, 100, 101, 120]) == [(10, 3), (12, 1)]
    assert (unknown("11.0", [])[0], unknown("11.1", [])[0], unknown("12.8", [])) == ((8, 6), (9, 0), [])


@pytest.mark.skipif(
    not fusers.can_fail(str(torch.__version__), torch.version.cuda) or HAS_GPU, reason="needs such a build"
)
@pytest.mark.parametrize("capability, fuses", [((8, 0), True), ((9, 9), False)])
def test_fusion_is_off_once_cuda_starts_on_a_gpu_that_nvrtc_lacks(capability, fuses):
    torchcompat.disable("jit-gpu-too-new")
    torchcompat.enable("jit-gpu-too-new")
    assert torch._C._jit_can_fuse_on_gpu()
    with mock.patch.multiple(torch.cuda, device_count=lambda: 1, get_device_capability=lambda index: capability):
        torch.cuda._queued_calls[-1][0]()  # As CUDA's start would.
    assert torch._C._jit_can_fuse_on_gpu() == fuses
    torchcompat.disable("jit-gpu-too-new")
    assert torch._C._jit_can_fuse_on_gpu()
    torchcompat.enable()


@pytest.mark.skipif(not torch.distributed.is_available(), reason="needs the launcher")
@pytest.mark.parametrize("option", ["--local_rank", "--local-rank"])
def test_script_knows_either_spelling_of_its_rank(tmp_path, option):
    source = """
        import argparse
        parser = argparse.ArgumentParser()
        parser.add_argument("{}", type=int, default=-1)
        parser.add_argument("--steps")
        print(sorted(vars(parser.parse_args()).items()))
        """
    script = write(tmp_path / "train.py", source.format(option))
    port = str(29000 + hash((tmp_path, option)) % 2000)
    launcher = "-m", "torch.distributed.launch", "--master_addr=127.0.0.1", "--master_port=" + port
    done = python("-m", "torchcompat", "run", *launcher, script, "--steps", "3")
    assert "[('local_rank', 0), ('steps', '3')]" in done.stdout, done.stderr
    misspelt = option[:7] + "-_"[option[7] == "-"] + "rank=0"
    assert python("-m", "torchcompat", "run", script, misspelt).returncode == 2
