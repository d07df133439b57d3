"""sox's effects, and PyAV."""

import io

import numpy as np
import torch

from tests.patches.libraries.oracle import case

from .audio_io import wav
from .sounds import stereo

CHAINS = """
    norm -6; norm; gain -n -3; gain 9; vol 0.5; vol 3dB; vol 0.25 power; dcshift 0.1; channels 1; channels 3; remix -
    remix 2 1,2 0; trim 0.1; trim 100s 0.2; trim 0 =0.1 -0.1; pad 0.01 7s; reverse; repeat 2; speed 1.1; speed 100c
    fade 0.1; fade q 0.1 0.4; fade h 0.05 -0 0.2; fade t 0 0.6 0.3; fade p 0.1 -0.1; contrast 50; overdrive 10 5
    lowpass 1k; lowpass -1 300; lowpass 900 2q; highpass 200; highpass -1 200; bandpass 500 100; bandreject 500 1o
    allpass 500 0.1k; equalizer 600 2 -6; bass -5; treble -4 2000 0.7s; highpass 100 + norm -1
    tempo 1.25; tempo -s 0.8; tempo -q 1.1; tempo -m 0.9; tempo 1.3 40 10 8; pitch 200; pitch -q -150
"""


def apply(chain, samples=None, **options):
    import torchaudio

    samples = torch.from_numpy(np.ascontiguousarray(stereo())) if samples is None else samples
    effects = [effect.split() for effect in chain.split("+")]
    return torchaudio.sox_effects.apply_effects_tensor(samples, 8000, effects, **options)


@case("torchaudio-sox", "torchaudio 0.13", since="0.13")
def effects():
    return [[chain.strip(), apply(chain)] for chain in CHAINS.strip().replace("\n", ";").split(";")]


@case("torchaudio-sox", "torchaudio 0.13", since="0.13", needs="soxr")
def resampling():
    time = torch.arange(4000.0)
    tone = (0.5 * torch.sin(0.2 * time) * torch.hann_window(4000))[None]
    return [apply(chain, tone) for chain in ("rate 16k", "rate 6000", "speed 0.9 + rate 8000", "pitch 100 + rate 8000")]


@case("torchaudio-sox", "torchaudio 0.13", since="0.13")
def files_and_codecs():
    import torchaudio
    from torchaudio.sox_effects import apply_effects_file

    samples = torch.from_numpy(stereo(400))
    return [
        apply("vol 0.7", (samples.t() * 2**15).short(), channels_first=False),
        apply_effects_file(wav(), [["remix", "1"], ["norm"]]),
        torchaudio.functional.apply_codec(samples, 8000, "wav", encoding="PCM_U", bits_per_sample=8),
        torchaudio.functional.apply_codec(samples, 8000, "flac", bits_per_sample=16),
    ]


def _open_with(suffix):
    import av

    with open(wav(), "rb") as file:
        read = sum(frame.samples for frame in av.open(file, "r" + suffix).decode(audio=0))
    return read, av.open(io.BytesIO(), mode="w" + suffix, format="wav").format.name


@case("av-modes", "av 12.0", reference=lambda: _open_with(""))
def modes_with_b():
    return _open_with("b")


@case("av-channels", "av 12.0")
def channels_of_a_stream():
    import av

    stream = av.open(io.BytesIO(), "w", format="wav").add_stream("pcm_s16le", channels=1)
    first = stream.channels, stream.layout.name
    stream.channels = 2
    return first, stream.channels, stream.layout.name


@case("av-names", "av 12.0")
def errors():
    import av

    return issubclass(av.InvalidDataError, av.AVError)
