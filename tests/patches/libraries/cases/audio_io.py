"""torchaudio's files, and its functions on pairs."""

import io
from pathlib import Path

import numpy as np
import torch

from tests.patches.libraries.oracle import case
from tests.tensors import leaf, signal, with_gradients

from .sounds import stereo


def wav(name="a.wav", subtype="PCM_16"):
    import soundfile

    soundfile.write(name, (stereo(400).T * 2**15).astype(np.int16), 8000, subtype)
    return name


def described(info):
    return info.sample_rate, info.num_frames, info.num_channels, info.bits_per_sample, info.encoding


@case("torchaudio-files", "torchaudio 0.13", since="0.8")
def loading():
    import torchaudio

    return [
        [torchaudio.load(wav("a.wav", each), normalize=False) for each in ("PCM_U8", "PCM_16", "PCM_24", "PCM_32")],
        [torchaudio.load(wav("a.wav", each)) for each in ("PCM_U8", "PCM_24", "ULAW")],
        torchaudio.load(Path(wav("a.flac")), 10, 3, True, False),
        torchaudio.load(wav(), frame_offset=398, num_frames=10),
        torchaudio.load(io.BytesIO(Path(wav()).read_bytes()), format="wav"),
    ]


@case("torchaudio-files", "torchaudio 0.13", since="0.13")
def saving():
    import soundfile
    import torchaudio

    def written(name, samples, **options):
        torchaudio.save(name, samples, 8000, **options)
        return soundfile.info(name).subtype, soundfile.read(name, dtype="float32")

    loud, buffer = 1.2 * signal(2, 50), io.BytesIO()
    torchaudio.save(buffer, loud / 2, 8000, format="wav", encoding="PCM_S", bits_per_sample=16)
    return [
        [written("a.wav", (signal(2, 50) * 100 + 128).to(dtype)) for dtype in (torch.uint8, torch.int16, torch.int32)],
        written("a.wav", loud / 2),
        written("a.wav", loud, encoding="PCM_S", bits_per_sample=24),
        written("a.wav", loud.t(), channels_first=False, encoding="PCM_U"),
        written("a.wav", (loud * 9999).short(), encoding="PCM_F"),
        written("a.flac", loud, bits_per_sample=16, compression=5),
        soundfile.read(io.BytesIO(buffer.getvalue()), dtype="int16")[0][:4].tolist(),
    ]


@case("torchaudio-arguments", "torchaudio 0.6")
def first_interface():
    import soundfile
    import torchaudio

    torchaudio.save(filepath="b.wav", src=signal(1, 20), sample_rate=8000, precision=16)
    return [
        [torchaudio.load(wav(), normalization=each) for each in (True, False, 2**20, lambda x: x.abs().max())],
        torchaudio.load(filepath=wav(), offset=100, num_frames=0),
        (soundfile.info("b.wav").subtype, soundfile.read("b.wav")),
    ]


@case("torchaudio-arguments", "torchaudio 0.6", since="0.6")
def first_interface_to_read():
    import torchaudio

    return torchaudio.load(wav(), offset=7, num_frames=3)


@case("torchaudio-names", "torchaudio 0.6")
def load_wav():
    import torchaudio

    samples, rate = torchaudio.load_wav(wav())
    return samples.float(), rate  # 0.8 gave the same values as int16.


@case("torchaudio-names", "torchaudio 0.13", since="0.13")
def information():
    import torchaudio
    from torchaudio.backend.common import AudioMetaData

    before = torchaudio.get_audio_backend()
    torchaudio.set_audio_backend("soundfile")
    try:
        files = wav(), wav("a.flac", "PCM_24"), wav("b.wav", "FLOAT"), wav("c.wav", "ALAW")
        kinds = isinstance(torchaudio.info(wav()), AudioMetaData), "soundfile" in torchaudio.list_audio_backends()
        return [described(torchaudio.info(name)) for name in files], torchaudio.get_audio_backend(), kinds
    finally:
        torchaudio.set_audio_backend(before)


@case("torchaudio-functional", "torchaudio 0.6")
def inverse_transform():
    from torchaudio.functional import istft

    pairs = leaf(2, 9, 6, 2)
    return with_gradients(istft(pairs, 16, 4, 16, torch.hann_window(16), True, "reflect", length=18), pairs)


@case("torchaudio-functional", "torchaudio 0.6")
def polar_form():
    import torchaudio
    from torchaudio.functional import complex_norm, create_fb_matrix, magphase

    pairs = leaf(3, 4, 2)
    return [
        with_gradients(torch.stack(magphase(pairs, 2.0)), pairs),
        [complex_norm(pairs), torchaudio.transforms.ComplexNorm(0.5)(pairs)],
        create_fb_matrix(33, 0.0, 4000.0, 5, 8000),
    ]
