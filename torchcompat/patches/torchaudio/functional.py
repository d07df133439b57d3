"""torchaudio's functions on pairs of real and imaginary parts. They take the complex tensors of today too."""

from typing import Optional, Tuple

import torch
from torch import Tensor


def _pairs(x: Tensor) -> Tensor:
    return torch.stack([torch.real(x), torch.imag(x)], -1) if x.is_complex() else x


def complex_norm(complex_tensor: Tensor, power: float = 1.0) -> Tensor:
    return _pairs(complex_tensor).square().sum(-1) ** (power / 2)


def angle(complex_tensor: Tensor) -> Tensor:
    pairs = _pairs(complex_tensor)
    return pairs.select(-1, 1).atan2(pairs.select(-1, 0))


def magphase(complex_tensor: Tensor, power: float = 1.0) -> Tuple[Tensor, Tensor]:
    return complex_norm(complex_tensor, power), angle(complex_tensor)


def istft(
    stft_matrix: Tensor,
    n_fft: int,
    hop_length: Optional[int] = None,
    win_length: Optional[int] = None,
    window: Optional[Tensor] = None,
    center: bool = True,
    pad_mode: Optional[str] = None,
    normalized: bool = False,
    onesided: bool = True,
    length: Optional[int] = None,
) -> Tensor:
    """Any leading dimensions are a batch. `pad_mode` never had an effect."""
    spectrum = torch.view_as_complex(_pairs(stft_matrix).clone(memory_format=torch.contiguous_format))
    rows = spectrum.reshape(-1, spectrum.size(-2), spectrum.size(-1))
    signal = torch.istft(rows, n_fft, hop_length, win_length, window, center, normalized, onesided, length)
    return signal.reshape(list(spectrum.shape[:-2]) + [signal.size(-1)])


class ComplexNorm(torch.nn.Module):
    def __init__(self, power: float = 1.0):
        super().__init__()
        self.power = power

    def forward(self, complex_tensor: Tensor) -> Tensor:
        return complex_norm(complex_tensor, self.power)
