"""Half and bfloat16 where no release takes them. Each reference casts by hand."""

from functools import partial

import torch
import torch.nn.functional as F

from tests.patches.torch.oracle import case
from tests.tensors import signal, with_gradients


def same(tensor):
    return tensor


def _round_trip(cast):
    wave, window = signal(2, 24).half().requires_grad_(), torch.hann_window(12).half()
    pairs = torch.stft(cast(wave), 12, 3, window=cast(window), return_complex=False)
    return with_gradients(pairs, wave)


@case("spectral-half", native=(2, 13), reference=partial(_round_trip, torch.Tensor.float))
def stft_of_a_half_wave():
    return _round_trip(same)


def _transforms(cast):
    results = []
    for dtype in (torch.half, torch.bfloat16):
        for transform in (
            lambda x: torch.view_as_real(torch.fft.rfft(x, n=6)),
            lambda x: torch.view_as_real(torch.fft.fft2(input=x)),
            lambda x: torch.fft.irfft(x, dim=0),
            lambda x: torch.view_as_real(x.stft(4, 2, return_complex=True)),
        ):
            x = signal(3, 5).to(dtype).requires_grad_()
            results.append(with_gradients(transform(cast(x)), x))
    return results


@case("spectral-half", native=(2, 13), reference=partial(_transforms, torch.Tensor.float), since=(1, 8))
def transforms_of_both_halves():
    return _transforms(same)


def _synthesis(cast):
    results = []
    for spectrum_of in (
        lambda pairs: torch.polar(pairs[..., 0], pairs[..., 1]),
        lambda pairs: torch.complex(pairs[..., 0], pairs[..., 1].float()),
        torch.view_as_complex,
    ):
        pairs, window = signal(5, 4, 2).bfloat16().requires_grad_(), torch.hann_window(8).bfloat16()
        wave = torch.istft(spectrum_of(cast(pairs)), 8, 2, window=cast(window))
        results.append([each.bfloat16() for each in with_gradients(wave, pairs)] + [str(wave.dtype)])
    return results


@case("spectral-half", native=(2, 13), reference=partial(_synthesis, torch.Tensor.float), since=(1, 9))
def a_wave_from_bfloat16_parts():
    return _synthesis(same)


def _vocoder(cast):
    mel, weight = signal(1, 2, 5).double().requires_grad_(), signal(3, 2, 2).requires_grad_()
    return with_gradients(F.conv1d(cast(mel), weight), mel, weight)


@case("mixed-layers", native=(2, 13), reference=partial(_vocoder, torch.Tensor.float))
def float64_mel_into_a_float32_convolution():
    return _vocoder(same)


@case("half-kernels", native=(2, 13), reference=lambda: torch.hann_window(5).half())
def window_in_half():
    return torch.hann_window(5, dtype=torch.half)


@case("half-kernels", native=(2, 13), reference=lambda: torch.exp(1j * signal(3).half().float()), since=(1, 13))
def phase_in_half():
    return torch.exp(1j * signal(3).half())


@case("autocast-devices", native=(2, 13), reference=lambda: ["torch.bfloat16"] * 4, since=(1, 10))
def disabled_autocast_of_another_device_leaves_the_cpus_on():
    def product():
        return str(torch.mm(torch.eye(2), torch.eye(2)).dtype)

    decorated = [torch.autocast(device_type=name, enabled=False)(product) for name in ("mps", "meta", "npu")]
    with torch.autocast("cpu"), torch.autocast("xla", enabled=False):
        return [product()] + [function() for function in decorated]
