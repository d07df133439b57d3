"""`torchaudio.sox_effects` and `functional.apply_codec`, which left with 2.9."""

import io
from typing import Any, List, Optional, Sequence, Tuple

import torch
import torchaudio

from . import files
from .calls import nothing
from .effects import EFFECTS, Sound

_SCALES = {torch.float32: (0, 1), torch.int32: (0, 2**31), torch.int16: (0, 2**15), torch.uint8: (128, 2**7)}
init_sox_effects = shutdown_sox_effects = nothing


def effect_names() -> List[str]:
    return sorted(EFFECTS)


def apply_effects_tensor(
    tensor: torch.Tensor, sample_rate: int, effects: Sequence[Sequence[str]], channels_first: bool = True
) -> Tuple[torch.Tensor, int]:
    if tensor.dim() != 2 or tensor.dtype not in _SCALES or tensor.device.type != "cpu":
        raise RuntimeError("The input must be a 2D CPU tensor of float32, int32, int16 or uint8.")
    for name in (effect[0] if effect else "" for effect in effects):
        if name not in EFFECTS:
            text = "Unsupported effect: {}. torchaudio no longer has sox, and torchcompat supplies only {}."
            raise RuntimeError(text.format(name, ", ".join(effect_names())))
    silence, full = _SCALES[tensor.dtype]
    samples = (tensor.detach().double() - silence) / full
    sound = Sound((samples if channels_first else samples.t()).clamp(-1, 1), sample_rate)
    for name, *words in effects:
        try:
            sound = EFFECTS[name](sound, *words)
        except (TypeError, ValueError, LookupError, ZeroDivisionError) as error:
            text = "Invalid effect option, or one that torchcompat lacks: {}"
            raise RuntimeError(text.format(" ".join(map(str, [name, *words])))) from error
        sound = sound._replace(samples=sound.samples.clamp(-1, 1))  # sox passes 32-bit integers on.
    samples = sound.samples if full == 1 else (sound.samples * full + 0.5).floor().clamp(max=full - 1) + silence
    return (samples if channels_first else samples.t()).to(tensor.dtype).contiguous(), int(sound.rate)


def apply_effects_file(
    path: Any, effects: Sequence[Sequence[str]], normalize: bool = True, channels_first: bool = True, format: Any = None
) -> Tuple[torch.Tensor, int]:
    samples, rate = files.load(path, normalize=normalize, channels_first=channels_first)
    return apply_effects_tensor(samples, rate, effects, channels_first)


def apply_codec(
    waveform: torch.Tensor, sample_rate: int, format: str, channels_first: bool = True,
    compression: Optional[float] = None, encoding: Optional[str] = None, bits_per_sample: Optional[int] = None,
) -> torch.Tensor:  # fmt: skip
    """A lossy format's samples are those of libsndfile's encoder, which is not the one that sox used."""
    stored = io.BytesIO()
    files.save(
        stored, waveform, sample_rate, channels_first, format, encoding, bits_per_sample, compression=compression
    )
    stored.seek(0)
    samples, rate = files.load(stored, channels_first=channels_first)
    return samples if rate == sample_rate else torchaudio.functional.resample(samples, rate, sample_rate)
