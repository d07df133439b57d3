"""torchaudio."""

from functools import partial
from typing import Callable, Dict, Iterator, List, Optional

from torchcompat.engine import settings
from torchcompat.engine.api import (
    Change,
    Function,
    Library,
    Patch,
    Releases,
    Supply,
    Wrap,
    find,
    parameters_of,
    patch,
    running,
    written_for,
)
from torchcompat.engine.rows import Moved, supply_from
from torchcompat.engine.supplies import SuppliedModule
from torchcompat.source.patterns import Call, Name, Pattern

LIBRARY = Library(
    "1.0:0.2 1.2:0.3 1.4:0.4 1.5:0.5 1.6:0.6 1.7:0.7 1.8:0.8 1.9:0.9 1.10:0.10 1.11:0.11 1.12:0.12 1.13:0.13 2.0:2.0 "
    "2.1:2.1 2.2:2.2 2.3:2.3 2.4:2.4 2.5:2.5 2.6:2.6 2.7:2.7 2.8:2.8 2.9:2.9 2.10:2.10 2.11:2.11"
)
_BACKENDS = "set_audio_backend get_audio_backend list_audio_backends"
_RESAMPLERS = "torchaudio.{functional.resample transforms.Resample}"
_OLD_WINDOWS = {"sinc_interp_hann": "sinc_interpolation", "sinc_interp_kaiser": "kaiser_window"}
_MASKINGS = "torchaudio.transforms.{Time Frequency}Masking"
#: Each removed module, with where its names are now.
_MODULES = {
    "torchaudio.backend": (".torchaudio.calls", _BACKENDS),
    "torchaudio.backend.common": (".torchaudio.files", "AudioMetaData"),
    "torchaudio.backend.soundfile_backend": (".torchaudio.files", "info load save"),
    "torchaudio.backend.sox_io_backend": (".torchaudio.files", "info load save"),
}


def _homes(name: str) -> List[str]:
    """The paths of a function of `functional`, which became a package with 0.8."""
    return [
        path for path in ("torchaudio.functional." + name, "torchaudio.functional.functional." + name) if find(path)
    ]


def _with_back_ends(name: str) -> List[str]:
    homes = ["torchaudio"]
    if running(Releases(before="2.1"), "torchaudio"):  # There, set_audio_backend copies a back end's functions up.
        homes += ["torchaudio.backend.sox_io_backend", "torchaudio.backend.soundfile_backend"]
    return [home + "." + name for home in homes if find(home + "." + name) is not None]


# https://github.com/pytorch/audio/issues/3902
@patch(
    "torchaudio-files",
    since="2.9",
    errors=["TorchCodec is required for", "Could not load libtorchcodec"],
    fix="load and save work without torchcodec, scale integers, and heed `normalize` and the sample format, as in 2.8",
    edit="call soundfile.read and soundfile.write",
    also_silent=True,
    patterns=[Call("torchaudio.{load save}", when="torchcodec or FFmpeg is not installed")],
)
def patch_files() -> Iterator[Change]:
    from . import codec

    # Whether torchcodec can load shows only on importing it, which waits for the first call.
    for name in ("load", "save"):
        yield Wrap("torchaudio." + name, handler=getattr(codec, name))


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

    for name, old, handler in (("load", "normalization", old_load), ("save", "precision", old_save)):
        yield Wrap(*(path for path in _with_back_ends(name) if old not in parameters_of(find(path))), handler=handler)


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


def _renaming(names: Dict[str, str], compiled: Optional[Function] = None) -> Iterator[Change]:
    from .resampling import rename

    yield Wrap("torchaudio.transforms.Resample.__init__", handler=partial(rename, names, 3), inlined=True)
    yield Wrap(*_homes("resample"), handler=partial(rename, names, 5), script_as=compiled, inlined=True)


@patch(
    "torchaudio-window-names",
    before="2.0",
    errors=["Invalid resampling method"],
    fix="resampling takes the names sinc_interp_hann and sinc_interp_kaiser",
    edit="write sinc_interpolation and kaiser_window",
    patterns=[Call(_RESAMPLERS, argument=(None, "resampling_method"), equals=list(_OLD_WINDOWS))],
)
def window_names() -> Iterator[Change]:
    return _renaming(_OLD_WINDOWS)


@patch(
    "torchaudio-hann-window",
    since="2.0",
    errors=[],
    fix="resampling with sinc_interpolation uses the Hann window, as it says, and not Kaiser's",
    edit="drop resampling_method",
    patterns=[Call(_RESAMPLERS, argument=(None, "resampling_method"), equals=["sinc_interpolation"])],
)
def hann_window() -> Iterator[Change]:
    from .resampling import resample

    return _renaming({"sinc_interpolation": "sinc_interp_hann"}, resample)


