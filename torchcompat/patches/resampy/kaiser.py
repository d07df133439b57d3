"""Band-limited resampling with resampy's two Kaiser filters, as it had them before 0.3 and as it has them since."""

from functools import lru_cache
from numbers import Real
from typing import Any, Dict, Iterator, NamedTuple, Optional

import numpy as np

from torchcompat.engine import settings
from torchcompat.engine.api import DECLINED, Args, Function, Kwargs, Releases, written_for
from torchcompat.engine.callers import called_by_user

_BLOCK = 4096  # Output samples at a time.


class Filter(NamedTuple):
    zero_crossings: int
    #: Entries of the table from one zero crossing to the next.
    steps: int
    beta: float
    rolloff: float


class Design(NamedTuple):
    is_first: bool
    filters: Dict[str, Filter]


# These give the tables that resampy 0.2.2 and 0.4.3 ship, to 1e-15.
FIRST = Design(
    True,
    {
        "kaiser_best": Filter(64, 512, 14.769656459379492, 0.9475937167399596),
        "kaiser_fast": Filter(16, 512, 8.555504641634386, 0.85),
    },
)
SECOND = Design(
    False,
    {
        "kaiser_best": Filter(50, 8192, 12.984585247040025, 0.9173473712608761),
        "kaiser_fast": Filter(24, 512, 9.903224416455283, 0.8682120388377784),
    },
)


def declared_design() -> Optional[Design]:
    """That of resampy's own declared release, else of the resampy beside the declared librosa."""
    if "resampy" in settings.releases:
        release, first_ends = written_for("resampy"), "0.3"
    else:
        release, first_ends = written_for("librosa"), "0.9"
    if release is None:
        return None
    return FIRST if Releases(before=first_ends).include(release) else SECOND


def with_declared_filter(original: Function, args: Args, kwargs: Kwargs) -> Any:
    call: Kwargs = {"axis": -1, "filter": "kaiser_best"}
    call.update(zip(("x", "sr_orig", "sr_new", "axis", "filter"), args), **kwargs)
    signal, design = call.get("x"), declared_design()
    rates: Any = (call.get("sr_orig"), call.get("sr_new"))
    is_audio = isinstance(signal, np.ndarray) and signal.dtype.kind == "f"
    is_valid = is_audio and all(isinstance(rate, Real) and float(rate) > 0 for rate in rates)
    if design is None or not is_valid or str(call["filter"]) not in design.filters:
        return DECLINED
    if not called_by_user("librosa", "decorator", "torchcompat", "numpy"):
        return DECLINED
    rows = np.moveaxis(call["x"], call["axis"], -1)
    if rates[0] == rates[1] and not design.is_first:
        return call["x"].copy()
    return np.moveaxis(resample(rows, rates[0], rates[1], design, str(call["filter"])), -1, call["axis"])


@lru_cache(maxsize=None)
def _half_window(shape: Filter) -> Any:
    size = shape.zero_crossings * shape.steps
    sinc = shape.rolloff * np.sinc(shape.rolloff * np.linspace(0, shape.zero_crossings, size + 1))
    return sinc * np.kaiser(2 * size + 1, shape.beta)[size:]


def _wing(window: Any, slopes: Any, step: int, starts: Any) -> Iterator[Any]:
    """The weights of the samples on one side, nearest first. Each output begins at its own place in the table."""
    offsets = starts.astype(int)
    fractions, counts = starts - offsets, (len(window) - offsets) // step
    fewest = counts.min()
    for tap in range(counts.max()):
        weights = window[tap * step :].take(offsets, mode="clip")
        weights += fractions * slopes[tap * step :].take(offsets, mode="clip")
        yield weights if tap < fewest else weights * (tap < counts)


def resample(signal: Any, old_rate: float, new_rate: float, design: Design, name: str) -> Any:
    """Along the last axis."""
    ratio, shape, size = float(new_rate) / old_rate, design.filters[name], signal.shape[-1]
    length = int(size * ratio) if design.is_first else int(size * float(new_rate) / float(old_rate))
    if length < 1:
        raise ValueError("a signal of {} samples is too short to resample by {}".format(size, ratio))
    scale = min(1.0, ratio)
    window, step = _half_window(shape) * scale, int(scale * shape.steps)
    reach = len(window) // step
    times = np.arange(length) * (1 / ratio)
    if design.is_first:  # It kept a running sum, whose rounding decides on which side of a sample an output falls.
        times[1:] = np.cumsum(np.full(length - 1, 1 / ratio))
    rows = np.pad(signal.reshape(-1, size).astype(np.float64), [(0, 0), (reach, reach + 1)], mode="constant")
    slopes = np.append(np.diff(window), 0.0)
    result = np.zeros((len(rows), length), signal.dtype)
    for start in range(0, length, _BLOCK):
        fractions, wholes = np.modf(times[start : start + _BLOCK])
        nearest, sums = wholes.astype(int), result[:, start : start + _BLOCK]
        left = scale * fractions
        for first, direction, distances in ((reach, -1, left), (reach + 1, 1, scale - left)):
            for tap, weights in enumerate(_wing(window, slopes, step, distances * shape.steps)):
                samples = rows.take(nearest + (first + direction * tap), axis=1)
                # resampy rounds to the signal's dtype after each tap. A log-mel shows that in its quiet bands.
                np.add(sums, samples * weights, out=sums, casting="unsafe")
    return result.reshape(signal.shape[:-1] + (length,))
