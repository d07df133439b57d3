"""torchaudio's removed names. Data alone."""

from .retired import renamed

_BACKENDS = "set_audio_backend get_audio_backend list_audio_backends"
NAMES = {
    "torchaudio": {
        "0.9": renamed(".torchaudio_calls.", "load_wav initialize_sox=nothing shutdown_sox=nothing"),
        "2.9": {**renamed(".audio_files.", "info AudioMetaData"), **renamed(".torchaudio_calls.", _BACKENDS)},
    }
}
#: Each removed module, with where its names are now.
MODULES = {
    "torchaudio.backend": (".torchaudio_calls", _BACKENDS),
    "torchaudio.backend.common": (".audio_files", "AudioMetaData"),
    "torchaudio.backend.soundfile_backend": (".audio_files", "info load save"),
    "torchaudio.backend.sox_io_backend": (".audio_files", "info load save"),
}
