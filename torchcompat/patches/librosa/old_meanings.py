"""What changed inside librosa's functions, under the same arguments.

Each takes today's function and a call by keywords. It gives what to call in its place, or None if this call's result is
the same.
"""

import math
import os
from functools import partial
from importlib import import_module
from typing import Any, Callable, List, Optional, Tuple

import numpy as np

from torchcompat.engine.api import Function, Kwargs, Releases

from .calls import declared
from .pitch import with_a_window

Meaning = Callable[[Function, Kwargs], Optional[Function]]


def _with(function: Function, **changed: Any) -> Function:
    return lambda **call: function(**{**call, **changed})


def _declared_before(release: str) -> bool:
    return Releases(before=release).include(declared() or release)


def _mel_norm(function: Function, call: Kwargs) -> Optional[Function]:
    """Today 1 and infinity are the L1 and maximum norms."""
    if call.get("norm") not in (1, math.inf):
        return None
    return _with(function, norm="slaney" if call["norm"] == 1 else None)


def _rms_of_a_spectrogram(function: Function, call: Kwargs) -> Optional[Function]:
    """It was the mean over the bins, which 0.7.1 divided by the frame's length."""
    if call.get("S") is None or call.get("y") is not None:
        return None
    power = np.mean(np.abs(call["S"]) ** 2, axis=0, keepdims=True)
    return lambda **_: np.sqrt(power if _declared_before("0.7.1") else power / (2 * (len(call["S"]) - 1)))


def _rms_of_the_mix(function: Function, call: Kwargs) -> Optional[Function]:
    """Channels were averaged first, and so they were in `trim` and `split`."""
    return _with(function, y=np.mean(call["y"], axis=0)) if np.ndim(call.get("y", ())) == 2 else None


def _reference_as_a_power(function: Function, call: Kwargs) -> Optional[Function]:
    """Today `ref` is an amplitude. The maximum of either is the same frame's."""
    ref = call.get("ref", np.max)
    if ref in (np.max, np.amax, max, 1):
        return None
    if callable(ref):
        return _with(function, ref=lambda amplitudes, **_: np.sqrt(ref(amplitudes**2)))
    return _with(function, ref=np.sqrt(np.abs(ref)))


def _preemphasis_from_one(function: Function, call: Kwargs) -> Optional[Function]:
    """The sample before the first counted as 1."""
    return _with(function, zi=[-call.get("coef", 0.97)]) if call.get("zi") is None else None


def _pitch_from_a_window(function: Function, call: Kwargs) -> Optional[Function]:
    return partial(with_a_window, function, _declared_before("0.9"))


def _every_transition(function: Function, call: Kwargs) -> Optional[Function]:
    """Today pyin's decoder passes over the unlikely ones."""
    is_left_to_it = "transition_min_prob" not in call and not _declared_before("0.11")
    return _with(function, transition_min_prob=None) if is_left_to_it else None


def _one_reference_for_all(function: Function, call: Kwargs) -> Optional[Function]:
    """Today each spectrogram of a batch has its own `ref` and its own `top_db`."""
    is_batch = np.ndim(call.get("S", ())) > 2 and np.prod(np.shape(call["S"])[:-2]) > 1
    is_relative = callable(call.get("ref")) or call.get("top_db", 80.0) is not None
    return _with(function, axes=None) if is_batch and is_relative and "axes" not in call else None


def _fading_last_frame(function: Function, call: Kwargs) -> Optional[Function]:
    """Past the last frame it went towards silence, where today it extrapolates."""
    frames, rate = np.shape(call.get("D", 0))[-1:], call.get("rate")
    if not frames or rate is None or rate <= 0 or "t_out" in call:
        return None
    times = np.arange(0, frames[0], rate, dtype=np.float64)
    if not (times > frames[0] - 1).any():
        return None
    padded = np.pad(call["D"], [(0, 0)] * (np.ndim(call["D"]) - 1) + [(0, 1)])
    return _with(function, D=padded, rate=None, t_out=times)


def _phases_from_numpys_seed(function: Function, call: Kwargs) -> Optional[Function]:
    """From 0.10 `np.random.seed` does not reach them, and from 1.0 a number seeds another generator."""
    seed = call.get("random_state")
    if call.get("init", "random") != "random" or call.get("rng") is not None:
        return None
    if not (isinstance(seed, int) or (seed is None and _declared_before("0.10"))):
        return None
    legacy: Any = np.random
    bits = legacy.get_bit_generator() if seed is None else legacy.RandomState(seed)._bit_generator
    generator = np.random.Generator(bits)

    def with_the_generator(random_state: Any = None, rng: Any = None, **rest: Any) -> Any:
        return function(rng=generator, **rest)

    return with_the_generator


def _stream_at_the_files_rate(function: Function, call: Kwargs) -> Optional[Function]:
    """Today it resamples to 22,050 Hz."""
    path = call.get("path")
    is_file = isinstance(path, (str, os.PathLike)) and os.path.isfile(path)
    if "sr" in call or (is_file and import_module("soundfile").info(path).samplerate == 22050):
        return None
    return _with(function, sr=None)


#: The release that changed it, the functions, and the old meaning. A later row sees the call first.
MEANINGS: List[Tuple[str, str, Meaning]] = [
    ("0.7.2", "rms", _rms_of_a_spectrogram),
    ("0.8", "mel", _mel_norm),
    ("0.8", "preemphasis", _preemphasis_from_one),
    ("0.9", "rms", _rms_of_the_mix),
    ("0.9", "trim split", _reference_as_a_power),
    ("0.11", "yin pyin", _pitch_from_a_window),
    ("1.0", "pyin", _every_transition),
    ("1.0", "power_to_db amplitude_to_db", _one_reference_for_all),
    ("1.0", "phase_vocoder", _fading_last_frame),
    ("1.0", "griffinlim", _phases_from_numpys_seed),
    ("1.0", "stream", _stream_at_the_files_rate),
]
