"""sox's common effects. Each takes a sound and the words that follow its name on sox's command line."""

import importlib
import math
import re
from functools import partial
from typing import Any, Dict, List, NamedTuple, Tuple

import torch
from torchaudio import functional

from .tempo import stretch


class Sound(NamedTuple):
    #: Channels by frames, in float64.
    samples: torch.Tensor
    rate: float


def _flags(words: Any, known: str) -> Tuple[List[str], List[str]]:
    """The leading words such as "-n", and the rest."""
    count = next((index for index, word in enumerate(words) if word not in known.split()), len(words))
    return list(words[:count]), list(words[count:])


def _hertz(word: str) -> float:
    return float(word[:-1]) * 1000 if word.endswith("k") else float(word)


def _frames(word: str, rate: float) -> int:
    """From "800s", which counts samples, or from "1:02.5"."""
    if not re.fullmatch(r"\d+s|[\d:.e-]+", word) or word[0] == "-":
        raise ValueError(word)
    seconds = sum(float(part.rstrip("s")) * 60**power for power, part in enumerate(reversed(word.split(":"))))
    return int(seconds if word.endswith("s") else seconds * rate + 0.5)


def gain(sound: Sound, *words: str) -> Sound:
    flags, rest = _flags(words, "-n")
    (decibels,) = rest or ["0"]
    peak = float(sound.samples.abs().max()) if flags and sound.samples.numel() else 1
    return Sound(sound.samples * (10 ** (float(decibels) / 20) / (peak or 1)), sound.rate)


def vol(sound: Sound, amount: str, unit: str = "amplitude") -> Sound:
    value, unit = (float(amount[:-2]), "dB") if amount.endswith("dB") else (float(amount), unit)
    factors = {"amplitude": value, "power": math.copysign(abs(value) ** 0.5, value), "dB": 10 ** (value / 20)}
    return Sound(sound.samples * factors[unit], sound.rate)


def channels(sound: Sound, word: str) -> Sound:
    given, count = len(sound.samples), int(word)
    return Sound(torch.stack([sound.samples[index % given :: count].mean(0) for index in range(count)]), sound.rate)


def remix(sound: Sound, first: str, *others: str) -> Sound:
    def mixed(word: str) -> torch.Tensor:
        spans = [part.split("-") for part in word.split(",")]
        numbers = [n for span in spans for n in range(int(span[0] or 1), int(span[-1] or len(sound.samples)) + 1)]
        return torch.stack([sound.samples[number - 1] * (number > 0) for number in numbers]).mean(0)

    return Sound(torch.stack([mixed(word) for word in (first, *others)]), sound.rate)


def trim(sound: Sound, first: str, *others: str) -> Sound:
    """The positions start and stop the copying in turn."""
    places, length = [0], sound.samples.size(1)
    for word in (first, *others):
        count = _frames(word.lstrip("=+-"), sound.rate)
        places.append({"=": count, "-": length - count}.get(word[0], places[-1] + count))
    if places != sorted(places):
        raise ValueError("the positions must rise")
    spans = zip(places[1::2], places[2::2] + [length])
    return Sound(torch.cat([sound.samples[:, start:stop] for start, stop in spans], 1), sound.rate)


def pad(sound: Sound, before: str = "0", after: str = "0") -> Sound:
    lengths = [_frames(word, sound.rate) for word in (before, after)]
    return Sound(torch.nn.functional.pad(sound.samples, lengths), sound.rate)


_FADES: Dict[str, Any] = {
    "t": lambda x: x,
    "q": lambda x: torch.sin(x * math.pi / 2),
    "h": lambda x: (1 - torch.cos(x * math.pi)) / 2,
    "l": lambda x: 0.1 ** ((1 - x) * 5),
    "p": lambda x: 1 - (1 - x) ** 2,
}


def fade(sound: Sound, *words: str) -> Sound:
    shapes, times = _flags(words, " ".join(_FADES))
    curve, length = _FADES["".join(shapes) or "l"], sound.samples.size(1)
    rising, stop, falling = (_frames(word.lstrip("-"), sound.rate) for word in [*times, "0", times[0]][:3])
    if len(times) == 2:
        falling = rising
    stop = length - stop if len(times) > 1 and times[1][0] == "-" else stop or length
    samples = torch.nn.functional.pad(sound.samples, [0, stop - length])
    places = torch.arange(stop, dtype=torch.float64)
    for distance, count in ((places, rising), (stop - places, falling if len(times) > 1 else 0)):
        if count > 1:
            samples = samples * curve((distance / count).clamp(max=1))
    return Sound(samples, sound.rate)


