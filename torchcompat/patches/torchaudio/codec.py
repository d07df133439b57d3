"""Which of torchcodec and soundfile answers `load` and `save`, from 2.9 on.

torchaudio hands every tensor to torchcodec as floats, without scaling it, and drops the sample format, `format` and
`normalize`. So torchcodec keeps only the calls that this cannot change.
"""

import importlib
import os
from functools import lru_cache
from typing import Any, Optional

import torch

from torchcompat.engine.api import DECLINED, Args, Function, Kwargs, Releases, argument, with_argument, written_for

from . import files
from .formats import container_of

_WAV_MAGIC = (b"RIFF", b"RIFX", b"RF64")
_HAVE_SAMPLE_FORMATS = ("WAV", "FLAC", "NIST", "AIFF")
#: A `compression` up to this is a level, a quality or kilobits, as sox took it. torchcodec counts bits a second.
_MOST_KILOBITS = 1000


@lru_cache(maxsize=None)
def _torchcodec_loads() -> bool:
    try:
        importlib.import_module("torchcodec.decoders")
    except Exception:  # Built for another torch, or without FFmpeg before 1.0, it raises RuntimeError or OSError.
        return False
    return getattr(importlib.import_module("torchcodec"), "ffmpeg_major_version", True) is not None


def load(original: Function, args: Args, kwargs: Kwargs) -> Any:
    normalize = argument(args, kwargs, 3, "normalize")
    wants_integers = normalize is not None and not normalize and _is_wav(argument(args, kwargs, 0, "uri"))
    return files.load(*args, **kwargs) if wants_integers or not _torchcodec_loads() else DECLINED


def _is_wav(uri: Any) -> bool:
    """Only of that format did `normalize=False` give the file's own samples."""
    if hasattr(uri, "seek"):
        start = uri.tell()
        head = uri.read(12)
        uri.seek(start)
    elif isinstance(uri, (str, os.PathLike)) and os.path.isfile(uri):
        with open(uri, "rb") as file:
            head = file.read(12)
    else:
        return False
    return head[:4] in _WAV_MAGIC and head[8:] == b"WAVE"


def save(original: Function, args: Args, kwargs: Kwargs) -> Any:
    samples = argument(args, kwargs, 1, "src")
    if not _torchcodec_loads() or (isinstance(samples, torch.Tensor) and _needs_soundfile(samples, args, kwargs)):
        return files.save(*args, **kwargs)
    if not isinstance(samples, torch.Tensor) or samples.is_floating_point():
        return DECLINED
    args, kwargs = with_argument(args, kwargs, 1, "src", files.full_scale_to_one(samples).float())
    return original(*args, **kwargs)


def _needs_soundfile(samples: torch.Tensor, args: Args, kwargs: Kwargs) -> bool:
    uri, format = argument(args, kwargs, 0, "uri"), argument(args, kwargs, 4, "format")
    encoding, bits = argument(args, kwargs, 5, "encoding"), argument(args, kwargs, 6, "bits_per_sample")
    compression = argument(args, kwargs, 9, "compression")
    extension = _extension(uri)
    container = container_of(format or extension or "")
    if extension is None or container != container_of(extension):
        return True
    if isinstance(compression, (int, float)) and compression <= _MOST_KILOBITS:
        return container in ("FLAC", "OGG", "MP3")
    if container != "WAV":
        return container in _HAVE_SAMPLE_FORMATS and bool(encoding or bits)
    # torchcodec writes 16 bits. That will do, in want of soundfile, for a call that asks for nothing else.
    if encoding or bits:
        asks_for_other_bits = bits != 16 or encoding not in (None, "PCM_S")
    elif samples.is_floating_point() and _is_written_for_torchcodec():
        return False
    else:
        asks_for_other_bits = samples.dtype in (torch.uint8, torch.int32)
    return asks_for_other_bits or _has_soundfile()


def _extension(uri: Any) -> Optional[str]:
    return os.path.splitext(os.fsdecode(uri))[1][1:] if isinstance(uri, (str, bytes, os.PathLike)) else None


def _is_written_for_torchcodec() -> bool:
    declared = written_for("torchaudio")
    return bool(declared and Releases(since="2.9").include(declared))


def _has_soundfile() -> bool:
    try:
        files.import_soundfile()
    except ImportError:
        return False
    return True
