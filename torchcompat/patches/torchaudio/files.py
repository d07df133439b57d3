"""torchaudio's `load`, `save` and `info` as they were until 2.8, on soundfile."""

import importlib
import os
from types import SimpleNamespace
from typing import Any, Optional, Tuple

import torch

from .formats import SUBTYPES, WAV_SUBTYPES, compression_options, container_of, subtype_for

#: What `normalize=False` reads from a WAV file. libsndfile widens 8 bits to 16, and 24 to 32.
_RAW_DTYPES = {"PCM_U8": "int16", "PCM_16": "int16", "PCM_24": "int32", "PCM_32": "int32", "DOUBLE": "float64"}
#: Each integer dtype's silence and full scale.
_RANGES = {"uint8": (128, 2**7), "int16": (0, 2**15), "int32": (0, 2**31)}


def import_soundfile() -> Any:
    try:
        return importlib.import_module("soundfile")
    except (ImportError, OSError) as error:
        raise ImportError(
            "This torchaudio cannot read or write the file as the call asks: pip install soundfile"
        ) from error


def _path_or_file(uri: Any) -> Any:
    return os.fsdecode(uri) if isinstance(uri, (bytes, os.PathLike)) else uri


def _open(uri: Any) -> Any:
    soundfile, source = import_soundfile(), _path_or_file(uri)
    if isinstance(source, str) and not os.path.exists(source):  # libsndfile would say only "System error".
        raise RuntimeError("Failed to open {!r}: No such file or directory".format(source))
    return soundfile.SoundFile(source, "r")


class AudioMetaData:
    def __init__(self, sample_rate: int, num_frames: int, num_channels: int, bits_per_sample: int, encoding: str):
        self.sample_rate = sample_rate
        self.num_frames = num_frames
        self.num_channels = num_channels
        self.bits_per_sample = bits_per_sample
        self.encoding = encoding

    def __repr__(self) -> str:
        return "AudioMetaData({})".format(", ".join("{}={}".format(*field) for field in vars(self).items()))

    def __getitem__(self, index: int) -> Any:
        """Before 0.8, `info` gave a pair: the signal, whose length counts every channel, and its encoding."""
        rate, length, bits = float(self.sample_rate), self.num_frames * self.num_channels, self.bits_per_sample
        signal = SimpleNamespace(rate=rate, channels=self.num_channels, length=length, precision=bits)
        return (signal, SimpleNamespace(bits_per_sample=bits, encoding=self.encoding))[index]


def info(uri: Any, format: Optional[str] = None, buffer_size: int = 4096, backend: Any = None) -> AudioMetaData:
    with _open(uri) as file:
        encoding, bits = SUBTYPES.get(file.subtype, ("UNKNOWN", 0))
        encoding = "FLAC" if file.format == "FLAC" else encoding
        return AudioMetaData(file.samplerate, file.frames, file.channels, bits, encoding)


def load(
    uri: Any,
    frame_offset: int = 0,
    num_frames: int = -1,
    normalize: bool = True,
    channels_first: bool = True,
    format: Optional[str] = None,
    buffer_size: int = 4096,
    backend: Any = None,
) -> Tuple[torch.Tensor, int]:
    """The format is told from the content, so `format` is not needed."""
    if frame_offset < 0 or num_frames < -1:
        raise ValueError("frame_offset must be at least 0, and num_frames at least 0, or -1 for all")
    with _open(uri) as file:
        raw = not normalize and file.format in ("WAV", "WAVEX", "RF64")
        if frame_offset:
            file.seek(min(int(frame_offset), file.frames))
        count = file.frames if num_frames == -1 and not file.seekable() else int(num_frames)
        data = file.read(count, _RAW_DTYPES.get(file.subtype, "float32") if raw else "float32", always_2d=True)
        if raw and file.subtype == "PCM_U8":
            data = (data // 256 + 128).astype("uint8")
        samples = torch.from_numpy(data)
        return samples.t().contiguous() if channels_first else samples, file.samplerate


def save(
    uri: Any,
    src: torch.Tensor,
    sample_rate: int,
    channels_first: bool = True,
    format: Optional[str] = None,
    encoding: Optional[str] = None,
    bits_per_sample: Optional[int] = None,
    buffer_size: int = 4096,
    backend: Any = None,
    compression: Any = None,
) -> None:
    """Every argument is checked before the file is opened, so that a mistake overwrites nothing."""
    soundfile, target = import_soundfile(), _path_or_file(uri)
    if not isinstance(src, torch.Tensor) or src.dim() not in (1, 2):
        raise ValueError("Expected a 1D or 2D tensor, got {}".format(getattr(src, "shape", type(src))))
    if sample_rate <= 0 or sample_rate != int(sample_rate):
        raise ValueError("sample_rate must be a positive whole number, got {}".format(sample_rate))
    src = src.detach().cpu()
    frames = src.unsqueeze(1) if src.dim() == 1 else src.t() if channels_first else src
    channels = frames.size(1)
    if not 0 < channels <= 1024:
        raise ValueError("Cannot save {} channels. Is channels_first={} right?".format(channels, channels_first))
    dtype = "float32" if src.dtype in (torch.half, torch.bfloat16) else str(src.dtype).rpartition(".")[2]
    if dtype not in WAV_SUBTYPES:
        raise ValueError("Cannot save {}. Convert it to one of {}".format(src.dtype, ", ".join(WAV_SUBTYPES)))
    format = format or (os.path.splitext(target)[1][1:] if isinstance(target, str) else None)
    if not format:
        raise RuntimeError("`format` is required for a file object, or a path without an extension")
    container, subtype = container_of(format), subtype_for(soundfile, format, dtype, encoding, bits_per_sample)
    recent = tuple(map(int, soundfile.__version__.split(".")[:2])) >= (0, 13)
    options = compression_options(container, subtype, compression) if recent else {}
    data = _samples_for(subtype, frames)
    with soundfile.SoundFile(target, "w", int(sample_rate), channels, subtype, format=container, **options) as file:
        for start in range(0, len(data), 2**16):  # Vorbis overflows the stack if given minutes at once.
            file.write(data[start : start + 2**16])


def full_scale_to_one(samples: torch.Tensor) -> torch.Tensor:
    """The samples in float64, between -1 and 1."""
    dtype = str(samples.dtype).rpartition(".")[2]
    if not samples.is_floating_point() and dtype not in _RANGES:
        raise ValueError("Cannot save {}. Convert it to one of {}".format(samples.dtype, ", ".join(WAV_SUBTYPES)))
    silence, full = _RANGES.get(dtype, (0, 1))
    return (samples.double() - silence) / full


def _samples_for(subtype: str, frames: torch.Tensor) -> Any:
    scaled = full_scale_to_one(frames)
    if subtype.startswith("PCM"):  # libsndfile would round down, and not to the nearest.
        bits = SUBTYPES[subtype][1]
        steps = 2 ** (bits - 1)
        scaled = ((scaled * steps).round().clamp(-steps, steps - 1) * 2 ** (32 - bits)).int()
    elif subtype in ("ULAW", "ALAW"):  # These it does not clip.
        scaled = scaled.clamp(-1, 1)
    return scaled.contiguous().numpy()