def rate(sound: Sound, *words: str) -> Sound:
    """libsoxr grew out of sox's resampler, and has its filters."""
    flags, (word,) = _flags(words, "-q -l -m -h -v")
    if _hertz(word) == sound.rate:
        return sound
    try:
        soxr = importlib.import_module("soxr")
    except ImportError as error:
        raise ImportError("The effect `rate` needs a resampler: pip install soxr") from error
    quality = (flags or ["-h"])[-1][1].upper() + "Q"
    frames = soxr.resample(sound.samples.t().contiguous().numpy(), sound.rate, _hertz(word), quality)
    return Sound(torch.from_numpy(frames).t(), _hertz(word))


def speed(sound: Sound, word: str) -> Sound:
    factor = 2 ** (float(word[:-1]) / 1200) if word.endswith("c") else float(word)
    if not factor > 0:
        raise ValueError(word)
    return Sound(sound.samples, sound.rate * factor)


def tempo(sound: Sound, *words: str) -> Sound:
    flags, (factor, *milliseconds) = _flags(words, "-q -m -s -l")
    return Sound(stretch(sound.samples, sound.rate, float(factor), flags, *map(float, milliseconds)), sound.rate)


def pitch(sound: Sound, *words: str) -> Sound:
    flags, (cents, *milliseconds) = _flags(words, "-q")
    factor = float("{:g}".format(2 ** (-float(cents) / 1200)))  # sox hands it to `tempo` as text.
    return tempo(sound, *flags, str(factor), *milliseconds)._replace(rate=sound.rate / factor)


def _quality(width: str, unit: str, hertz: float, rate: float, decibels: float = 0) -> float:
    """A filter's Q, from its width in hertz, kilohertz, octaves or Q, or from a shelf's slope."""
    value, unit = (float(width[:-1]), width[-1]) if width[-1].isalpha() else (float(width), unit)
    if not (0 < hertz <= rate / 2 and value > 0):
        raise ValueError("the frequency must be below half the rate, and the width positive")
    angle, height = 2 * math.pi * hertz / rate, 10 ** (decibels / 40)
    if unit == "o":
        return 0.5 / math.sinh(math.log(2) / 2 * value * angle / math.sin(angle))
    if unit == "s":
        return 1 / math.sqrt((height + 1 / height) * (1 / value - 1) + 2)
    return {"q": value, "h": hertz / value, "k": hertz / value / 1000}[unit]


def _filter(name: str, unit: str, sound: Sound, frequency: str, width: str, *more: Any) -> Sound:
    hertz = _hertz(frequency)
    quality = _quality(width, unit, hertz, sound.rate)
    return Sound(getattr(functional, name + "_biquad")(sound.samples, sound.rate, hertz, *more, Q=quality), sound.rate)


def _pass(name: str, sound: Sound, *words: str) -> Sound:
    flags, rest = _flags(words, "-1 -2")
    if "-1" not in flags:
        return _filter(name, "q", sound, *(rest if len(rest) == 2 else [*rest, str(0.5**0.5)]))
    (frequency,) = rest
    pole = math.exp(-2 * math.pi * _hertz(frequency) / sound.rate)
    zeros = (1 - pole, 0) if name == "lowpass" else ((1 + pole) / 2, -(1 + pole) / 2)
    return Sound(functional.biquad(sound.samples, *zeros, 0, 1, -pole, 0), sound.rate)


def _shelf(name: str, usual: str, sound: Sound, decibels: str, frequency: str = "", width: str = "0.5") -> Sound:
    hertz = _hertz(frequency or usual)
    options = float(decibels), hertz, _quality(width, "s", hertz, sound.rate, float(decibels))
    return Sound(getattr(functional, name + "_biquad")(sound.samples, sound.rate, *options), sound.rate)


def _on_samples(function: Any, sound: Sound, *words: str) -> Sound:
    return Sound(function(sound.samples, *map(float, words)), sound.rate)


EFFECTS: Dict[str, Any] = {
    **{each.__name__: each for each in (channels, fade, gain, pad, pitch, rate, remix, speed, tempo, trim, vol)},
    **{name: partial(_filter, name, "h") for name in ("allpass", "bandpass", "bandreject")},
    **{name: partial(_pass, name) for name in ("highpass", "lowpass")},
    "bass": partial(_shelf, "bass", "100"),
    "treble": partial(_shelf, "treble", "3000"),
    "equalizer": lambda sound, frequency, width, by: _filter("equalizer", "q", sound, frequency, width, float(by)),
    "norm": lambda sound, *words: gain(sound, "-n", *words),
    "contrast": partial(_on_samples, functional.contrast),
    "dcshift": partial(_on_samples, lambda samples, shift: samples + shift),
    "overdrive": partial(_on_samples, functional.overdrive),
    "repeat": partial(_on_samples, lambda samples, count=1: samples.repeat(1, int(count) + 1)),
    "reverse": partial(_on_samples, lambda samples: samples.flip(1)),
}
