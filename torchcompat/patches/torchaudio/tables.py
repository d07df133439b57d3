"""torchaudio's removed names. Data alone."""

from torchcompat.engine.removed_names import renamed

_BACKENDS = "set_audio_backend get_audio_backend list_audio_backends"
NAMES = {
    "torchaudio": {
        "0.9": renamed(".torchaudio.calls.", "load_wav initialize_sox=nothing shutdown_sox=nothing"),
        "2.9": {**renamed(".torchaudio.files.", "info AudioMetaData"), **renamed(".torchaudio.calls.", _BACKENDS)},
    }
}
#: Each removed module, with where its names are now.
MODULES = {
    "torchaudio.backend": (".torchaudio.calls", _BACKENDS),
    "torchaudio.backend.common": (".torchaudio.files", "AudioMetaData"),
    "torchaudio.backend.soundfile_backend": (".torchaudio.files", "info load save"),
    "torchaudio.backend.sox_io_backend": (".torchaudio.files", "info load save"),
}
