"""Band-limited resampling with the two Kaiser filters of resampy 0.2, which librosa used by default until 0.10."""

import math
import sys
from functools import lru_cache
from typing import Any

import numpy as np

from torchcompat.engine.api import DECLINED, Args, Function, Kwargs

#: Zero crossings, the window's beta, and the roll-off.
FILTERS = {"kaiser_best": (64, 14.769656459379492, 0.9475937167399596), "kaiser_fast": (16, 8.555504641634386, 0.85)}
_STEPS = 512  # Entries of the table from one zero crossing to the next.
_BLOCK = 8192  # Output samples at a time.


@lru_cache(maxsize=None)
def _half_window(name: str) -> Any:
    zeros, beta, rolloff = FILTERS[name]
    size = zeros * _STEPS
    return rolloff * np.sinc(rolloff * np.linspace(0, zeros, size + 1)) * np.kaiser(2 * size + 1, beta)[size:]


def _wing(window: Any, step: int, distances: Any) -> Any:
    """For each distance to the nearest sample on one side, the weights of that side's samples, nearest first."""
    start, taps = distances[:, None] * _STEPS, np.arange(len(window) // step)
    weights = np.interp(start + taps * step, np.arange(len(window)), window)
    return weights * (taps < (len(window) - start.astype(int)) // step)


def resample(signal: Any, ratio: float, name: str) -> Any:
    """Along the last axis. `ratio` is the new rate over the old."""
    scale, length = min(1.0, ratio), int(signal.shape[-1] * ratio)
    if length < 1:
        raise ValueError("a signal of {} samples is too short to resample by {}".format(signal.shape[-1], ratio))
    window, step = _half_window(name) * scale, int(scale * _STEPS)
    reach = len(window) // step
    # A running sum, as resampy keeps it: its rounding decides on which side of a sample an output falls.
    times = np.concatenate([[0.0], np.cumsum(np.full(length - 1, 1 / ratio))])
    rows = signal.reshape(-1, signal.shape[-1])
    padded = np.pad(rows.astype(np.float64), [(0, 0), (reach - 1, reach + 1)], mode="constant")
    shape = len(rows), rows.shape[1] + 1, 2 * reach
    spans = np.lib.stride_tricks.as_strided(padded, shape, padded.strides + padded.strides[1:])
    result = np.empty((len(rows), length), signal.dtype)
    for start in range(0, length, _BLOCK):
        fractions, wholes = np.modf(times[start : start + _BLOCK])
        # Rates have a small common divisor, so few phases occur, and each needs its weights once.
        _, first, phase = np.unique(np.floor(fractions * 1e7), return_index=True, return_inverse=True)
        left = scale * fractions[first]
        weights = np.hstack([_wing(window, step, left)[:, ::-1], _wing(window, step, scale - left)])[phase]
        for row, span in zip(result, spans):
            row[start : start + _BLOCK] = np.einsum("tk,tk->t", span[wholes.astype(int)], weights)
    return result.reshape(signal.shape[:-1] + (length,))


def without_resampy(original: Function, args: Args, kwargs: Kwargs) -> Any:
    complete = len(args) + ("y" in kwargs) == 1 and {"orig_sr", "target_sr"}.issubset(kwargs)
    if not complete or str(kwargs.get("res_type")) not in FILTERS or kwargs["orig_sr"] == kwargs["target_sr"]:
        return DECLINED
    return _as_librosa(*args, **kwargs)


def _as_librosa(
    y: Any,
    orig_sr: float,
    target_sr: float,
    res_type: str,
    fix: bool = True,
    scale: bool = False,
    axis: int = -1,
    **padding: Any,
) -> Any:
    util = sys.modules["librosa"].util
    util.valid_audio(np.ravel(y) if isinstance(y, np.ndarray) else y)
    if min(orig_sr, target_sr) <= 0:
        raise ValueError("sample rates must be positive, not {} and {}".format(orig_sr, target_sr))
    ratio = float(target_sr) / orig_sr
    result = np.moveaxis(resample(np.moveaxis(y, axis, -1), ratio, res_type), -1, axis)
    if fix:
        result = util.fix_length(result, size=math.ceil(y.shape[axis] * ratio), axis=axis, **padding)
    return result / math.sqrt(ratio) if scale else result
