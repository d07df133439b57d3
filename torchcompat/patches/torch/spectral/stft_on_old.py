"""`stft` and `istft` with today's options, for releases with little or no support of complex tensors."""

from typing import Any, Optional

import torch
import torch.nn.functional as F
from torch import Tensor

from torchcompat.engine.api import DECLINED, Args, Function, Kwargs, argument, find, with_argument
from torchcompat.engine.tensors.dtypes import at_least_float

_irfft = find("torch.irfft")


def stft_with_return_complex(stft: Function, args: Args, kwargs: Kwargs) -> Any:
    if len(args) < 10 and "return_complex" not in kwargs:
        return DECLINED
    wants_complex = argument(args, kwargs, 9, "return_complex")
    if wants_complex and not hasattr(torch, "view_as_complex"):
        raise RuntimeError("stft(return_complex=True) needs torch 1.6 or later: this one has no complex tensors")
    args, kwargs = _without_new_options(args, kwargs, onesided_at=8)
    pairs = stft(*args, **kwargs)
    return torch.view_as_complex(pairs.contiguous()) if wants_complex else pairs


def istft_of_complex(istft: Function, args: Args, kwargs: Kwargs) -> Any:
    spectrum = argument(args, kwargs, 0, "input")
    is_complex = isinstance(spectrum, Tensor) and spectrum.is_complex()
    if not is_complex and len(args) < 10 and "return_complex" not in kwargs:
        return DECLINED
    _refuse_complex_output(argument(args, kwargs, 9, "return_complex"))
    if is_complex:
        args, kwargs = with_argument(args, kwargs, 0, "input", torch.view_as_real(spectrum))
    onesided = argument(args, kwargs, 1, "n_fft") != spectrum.size(-2 if is_complex else -3)
    args, kwargs = _without_new_options(args, kwargs, onesided_at=7, onesided=onesided)
    return istft(*args, **kwargs)


def _without_new_options(args: Args, kwargs: Kwargs, onesided_at: int, onesided: bool = True) -> Any:
    args, kwargs = args[:9] + args[10:], {name: value for name, value in kwargs.items() if name != "return_complex"}
    if argument(args, kwargs, onesided_at, "onesided") is None:  # Today's default. Here it would mean False.
        return with_argument(args, kwargs, onesided_at, "onesided", onesided)
    return args, kwargs


def _refuse_complex_output(return_complex: Any) -> None:
    if return_complex:
        raise RuntimeError("istft(return_complex=True) needs torch 1.7 or later")


def istft(
    input: Tensor,
    n_fft: int,
    hop_length: Optional[int] = None,
    win_length: Optional[int] = None,
    window: Optional[Tensor] = None,
    center: bool = True,
    normalized: bool = False,
    onesided: Optional[bool] = None,
    length: Optional[int] = None,
    return_complex: bool = False,
) -> Tensor:
    """The inverse of `stft`, from real pairs of shape `([batch,] frequencies, frames, 2)`."""
    _refuse_complex_output(return_complex)
    hop = n_fft // 4 if hop_length is None else hop_length
    width = n_fft if win_length is None else win_length
    if input.dim() not in (3, 4) or input.size(-1) != 2:
        raise RuntimeError("istft expected ([batch,] frequencies, frames, 2), but got {}".format(tuple(input.shape)))
    bins = n_fft // 2 + 1
    expected = bins if onesided or (onesided is None and input.size(-3) != n_fft) else n_fft
    if input.size(-3) != expected:
        raise RuntimeError("istft expected {} frequencies for n_fft={}, got {}".format(expected, n_fft, input.size(-3)))
    input = input.to(at_least_float(input.dtype))
    window = input.new_ones(width) if window is None else window.to(at_least_float(window.dtype))
    if not 0 < hop <= width <= n_fft or window.shape != (width,):
        raise RuntimeError("istft expected 0 < hop_length <= win_length <= n_fft, and a window of win_length")

    window = F.pad(window, ((n_fft - width) // 2, (n_fft - width + 1) // 2))
    spectra = input.reshape((-1,) + input.shape[-3:])[:, :bins].transpose(1, 2)
    frames = _irfft(spectra.contiguous(), 1, normalized, True, (n_fft,)) * window
    total = n_fft + hop * (frames.size(1) - 1)
    start = n_fft // 2 if center else 0
    end = total - start if length is None else min(total, start + length)

    def overlapped(rows: Tensor) -> Tensor:
        return F.fold(rows.transpose(1, 2), (1, total), (1, n_fft), stride=(1, hop))[:, 0, 0, start:end]

    envelope = overlapped((window * window).expand(1, frames.size(1), n_fft))
    if float(envelope.abs().min()) < 1e-11:
        raise RuntimeError("istft: the window overlap adds up to zero somewhere, so the signal cannot be recovered")
    wave = overlapped(frames) / envelope
    if length is not None:
        wave = F.pad(wave, (0, length - wave.size(1)))
    return wave if input.dim() == 4 else wave[0]
