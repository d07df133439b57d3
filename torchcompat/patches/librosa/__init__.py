"""librosa. From 0.10 it loads its modules on first use, and these patches wait for each."""

from functools import partial
from typing import Iterator

from torchcompat.engine import settings
from torchcompat.engine.api import Change, Library, Moved, OnceImported, Patch, Releases, Supply, patch, running
from torchcompat.engine.supplies import SuppliedModule
from torchcompat.source.patterns import Call, CustomRule, Name

from .calls import argument_patterns, for_old_arguments

LIBRARY = Library("1.0:0.6.3 1.2:0.7.2 1.7:0.8.1 1.11:0.9.2 2.0:0.10.2 2.7:0.11 2.16:1.1")
_OURS = ".librosa.removed"
_RESAMPLE = "librosa.{,core.}{load resample}"
_KAISER = ["kaiser_best", "kaiser_fast"]


# A later record's handler sees a call first: these two must get the calls that the others make.
@patch(
    "librosa-kaiser",
    since="0.10",
    errors=["No module named 'resampy'"],
    fix="res_type 'kaiser_best' and 'kaiser_fast' work where resampy is not installed",
    edit="install resampy, or pass res_type='soxr_hq'",
    patterns=[Call(_RESAMPLE, argument=(None, "res_type"), equals=_KAISER, when="resampy is not installed")],
)
def patch_kaiser() -> Iterator[Change]:
    from importlib.util import find_spec

    from .aliases import Functions
    from .kaiser import without_resampy

    if find_spec("resampy") is None:
        yield Functions("librosa.core.audio", lambda _, name, __: without_resampy if name == "resample" else None)


@patch(
    "librosa-pitch",
    since="0.11",
    errors=["is too small for frame_length", "unexpected keyword argument 'win_length'"],
    fix="yin and pyin take `win_length`, and an `fmin` too low for the frame, and then give the values of 0.10",
    edit="drop win_length, and raise fmin above sr / frame_length",
    keywords="win_length",
    patterns=[Call("librosa.{,core.}{yin pyin}", keywords="win_length", since="1.0")],
)
def patch_pitch() -> Iterator[Change]:
    from .aliases import Functions
    from .pitch import with_capped_lag

    yield Functions("librosa.core.pitch", lambda _, name, __: with_capped_lag if name in ("yin", "pyin") else None)


# https://librosa.org/doc/latest/changelog.html
@patch(
    "librosa-arguments",
    since="0.7",
    errors=["positional arguments but", "positional argument but", "got an unexpected keyword argument"],
    fix="librosa's functions take their arguments by position, in the old order, and under their old keywords",
    edit="pass librosa's arguments by keyword, as in mel(sr=sr, n_fft=n_fft)",
    keywords="A440 amin centering filename h_range trim x_axis",
    patterns=argument_patterns(),
)
def arguments() -> Iterator[Change]:
    from .aliases import in_every_module

    return in_every_module(for_old_arguments)


names = Patch(
    "librosa-names",
    since="0.6",
    errors=["No librosa attribute", "No librosa.feature attribute", "has no attribute 'logamplitude'"],
    fix="logamplitude, feature.rmse, display.waveplot and librosa's other removed functions are restored",
    edit="write power_to_db for logamplitude, feature.rms for rmse, and display.waveshow for waveplot",
    rows=[
        Moved("librosa{,.core,.core.spectrum}", "0.6", _OURS, "logamplitude"),
        Moved("librosa{,.core,.core.spectrum}", "0.8", _OURS, "ifgram"),
        Moved("librosa{,.core}", "0.7", "librosa", "dtw=sequence.dtw fill_off_diagonal=util.fill_off_diagonal"),
        Moved("librosa{,.core}", "1.0", _OURS, "get_fftlib"),
        Moved("librosa.feature{,.spectral}", "0.7", _OURS, "rmse"),
        Moved("librosa.beat", "1.0", _OURS, "tempo"),
        Moved("librosa.display", "0.9", _OURS, "waveplot"),
        Moved("librosa.display", "1.0", _OURS, "cmap"),
        Moved("librosa.filters", "0.7", _OURS, "dct"),
    ],
)


@patch(
    "librosa-modules",
    since="0.8",
    errors=["No librosa attribute output", "has no attribute 'output'", "No module named 'librosa.output'"],
    fix="librosa.output, with write_wav, and librosa.core.time_frequency are restored",
    edit="write soundfile.write(path, y, sr, 'FLOAT') for librosa.output.write_wav(path, y, sr)",
    patterns=[
        Name("librosa.output"),
        Name("librosa.core.time_frequency", since="0.8.1", edit="take the function from librosa itself"),
    ],
)
def modules() -> Iterator[Change]:
    output = SuppliedModule("librosa.output", modules, _OURS, "annotation times_csv write_wav")
    yield Supply(output.__name__, value=output)
    if running(Releases("0.8.1"), "librosa"):
        convert = SuppliedModule("librosa.core.time_frequency", modules, "librosa.core.convert")
        yield OnceImported("librosa.core", lambda: [Supply(convert.__name__, value=convert)])


@patch(
    "librosa-defaults",
    since="0.7",
    errors=[],
    fix="your calls get that release's padding, resampler, pitch tracker and other defaults",
    edit="pass what you relied on: pad_mode='reflect', res_type='kaiser_best', and norm='slaney' for norm=1",
    follows=settings.WRITTEN_FOR_VARIABLE,
    patterns=[
        Call("librosa.feature.rms", keywords="S", before="0.7.2", edit="take the root of the mean of abs(S) ** 2"),
        Call("librosa.filters.mel", argument=(None, "norm"), equals=[1], before="0.8", edit="pass norm='slaney'"),
        Call("librosa.effects.preemphasis", without=(2, "zi"), before="0.8", edit="pass zi=[-coef]"),
        CustomRule("default-padding", before="0.9", edit="pass pad_mode='reflect'"),
        Call(
            "librosa.effects.{trim split}",
            argument=(2, "ref"),
            before="0.9",
            when="ref is not np.max",
            edit="pass the square root of ref",
        ),
        CustomRule("default-resampler", before="0.10", edit="pass res_type='kaiser_best'"),
        Call("librosa.{,core.}{yin pyin}", before="0.11", edit="install the author's librosa"),
        Call("librosa.{,core.}stream", without=(None, "sr"), before="1.0", edit="pass sr=None"),
        Call("librosa.effects.{time_stretch pitch_shift}", before="1.0", edit="install the author's librosa"),
    ],
)
def defaults() -> Iterator[Change]:
    from .calls import changed_since_declared, declared

    if declared() is not None:
        from .aliases import in_every_module
        from .old_defaults import for_old_meaning
        from .old_meanings import MEANINGS
        from .tables import DEFAULTS

        releases = [row[0] for row in DEFAULTS] + [row[0] for row in MEANINGS]
        if any(map(changed_since_declared, releases)):
            yield from in_every_module(partial(for_old_meaning, defaults), counted=False)
