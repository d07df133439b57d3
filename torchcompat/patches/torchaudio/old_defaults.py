"""What the user's calls meant in the declared torchaudio. Each handler declines a call that means the same today."""

import math
import os
from typing import Any

import torch
from torch import Tensor

from torchcompat.engine.api import DECLINED, Args, Function, Kwargs, argument, find, parameters_of, with_argument
from torchcompat.engine.callers import called_by_user
from torchcompat.patches.torch.masks.values import can_read

#: A transform is called through torch's `Module`, and calls the functions for the user.
_TRANSFORMS = "torch", "torchaudio"
_KALDI_DEFAULTS = {"dither": 1.0, "energy_floor": 0.0}


def kaldi_defaults(function: Function, args: Args, kwargs: Kwargs) -> Any:
    given = {*parameters_of(function)[: len(args)], *kwargs}
    missing = {name: value for name, value in _KALDI_DEFAULTS.items() if name not in given}
    uses_energy = function.__name__ == "spectrogram" or argument(
        args, kwargs, parameters_of(function).index("use_energy"), "use_energy"
    )
    if not ("dither" in missing or (missing and uses_energy)) or not called_by_user():
        return DECLINED
    return function(*args, **kwargs, **missing)


def one_cut_off(to_decibels: Function, args: Args, kwargs: Kwargs) -> Any:
    """`top_db` counted from the loudest value of the whole tensor. Now each item of a batch has its own."""
    power, top_db = argument(args, kwargs, 0, "x"), argument(args, kwargs, 4, "top_db")
    if top_db is None or not isinstance(power, Tensor) or power.dim() < 4 or power.shape[:-3].numel() < 2:
        return DECLINED
    if not called_by_user(*_TRANSFORMS):
        return DECLINED
    if can_read(power) and power.numel():
        items = power.detach().reshape(power.shape[:-3].numel(), -1).clamp(min=argument(args, kwargs, 2, "amin"))
        cut_off = items.max() * 10 ** (-top_db / argument(args, kwargs, 1, "multiplier"))
        if not ((items.min(1)[0] < cut_off) & (items.max(1)[0] < items.max())).any():
            return DECLINED
    args, kwargs = with_argument(args, kwargs, 0, "x", power.reshape(-1, *power.shape[-2:]))
    return to_decibels(*args, **kwargs).reshape(power.shape)


def filter_at_equal_rates(forward: Function, args: Args, kwargs: Kwargs) -> Any:
    """`Resample` ran its low-pass filter, at 0.99 of the Nyquist frequency, even with nothing to resample."""
    transform, wave = args[0], argument(args, kwargs, 1, "waveform")
    if transform.orig_freq != transform.new_freq or not called_by_user("torch") or not wave.is_floating_point():
        return DECLINED
    zeros, rolloff = transform.lowpass_filter_width, transform.rolloff
    width = math.ceil(zeros / rolloff)
    times = (torch.arange(-width, width + 1, dtype=torch.float64, device="cpu") * rolloff).clamp(-zeros, zeros)
    kernel = rolloff * torch.sinc(times) * torch.cos(times * math.pi / zeros / 2) ** 2
    rows = wave.reshape(-1, 1, wave.size(-1))
    return torch.nn.functional.conv1d(rows, kernel.to(wave).view(1, 1, -1), padding=width).reshape(wave.shape)


def mask_in_place(name: str, function: Function, args: Args, kwargs: Kwargs) -> Any:
    """Code that ignores the result would otherwise lose its augmentation."""
    if not called_by_user(*_TRANSFORMS):
        return DECLINED
    return argument(args, kwargs, 0, name).copy_(function(*args, **kwargs))


def one_mask_for_all(function: Function, args: Args, kwargs: Kwargs) -> Any:
    """The masking transforms heeded `iid_masks` only for four dimensions."""
    spectrogram = argument(args, kwargs, 0, "specgrams")
    if not args or spectrogram.dim() == 4 or (spectrogram.dim() > 2 and spectrogram.shape[:-2].numel() == 1):
        return DECLINED
    return find("torchaudio.functional.mask_along_axis")(*args, **kwargs) if called_by_user(*_TRANSFORMS) else DECLINED


def spectrogram_as_pairs(function: Function, args: Args, kwargs: Kwargs) -> Any:
    is_raw = argument(args, kwargs, 6, "power") is None and not argument(args, kwargs, 11, "return_complex")
    return _pairs(function(*args, **kwargs)) if is_raw and called_by_user() else DECLINED


def keep_return_complex(construct: Function, args: Args, kwargs: Kwargs) -> Any:
    """Today's `Spectrogram` forgets that argument."""
    if argument(args, kwargs, 12, "return_complex"):
        args[0].return_complex = True
    return DECLINED


def transform_as_pairs(forward: Function, args: Args, kwargs: Kwargs) -> Any:
    is_raw = args[0].power is None and not getattr(args[0], "return_complex", False)
    return _pairs(forward(*args, **kwargs)) if is_raw and called_by_user("torch") else DECLINED


def stretch_pairs(function: Function, args: Args, kwargs: Kwargs) -> Any:
    pairs = argument(args, kwargs, 0, "complex_specgrams")
    if not isinstance(pairs, Tensor) or pairs.is_complex() or pairs.shape[-1:] != (2,):
        return DECLINED
    if not called_by_user(*_TRANSFORMS):
        return DECLINED
    args, kwargs = with_argument(args, kwargs, 0, "complex_specgrams", torch.complex(pairs[..., 0], pairs[..., 1]))
    return _pairs(function(*args, **kwargs))


def _pairs(spectrum: Tensor) -> Tensor:
    return torch.view_as_real(spectrum) if spectrum.is_complex() else spectrum


def load_to_the_end(load: Function, args: Args, kwargs: Kwargs) -> Any:
    if kwargs.get("num_frames") != 0 or not called_by_user():
        return DECLINED
    return load(*args, **{**kwargs, "num_frames": -1})


def save_in_16_bits(save: Function, args: Args, kwargs: Kwargs) -> Any:
    path, samples = argument(args, kwargs, 0, "filepath"), argument(args, kwargs, 1, "src")
    is_wav = isinstance(path, (str, os.PathLike)) and os.fsdecode(path).lower().endswith(".wav")
    if not (is_wav and isinstance(samples, Tensor) and samples.is_floating_point()):
        return DECLINED
    if len(args) > 3 or {"precision", "encoding", "bits_per_sample"}.intersection(kwargs) or not called_by_user():
        return DECLINED
    return save(*args, **kwargs, encoding="PCM_S", bits_per_sample=16)
