"""torchaudio's words for sample formats, and libsndfile's."""

from typing import Any, Dict, Optional

#: libsndfile's subtype, with torchaudio's encoding and bits. Of an encoding's sizes, the first is the default.
SUBTYPES = {
    "PCM_32": ("PCM_S", 32),
    "PCM_24": ("PCM_S", 24),
    "PCM_16": ("PCM_S", 16),
    "PCM_U8": ("PCM_U", 8),
    "PCM_S8": ("PCM_S", 8),
    "FLOAT": ("PCM_F", 32),
    "DOUBLE": ("PCM_F", 64),
    "ULAW": ("ULAW", 8),
    "ALAW": ("ALAW", 8),
    "VORBIS": ("VORBIS", 0),
    "OPUS": ("OPUS", 0),
    "MPEG_LAYER_III": ("MP3", 0),
}
#: The subtype in which a WAV file holds each dtype without loss.
WAV_SUBTYPES = {"uint8": "PCM_U8", "int16": "PCM_16", "int32": "PCM_32", "float32": "FLOAT", "float64": "DOUBLE"}
_CONTAINERS = {"VORBIS": "OGG", "OPUS": "OGG", "OGA": "OGG", "SPH": "NIST", "NIS": "NIST", "AIF": "AIFF", "WAVE": "WAV"}


def container_of(format: str) -> str:
    return _CONTAINERS.get(format.upper(), format.upper())


def subtype_for(soundfile: Any, format: str, dtype: str, encoding: Optional[str], bits: Optional[int]) -> str:
    container = container_of(format)
    if container not in soundfile.available_formats():
        message = "soundfile cannot write the format {!r}. Use wav or flac, or install torchcodec"
        raise ValueError(message.format(format))
    if not encoding and not bits:
        usual = {"wav": WAV_SUBTYPES[dtype], "opus": "OPUS"}.get(format.lower())
        return usual or soundfile.default_subtype(container)
    for subtype, (kind, size) in SUBTYPES.items():
        if encoding in (None, "", kind) and bits in (None, 0, size) and soundfile.check_format(container, subtype):
            return subtype
    raise ValueError("{} does not support encoding={!r} with bits_per_sample={!r}".format(format, encoding, bits))


def compression_options(container: str, subtype: str, compression: Any) -> Dict[str, Any]:
    """From FLAC's level, Vorbis's quality or MP3's bit rate, to libsndfile's scale from 0 to 1."""
    if not isinstance(compression, (int, float)):
        return {}
    if container == "FLAC":
        options: Dict[str, Any] = {"compression_level": compression / 8}
    elif subtype == "VORBIS":
        options = {"compression_level": 1 - compression / 10}
    elif container == "MP3" and compression > 0:
        kilobits = compression / 1000 if compression > 1000 else compression  # torchcodec counts bits, sox kilobits.
        options = {"compression_level": min(0.99, (320 - kilobits) / 288), "bitrate_mode": "CONSTANT"}
    else:
        return {}
    return dict(options, compression_level=min(1.0, max(0.0, options["compression_level"])))
