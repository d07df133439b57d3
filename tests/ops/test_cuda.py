"""What is particular to the CUDA back end. Its arithmetic is tested beside the others'."""

import glob
import os
import shutil
import warnings
from unittest import mock

import pytest
import torch

from tests.tensors import RELEASE, close, signal
from torchcompat.ops import anti_aliased_snake, snake
from torchcompat.ops import fused_add_tanh_sigmoid_multiply as gate

from . import plain
from .conftest import cuda_on_the_host

if RELEASE < (1, 7):
    pytest.skip("this release has only the TorchScript back end", allow_module_level=True)

from torchcompat.ops._backends import cuda, first_use, nvrtc, plans

pytestmark = pytest.mark.releases(ci="1.8 1.13 2.16")
needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
SITE = os.path.dirname(os.path.dirname(torch.__file__))
HAS_NVRTC = any(glob.glob(os.path.join(SITE, folder, "lib", "libnvrtc*")) for folder in ("torch", "nvidia/*"))


@pytest.fixture
def launches(build_folder):
    with cuda_on_the_host(build_folder) as counter:
        yield counter


@pytest.mark.skipif(not HAS_NVRTC, reason="needs a CUDA build of torch")
@pytest.mark.parametrize("op", ["gate", "snake", "anti_aliased_snake"])
@pytest.mark.parametrize(
    "mix, architecture",
    [((torch.half, torch.half), 90), ((torch.bfloat16, torch.float), 75), ((torch.double, torch.half), 90)],
)
def test_compiles_ahead_of_time(op, mix, architecture):
    image = cuda.build(op, *mix, architecture)
    if architecture in nvrtc.architectures():
        assert image.startswith(b"\x7fELF") and b".text.forward" in image and b".text.backward" in image
    else:  # An NVRTC older than the GPU writes PTX, which the driver finishes.
        assert b".entry forward" in image and b".entry backward" in image


@pytest.mark.parametrize(
    "release, is_windows, path",
    [
        ("12.4", True, "site/torch/lib/nvrtc64_120_0.dll"),
        ("11.8", True, "bin/nvrtc64_112_0.dll"),
        ("10.2", True, "Library/bin/nvrtc64_102_0.dll"),
        ("13.0", True, "Library/bin/x64/nvrtc64_130_0.dll"),
        ("11.1", False, "lib/libnvrtc.so.11.1"),
        ("11.7", False, "lib/libnvrtc.so.11.2"),
        ("12.8", False, "lib/libnvrtc.so.12"),
        ("13.2", False, "site/nvidia/cu13/lib/libnvrtc.so.13"),
    ],
)
def test_nvrtc_is_found_in_pips_and_condas_layouts(tmp_path, release, is_windows, path):
    others = "libnvrtc-builtins.so.12", "nvrtc-builtins64_124.dll", "nvrtc64_120_0.alt.dll"
    for each in [path, *("site/torch/lib/" + name for name in others)]:
        (tmp_path / each).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / each).touch()
    first, by_name, *_ = nvrtc.candidates(release, str(tmp_path / "site/torch"), str(tmp_path), is_windows)
    assert (tmp_path / path).samefile(first) and by_name == os.path.basename(path)


def test_one_launch_a_call_and_no_new_compile_for_a_new_length(launches):
    state = torch.get_rng_state()
    with mock.patch.object(cuda, "build", wraps=cuda.build) as build:
        gate(signal(1, 4, 8), signal(1, 4, 8), 2)
        for length in (1, 7, 64, 333):
            a, before = signal(1, 4, length).requires_grad_(), launches.value
            gate(a, a, 2).sum().backward()
            assert launches.value == before + 2
    assert build.call_count == 1 and torch.equal(state, torch.get_rng_state())


def test_first_use_waits_until_a_capture_is_over(launches):
    a, before = signal(1, 4, 8), launches.value
    with mock.patch.object(cuda, "is_capturing", lambda: True):
        assert close(gate(a, a, 2), plain.gate(a, a, 2)) and launches.value == before
    assert close(gate(a, a, 2), plain.gate(a, a, 2)) and launches.value > before


