"""Half in transforms, on the CPU and by CUDA's rules, and bfloat16 for NumPy. `cases/halves.py` has the values."""

import numpy as np
import pytest
import torch

from tests.tensors import RELEASE, close, signal
from torchcompat.patches.torch.spectral.half import module_lengths, paired_lengths

pytestmark = pytest.mark.filterwarnings("ignore")
needs_fake_tensors = pytest.mark.skipif(
    RELEASE < (2, 4) or not torch.version.cuda, reason="needs fake CUDA tensors, and so a build for CUDA"
)
needs_bfloat16 = pytest.mark.releases(since="1.2", reason="has no bfloat16")
#: Each takes a wave of two rows, and transforms signals of the length `n`.
TRANSFORMS = [
    "torch.stft(x, n, window=torch.ones(n).to(x), center=False, return_complex=True)",
    "torch.fft.rfft(x, n)",
    "torch.fft.fft2(x[:, :n])",
    "torch.fft.irfft(torch.complex(x, x)[:, : n // 2 + 1])",
]


@needs_fake_tensors
@pytest.mark.releases(since="2.8", reason="earlier fake tensors may run an FFT for real")
@pytest.mark.parametrize("source", TRANSFORMS)
def test_cuda_keeps_half_only_at_powers_of_two(source):
    from torch._subclasses import FakeTensorMode

    def dtype_of(dtype, n):
        x = torch.empty(2, 64, dtype=dtype, device="cuda")
        # Python's own slices and `to` ask the driver for a device guard.
        call = source.replace("torch.ones(n).to(x)", "x.new_ones(n)").replace("x[:, :n]", "x.narrow(1, 0, n)")
        return eval(
            call.replace("[:, : n // 2 + 1]", ".narrow(1, 0, n // 2 + 1)"), {"torch": torch, "x": x, "n": n}
        ).dtype

    with FakeTensorMode():
        assert dtype_of(torch.half, 32) in (torch.complex32, torch.half)
        assert dtype_of(torch.half, 40) == dtype_of(torch.bfloat16, 40) == dtype_of(torch.float, 40)


@pytest.mark.cuda
@pytest.mark.releases(since="1.12")
@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
@pytest.mark.parametrize("source", TRANSFORMS)
@pytest.mark.parametrize("n", [32, 40])
def test_transforms_on_a_gpu(source, n):
    for dtype in (torch.half, torch.bfloat16):
        x = signal(2, 64).to("cuda", dtype).requires_grad_()
        got, wanted = (eval(source, {"torch": torch, "x": each, "n": n}) for each in (x, x.float()))
        assert n == 32 or got.dtype == wanted.dtype
        got = got.to(wanted.dtype)
        assert (got - wanted).abs().max() <= 0.05 * wanted.abs().max()
        got.abs().sum().backward()
        assert x.grad.dtype == dtype


@pytest.mark.releases(since="1.13", reason="lacks some of the functions")
@pytest.mark.parametrize("kind", ["fft", "ifft", "rfft", "irfft", "hfft", "ihfft"])
def test_signal_lengths_are_those_of_the_real_side(kind):
    x = signal(3, 4, 6)
    for rank, options, dims in [
        ("", {}, [2]), ("", {"n": 5, "dim": 0}, [0]), ("2", {}, [1, 2]), ("2", {"s": (7, -1), "dim": (2, 0)}, [2, 0]),
        ("n", {}, [0, 1, 2]), ("n", {"s": (2, 8)}, [1, 2]), ("n", {"dim": [1]}, [1]),
    ]:  # fmt: skip
        full = getattr(torch.fft, {"rfft": "fft", "ihfft": "ifft"}.get(kind, kind) + rank)(x, **options)
        assert module_lengths(kind + rank, (x,), options) == [full.size(dim) for dim in dims]


def test_signal_lengths_of_real_pairs():
    pairs = signal(3, 4, 5, 2)
    for options in ({}, {"signal_sizes": (4, 8)}, {"onesided": False}):
        assert paired_lengths("irfft", (pairs, 2), options) == list(torch.irfft(pairs, 2, **options).shape[1:])
    assert paired_lengths("fft", (pairs, 1), {}) == [5] and paired_lengths("rfft", (pairs, 1), {}) == [2]


def test_istft_takes_half_pairs():
    window = torch.hann_window(8)
    pairs = torch.stft(signal(24), 8, 2, window=window).half()
    wave = torch.istft(pairs, 8, 2, window=window.half())
    assert wave.dtype == torch.float32 and close(wave.half(), signal(24))


@pytest.mark.releases(since="1.8", reason="needs torch.fft")
def test_out_is_filled_and_a_mistake_still_raises():
    out = torch.empty(0, dtype=torch.complex64)
    assert torch.fft.rfft(torch.ones(4).half(), out=out) is out and out.tolist() == [4, 0, 0]
    with pytest.raises((RuntimeError, IndexError)):
        torch.fft.rfft(torch.ones(4).half(), dim=3)


@needs_bfloat16
def test_a_write_to_bfloat16_audio_is_refused_and_not_lost():
    audio = signal(3).to(torch.bfloat16)
    for array in (audio.numpy(), np.asarray(audio)):
        with pytest.raises(ValueError, match="read-only"):
            array[0] = 0
    assert np.array(audio).flags.writeable and signal(3).numpy().flags.writeable


@needs_bfloat16
def test_a_program_that_is_ready_for_bfloat16_keeps_its_own_way():
    try:
        array = signal(3).to(torch.bfloat16).numpy()
    except TypeError:
        array = None
    assert array is None


def test_autocast_ignores_only_a_disabled_region_of_a_real_device():
    with torch.autocast("meta", enabled=False):
        assert torch.mm(torch.eye(2), torch.eye(2)).dtype == torch.float32
    for name, enabled in [("meta", True), ("cdua", False)]:
        with pytest.raises(RuntimeError):
            torch.autocast(name, enabled=enabled)


@pytest.mark.releases(since="1.10", reason="the CPU has no autocast")
def test_a_numbered_device_switches_its_autocast_off():
    with torch.autocast("cpu"), torch.autocast("cpu:0", enabled=False):
        assert torch.mm(torch.eye(2), torch.eye(2)).dtype == torch.float32
