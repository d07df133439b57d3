"""The functions that librosa removed, with the values that they gave. Each imports only what it needs."""

import csv
from importlib import import_module
from typing import Any, Optional, Sequence, Tuple

import numpy as np

from .tables import USUAL_ORDERS

librosa: Any = import_module("librosa")


def _check_audio(y: Any) -> None:
    if not isinstance(y, np.ndarray) or y.ndim not in (1, 2):
        raise librosa.ParameterError("Audio must be a numpy.ndarray of shape (samples,) or (channels, samples)")
    if not np.isfinite(y).all():
        raise librosa.ParameterError("Audio buffer is not finite everywhere")


def write_wav(path: Any, y: Any, sr: int, norm: bool = False) -> None:
    """In the array's own sample format. Integers are taken as they were up to 0.5."""
    _check_audio(y)
    if norm and y.dtype.kind == "f":
        y = librosa.util.normalize(y, norm=np.inf, axis=None)
    import_module("scipy.io.wavfile").write(path, sr, y.T if y.ndim == 2 and len(y) == 2 else y)


def _write_rows(path: Any, rows: Any, labels: Optional[Sequence[Any]], delimiter: str, fmt: str) -> None:
    if labels is not None and len(labels) != len(rows):
        raise librosa.ParameterError("there are {} annotations for {} rows".format(len(labels), len(rows)))
    lines = [[fmt % time for time in row] + ([] if labels is None else [labels[i]]) for i, row in enumerate(rows)]
    with open(path, "w", newline="") as file:
        csv.writer(file, delimiter=delimiter).writerows(lines)


def times_csv(path: Any, times: Any, annotations: Any = None, delimiter: str = ",", fmt: str = "%0.3f") -> None:
    _write_rows(path, [[time] for time in times], annotations, delimiter, fmt)


def annotation(path: Any, intervals: Any, annotations: Any = None, delimiter: str = ",", fmt: str = "%0.3f") -> None:
    librosa.util.valid_intervals(intervals)
    _write_rows(path, intervals, annotations, delimiter, fmt)


def logamplitude(S: Any, ref: Any = 1.0, amin: float = 1e-10, top_db: Any = 80.0, ref_power: Any = None) -> Any:
    return librosa.power_to_db(S, ref=ref if ref_power is None else ref_power, amin=amin, top_db=top_db)


def rmse(
    y: Any = None,
    S: Any = None,
    frame_length: int = 2048,
    hop_length: int = 512,
    center: bool = True,
    pad_mode: str = "reflect",
) -> Any:
    """Not quite `rms`, which pads with zeros, keeps channels apart, and scales a spectrogram."""
    if (y is None) == (S is None):
        raise ValueError("Give either `y` or `S`")
    if y is None:
        return np.sqrt(np.mean(np.abs(S) ** 2, axis=0, keepdims=True))
    framing = {"frame_length": frame_length, "hop_length": hop_length, "center": center, "pad_mode": pad_mode}
    return librosa.feature.rms(y=librosa.to_mono(y), **framing).astype(y.dtype)


def dct(n_filters: int, n_input: int) -> Any:
    """The orthonormal basis of the DCT of type II."""
    basis = np.cos(np.outer(np.arange(n_filters), np.arange(n_input) + 0.5) * np.pi / n_input) * np.sqrt(2 / n_input)
    basis[0] /= np.sqrt(2)
    return basis


def get_fftlib() -> Any:
    return import_module("scipy.fft")


def tempo(*args: Any, **kwargs: Any) -> Any:
    order = USUAL_ORDERS["tempo"].split()[1:]
    return librosa.feature.tempo(*args[len(order) :], **dict(zip(order, args)), **kwargs)


def cmap(data: Any, *args: Any, **kwargs: Any) -> Any:
    order = USUAL_ORDERS["cmap"].split()[2:]
    infer = import_module("librosa.display.formatting").infer_cmap
    return infer(data, *args[len(order) :], **dict(zip(order, args)), **kwargs)


def ifgram(
    y: Any,
    sr: float = 22050,
    n_fft: int = 2048,
    hop_length: Optional[int] = None,
    win_length: Optional[int] = None,
    window: Any = "hann",
    norm: bool = False,
    center: bool = True,
    ref_power: Any = 1e-6,
    clip: bool = True,
    dtype: Any = np.complex64,
    pad_mode: str = "reflect",
) -> Tuple[Any, Any]:
    """Each bin's instantaneous frequency in Hz, and the transform."""
    win_length = win_length or n_fft
    taper = librosa.util.pad_center(librosa.filters.get_window(window, win_length), size=n_fft)
    slope = (np.roll(taper, 1) - np.roll(taper, -1)) / 2
    framing = {"n_fft": n_fft, "hop_length": hop_length or win_length // 4, "center": center, "pad_mode": pad_mode}
    plain, derived = (librosa.stft(y, window=each, dtype=dtype, **framing) for each in (taper, slope))
    power = np.abs(plain) ** 2
    floor = ref_power(power) if callable(ref_power) else ref_power
    if np.any(floor < 0):
        raise librosa.ParameterError("ref_power must be non-negative or callable")
    with np.errstate(divide="ignore", invalid="ignore"):
        offsets = np.where(power < floor, 0, (derived / plain).imag)
    angular = 2 * np.pi * np.arange(len(plain))[:, None] / n_fft + offsets
    angular = np.clip(angular, 0, np.pi) if clip else angular
    return angular * sr / (2 * np.pi), plain * float(2 / taper.sum()) if norm else plain


def waveplot(
    y: Any,
    sr: int = 22050,
    max_points: Optional[float] = 5e4,
    x_axis: Optional[str] = "time",
    offset: float = 0.0,
    max_sr: int = 1000,
    ax: Any = None,
    **style: Any,
) -> Any:
    """Fills the envelope: the first channel above the axis, and the last below it."""
    _check_audio(y)
    if max_sr <= 0 or (max_points is not None and max_points <= 0):
        raise librosa.ParameterError("max_sr and max_points must be positive")
    channels = np.abs(np.atleast_2d(y))
    length = channels.shape[1]
    hop = 1 if max_points is None or length <= max_points else max(1, int(sr // min(max_sr, sr * length // max_points)))
    envelope = channels[:, : length // hop * hop].reshape(len(channels), -1, hop).max(axis=2)
    times = offset + np.arange(envelope.shape[1]) * hop / sr
    axes = import_module("matplotlib.pyplot").gca() if ax is None else ax
    area = axes.fill_between(times, -envelope[-1], envelope[0], **style)
    axes.set_xlim(times[0], times[-1])
    if x_axis in (None, "off", "none"):
        axes.set_xticks([])
    else:
        unit = x_axis if x_axis in ("s", "ms") else None
        axes.xaxis.set_major_formatter(librosa.display.TimeFormatter(unit=unit, lag=False))
        axes.set_xlabel("Time ({})".format(unit) if unit else "Time")
    return area