def test_lazily_negated_view(launches):
    a = torch.complex(signal(1, 4, 8), signal(1, 4, 8)).conj().imag
    assert close(gate(a, a, 2), plain.gate(a, a, 2))


def without_a_compiler(*_):
    raise OSError("found no NVRTC")


def reading_half_as_bfloat16(op, first, second, architecture, build=cuda.build):
    return build(op, torch.bfloat16, torch.bfloat16, architecture)


@pytest.mark.parametrize(
    "build, cause",
    [
        (without_a_compiler, "found no NVRTC"),
        (lambda *_: b"not an image", "refused by the host driver"),
        (reading_half_as_bfloat16, "off the plain formula"),
    ],
)
def test_lasting_failure_turns_off_that_kernel_alone_with_one_warning(launches, build, cause):
    a = signal(1, 4, 8).half()
    with mock.patch.object(cuda, "build", build), warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        for each in (a, a[..., :5]):
            assert close(gate(each, each, 2), plain.gate(each.double(), each.double(), 2))
    assert len(caught) == 1 and cause in str(caught[0].message)
    before = launches.value
    gate(a, a, 2)
    assert launches.value == before
    for call in (lambda: gate(a.float(), a.float(), 2), lambda: snake(a, torch.ones(4).half())):
        call()
        before = launches.value
        call()
        assert launches.value == before + 1


@pytest.mark.parametrize(
    "right, wrong",
    [
        ("  replicate(fine, ends_of(call, at, 2, HALO));", ""),
        ("right += down[TAPS - 1 - k]", "right += down[k]"),
        ("if (t < ends.first) left += value;", ""),
        ("grad, HALO, sums", "grad, 0, sums"),
    ],
)
def test_a_kernel_with_a_wrong_edge_or_gradient_gives_way(launches, tmp_path, right, wrong):
    shutil.copytree(str(plans.SOURCES), str(tmp_path / "kernels"))
    source = tmp_path / "kernels" / "anti_aliased_snake.cu"
    source.write_text(source.read_text().replace(right, wrong))
    arguments = signal(1, 2, 9), signal(12), signal(12, phase=1), torch.ones(2)
    with mock.patch.object(plans, "SOURCES", source.parent), pytest.warns(
        RuntimeWarning, match="off the plain formula"
    ):
        assert close(anti_aliased_snake(*arguments), plain.anti_aliased_snake(*arguments))


@pytest.mark.parametrize("error", [MemoryError(), RuntimeError("CUDA out of memory. Tried to allocate 2.00 MiB")])
def test_lack_of_memory_at_first_use_is_tried_again(launches, error):
    a, before = signal(1, 4, 8), launches.value
    with mock.patch.object(cuda, "build", wraps=cuda.build) as build, warnings.catch_warnings():
        warnings.simplefilter("error", RuntimeWarning)
        with mock.patch.object(first_use, "_sample", side_effect=error):
            assert close(gate(a, a, 2), plain.gate(a, a, 2)) and launches.value == before
        assert close(gate(a, a, 2), plain.gate(a, a, 2)) and launches.value > before
    assert build.call_count == 1


@pytest.mark.cuda
@needs_gpu
@pytest.mark.releases(since="1.12", reason="needs CUDA graphs and the sync detector")
def test_graph_capture_without_a_sync():
    a, alpha, count = signal(1, 16, 64).cuda().half(), torch.ones(8).cuda(), torch.tensor([8]).cuda()
    snake(gate(a, a, count), alpha)
    torch.cuda.set_sync_debug_mode("error")
    try:
        snake(gate(a[..., :33], a[..., :33], count), alpha)
    finally:
        torch.cuda.set_sync_debug_mode("default")
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        result = snake(gate(a, a, count), alpha)
    a.mul_(-0.5)
    graph.replay()
    assert close(result.half(), plain.snake(plain.gate(a.float(), a.float(), 8), alpha), slack=2)


@pytest.mark.cuda
@needs_gpu
def test_more_than_two_billion_elements():
    row = signal(1, 2, 1).cuda().half()
    result = gate(row.expand(1, 2, 2**31 + 8), row, 1)
    assert close(result[..., -1:], gate(row, row, 1)) and result.min() == result.max()
