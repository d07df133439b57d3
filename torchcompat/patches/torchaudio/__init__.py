"""torchaudio."""

from typing import Iterator

from torchcompat.engine.api import Change, Library, Releases, Supply, Wrap, find, parameters_of, patch, running
from torchcompat.engine.rows import Moved, supply_from
from torchcompat.engine.supplies import SuppliedModule
from torchcompat.source.patterns import Call, Name

LIBRARY = Library(
    "1.0:0.2 1.2:0.3 1.4:0.4 1.5:0.5 1.6:0.6 1.7:0.7 1.8:0.8 1.9:0.9 1.10:0.10 1.11:0.11 1.12:0.12 1.13:0.13 2.0:2.0 "
    "2.1:2.1 2.2:2.2 2.3:2.3 2.4:2.4 2.5:2.5 2.6:2.6 2.7:2.7 2.8:2.8 2.9:2.9 2.10:2.10 2.11:2.11"
)
_BACKENDS = "set_audio_backend get_audio_backend list_audio_backends"
#: Each removed module, with where its names are now.
_MODULES = {
    "torchaudio.backend": (".torchaudio.calls", _BACKENDS),
    "torchaudio.backend.common": (".torchaudio.files", "AudioMetaData"),
    "torchaudio.backend.soundfile_backend": (".torchaudio.files", "info load save"),
    "torchaudio.backend.sox_io_backend": (".torchaudio.files", "info load save"),
}


# https://github.com/pytorch/audio/issues/3902
@patch(
    "torchaudio-files",
    since="2.9",
    errors=["TorchCodec is required for", "Could not load libtorchcodec"],
    fix="load and save use soundfile where torchcodec is absent or cannot load",
    edit="install torchcodec and FFmpeg, or call soundfile.read and soundfile.write",
    patterns=[Call("torchaudio.{load save}", when="torchcodec or FFmpeg is not installed")],
)
def patch_files() -> Iterator[Change]:
    from . import files as audio_files

    # Whether torchcodec can load shows only on importing it, which waits for the first call.
    for name in ("load", "save"):
        yield Wrap("torchaudio." + name, handler=audio_files.unless_torchcodec(getattr(audio_files, name)))


@patch(
    "torchaudio-arguments",
    since="0.8",
    errors=["unexpected keyword argument 'normalization'", "unexpected keyword argument 'offset'"],
    fix="load takes normalization, offset, filetype and filepath, and save takes precision and filepath",
    edit="write normalize=, frame_offset=, format= and bits_per_sample=, and pass the path first",
    keywords="normalization offset filetype filepath precision",
    patterns=[
        Call("torchaudio.load", keywords="normalization offset filetype"),
        Call("torchaudio.save", keywords="precision"),
        Call("torchaudio.{load save}", keywords="filepath", since="2.1"),
    ],
)
def arguments() -> Iterator[Change]:
    from .calls import old_load, old_save

    homes = ["torchaudio"]
    if running(Releases(before="2.1"), "torchaudio"):  # There, set_audio_backend copies a back end's functions up.
        homes += ["torchaudio.backend.sox_io_backend", "torchaudio.backend.soundfile_backend"]
    for name, old, handler in (("load", "normalization", old_load), ("save", "precision", old_save)):
        paths = [home + "." + name for home in homes if find(home + "." + name) is not None]
        yield Wrap(*(path for path in paths if old not in parameters_of(find(path))), handler=handler)


@patch(
    "torchaudio-names",
    since="0.9",
    errors=["module 'torchaudio' has no attribute", "No module named 'torchaudio.backend'"],
    fix="info, load_wav, torchaudio.backend, and the back end's setter and getters are restored",
    edit="drop set_audio_backend; write soundfile.info for info, and load(...)[0] * 32768 for load_wav's samples",
    rows=[
        Moved("torchaudio", "0.9", ".torchaudio.calls", "load_wav initialize_sox=nothing shutdown_sox=nothing"),
        Moved("torchaudio", "2.9", ".torchaudio.files", "info AudioMetaData"),
        Moved("torchaudio", "2.9", ".torchaudio.calls", _BACKENDS),
    ],
)
def names() -> Iterator[Change]:
    if running(Releases("2.9"), "torchaudio") and find("torchaudio.backend") is None:
        for home, (source, members) in _MODULES.items():
            yield Supply(home, value=SuppliedModule(home, names, source, members))


@patch(
    "torchaudio-sox",
    since="2.9",
    errors=["has no attribute 'sox_effects'", "No module named 'torchaudio.sox_effects'", "attribute 'apply_codec'"],
    fix="sox_effects is restored with the common effects, and refuses the rest by name. So is functional.apply_codec",
    edit="use torchaudio.functional, or the sox program",
    rows=[Moved("torchaudio.functional", "2.9", ".torchaudio.sox", "apply_codec")],
    patterns=[Name("torchaudio.sox_effects")],
)
def sox() -> Iterator[Change]:
    names = "apply_effects_tensor apply_effects_file effect_names init_sox_effects shutdown_sox_effects"
    if find("torchaudio.sox_effects") is None:
        yield Supply(
            "torchaudio.sox_effects", value=SuppliedModule("torchaudio.sox_effects", sox, ".torchaudio.sox", names)
        )


@patch(
    "torchaudio-functional",
    since="0.7",
    errors=["module 'torchaudio.functional' has no attribute", "from 'torchaudio.functional'"],
    fix="functional's istft, complex_norm, magphase, angle and create_fb_matrix, and ComplexNorm, are restored",
    edit="use torch.istft, abs() and angle() on complex tensors, and melscale_fbanks",
    patterns=[
        Name("torchaudio.functional.istft"),
        Name("torchaudio.functional.{complex_norm magphase angle create_fb_matrix}", since="0.11"),
        Name("torchaudio.transforms.ComplexNorm", since="0.11"),
    ],
)
def patch_functional() -> Iterator[Change]:
    from . import functional as old

    renamed = find("torchaudio.functional.melscale_fbanks")
    if renamed is not None and find("torchaudio.functional.create_fb_matrix") is None:
        yield Supply("torchaudio.functional.create_fb_matrix", value=renamed, native=True)
    yield from supply_from(old, "torchaudio.functional", "istft complex_norm magphase angle")
    yield from supply_from(old, "torchaudio.transforms", "ComplexNorm")
