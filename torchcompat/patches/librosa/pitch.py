"""yin and pyin as they were up to 0.10, which compared a window with the rest of the frame, and so capped the lag."""

import inspect
from functools import partial
from types import FunctionType, SimpleNamespace
from typing import Any

import numpy as np

from torchcompat.engine.api import DECLINED, Args, Function, Kwargs, parameters_of


def with_capped_lag(original: Function, args: Args, kwargs: Kwargs) -> Any:
    """For the calls that today's function refuses."""
    frame, fmin = kwargs.get("frame_length", 2048), kwargs.get("fmin", 0)
    is_refused = "win_length" in kwargs and "win_length" not in parameters_of(original)
    if not (is_refused or (np.isreal(fmin) and fmin and kwargs.get("sr", 22050) / fmin >= frame - 1)):
        return DECLINED
    return with_a_window(original, False, *args, **kwargs)


def with_a_window(original: Function, from_first_sample: bool, *args: Any, **call: Any) -> Any:
    """librosa's own function runs, with the three helpers that have changed since in their old form."""
    window, frame = call.pop("win_length", None), call.get("frame_length", 2048)
    function = inspect.unwrap(original)
    names, window = function.__globals__, frame // 2 if window is None else window
    if not 0 < window < frame - 1:
        raise names["util"].exceptions.ParameterError("win_length={} must be less than frame_length".format(window))
    old = {
        "__check_yin_params": lambda **given: names["__check_yin_params"](**dict(given, frame_length=2**62)),
        "_cumulative_mean_normalized_difference": partial(_normalized_difference, window, from_first_sample),
        "sequence": SimpleNamespace(**dict(vars(names["sequence"]), viterbi=partial(_from_silence, names["sequence"]))),
    }
    copy = FunctionType(function.__code__, {**names, **old})
    return copy(*args, **{**function.__kwdefaults__, **call})


def _normalized_difference(window: int, from_first_sample: bool, frames: Any, min_period: int, max_period: int) -> Any:
    """Equations 7 and 8 of de Cheveigné and Kawahara (2002).

    The window starts at a frame's second sample. Up to 0.8 the products, but not the energies, had the first too.
    """
    frames = np.moveaxis(frames, -2, -1)
    size = frames.shape[-1]
    lags = min(max_period, size - window - 1) + 1
    first = 0 if from_first_sample else 1
    spectra = (
        np.fft.rfft(frames[..., first:].astype(float), size),
        np.fft.rfft(frames[..., first : window + 1].astype(float), size),
    )
    products = np.fft.irfft(spectra[0] * spectra[1].conj(), size)[..., :lags]
    running = np.square(frames).cumsum(-1)
    energies = running[..., window : window + lags] - running[..., :lags]
    products, energies = (np.where(abs(each) < 1e-6, 0, each) for each in (products, energies))
    differences = (energies[..., :1] + energies - 2 * products)[..., 1:]
    means = differences.cumsum(-1) / np.arange(1, lags)
    return np.moveaxis((differences / (means + np.finfo(float).tiny))[..., min_period - 1 :], -1, -2)


def _from_silence(sequence: Any, observed: Any, transition: Any, p_init: Any, **newer: Any) -> Any:
    """The second half of the states are the unvoiced ones."""
    half = len(p_init) // 2
    return sequence.viterbi(observed, transition, p_init=np.repeat([0, 1 / half], half))