def _changed_in(
    release: str, name: str, fix: str, edit: str, *patterns: Pattern
) -> Callable[[Callable[[], Iterator[Change]]], Patch]:
    """A meaning that changed without an error. The plan runs only if an earlier torchaudio is declared."""

    def if_declared(plan: Callable[[], Iterator[Change]]) -> Iterator[Change]:
        declared = written_for("torchaudio")
        if declared and Releases(before=release).include(declared):
            yield from plan()

    return lambda plan: Patch(
        name, partial(if_declared, plan), since=release, errors=[], fix=fix, edit=edit, patterns=patterns,
        follows=settings.WRITTEN_FOR_VARIABLE,
    )  # fmt: skip


@_changed_in(
    "0.5",
    "torchaudio-dither",
    "before torchaudio 0.5, Kaldi's features default to dither=1.0 and energy_floor=0.0",
    "pass dither and energy_floor",
    Call("torchaudio.compliance.kaldi.{fbank mfcc spectrogram}", without=(None, "dither"), before="0.5"),
)
def dither() -> Iterator[Change]:
    from .old_defaults import kaldi_defaults

    for name in ("fbank", "mfcc", "spectrogram"):
        yield Wrap("torchaudio.compliance.kaldi." + name, handler=kaldi_defaults, inlined=True)


@_changed_in(
    "0.8",
    "torchaudio-decibels",
    "before torchaudio 0.8, top_db counts from the loudest value of the whole batch",
    "convert without top_db, and clamp the result at its maximum less top_db",
    Call("torchaudio.transforms.MFCC", before="0.8", when="it gets a batch with a dimension for channels"),
)
def decibels() -> Iterator[Change]:
    from .old_defaults import one_cut_off

    yield Wrap(*_homes("amplitude_to_DB"), handler=one_cut_off, inlined=True)


@_changed_in(
    "0.8",
    "torchaudio-file-defaults",
    "before torchaudio 0.8, save writes floats in 16 bits, and load reads everything for num_frames=0",
    "pass encoding='PCM_S' and bits_per_sample=16 to save, and num_frames=-1 to load",
    Call("torchaudio.load", argument=(None, "num_frames"), equals=[0], before="0.8"),
)
def file_defaults() -> Iterator[Change]:
    from .old_defaults import load_to_the_end, save_in_16_bits

    yield Wrap(*_with_back_ends("load"), handler=load_to_the_end)
    yield Wrap(*_with_back_ends("save"), handler=save_in_16_bits)


@_changed_in(
    "0.9",
    "torchaudio-equal-rates",
    "before torchaudio 0.9, Resample applies its low-pass filter even between equal rates",
    "do not resample between equal rates",
    Call("torchaudio.transforms.Resample", before="0.9", when="the two rates are equal"),
)
def equal_rates() -> Iterator[Change]:
    from .old_defaults import filter_at_equal_rates

    yield Wrap("torchaudio.transforms.Resample.forward", handler=filter_at_equal_rates, inlined=True)


@_changed_in(
    "2.1",
    "torchaudio-shared-masks",
    "before torchaudio 2.1, iid_masks=True gives a batch one mask unless it has four dimensions",
    "drop iid_masks",
    Call(_MASKINGS, keywords="iid_masks", before="2.1", when="the batch has three dimensions"),
)
def shared_masks() -> Iterator[Change]:
    from .old_defaults import one_mask_for_all

    yield Wrap(*_homes("mask_along_axis_iid"), handler=one_mask_for_all, inlined=True)


# After the shared masks, so that it sees their calls first.
@_changed_in(
    "0.9",
    "torchaudio-masks-in-place",
    "before torchaudio 0.9, time and frequency masking write into their input",
    "use the result of the masking",
    Call(_MASKINGS, before="0.9", when="the input is used afterwards"),
)
def masks_in_place() -> Iterator[Change]:
    from .old_defaults import mask_in_place

    for name, keyword in (("mask_along_axis", "specgram"), ("mask_along_axis_iid", "specgrams")):
        yield Wrap(*_homes(name), handler=partial(mask_in_place, keyword), inlined=True)


@_changed_in(
    "0.10",
    "torchaudio-pairs",
    "before torchaudio 0.10, a spectrogram with power=None holds real pairs, and TimeStretch takes them",
    "apply torch.view_as_real to the spectrogram",
    Call("torchaudio.transforms.Spectrogram", argument=(5, "power"), equals=[None], before="0.10"),
)
def pairs() -> Iterator[Change]:
    from .old_defaults import keep_return_complex, spectrogram_as_pairs, stretch_pairs, transform_as_pairs

    yield Wrap(*_homes("spectrogram"), handler=spectrogram_as_pairs, inlined=True)
    yield Wrap("torchaudio.transforms.Spectrogram.__init__", handler=keep_return_complex, inlined=True)
    yield Wrap("torchaudio.transforms.Spectrogram.forward", handler=transform_as_pairs, inlined=True)
    yield Wrap(*_homes("phase_vocoder"), handler=stretch_pairs, inlined=True)
