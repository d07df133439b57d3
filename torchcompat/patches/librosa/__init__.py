"""librosa. From 0.10 it loads its modules on first use, and these patches wait for each."""

from functools import partial
from typing import Iterator

from torchcompat.engine import Change, Releases, Supply, running, settings
from torchcompat.engine.effects import OnceImported
from torchcompat.patches.records import PatternsFromTables, neighbour
from torchcompat.source.patterns import Call, CustomRule, Name


@neighbour(
    "librosa-arguments",
    "librosa",
    "0.7",
    errors=["positional arguments but", "positional argument but", "got an unexpected keyword argument"],
    fix="librosa's functions take their arguments by position, in the old order, and under their old keywords",
    edit="pass librosa's arguments by keyword, as in mel(sr=sr, n_fft=n_fft)",
    patterns=PatternsFromTables("librosa_arguments"),
)
def arguments() -> Iterator[Change]:
    from .aliases import in_every_module
    from .calls import for_old_arguments

    yield from in_every_module(for_old_arguments, rank=1)


@neighbour(
    "librosa-names",
    "librosa",
    "0.6",
    errors=["No librosa attribute", "No librosa.feature attribute", "has no attribute 'logamplitude'"],
    fix="logamplitude, feature.rmse, display.waveplot and librosa's other removed functions are restored",
    edit="write power_to_db for logamplitude, feature.rms for rmse, and display.waveshow for waveplot",
    patterns=PatternsFromTables("retired_names", "librosa"),
)
def names() -> Iterator[Change]:
    from torchcompat.engine.removed_names import serve

    from .tables import NAMES

    for home, table in NAMES.items():
        yield OnceImported(home, partial(serve, home, table))


@neighbour(
    "librosa-modules",
    "librosa",
    "0.8",
    errors=["No librosa attribute output", "has no attribute 'output'", "No module named 'librosa.output'"],
    fix="librosa.output, with write_wav, and librosa.core.time_frequency are restored",
    edit="write soundfile.write(path, y, sr, 'FLOAT') for librosa.output.write_wav(path, y, sr)",
    patterns=[
        Name("librosa.output"),
        Name("librosa.core.time_frequency", since="0.8.1", edit="take the function from librosa itself"),
    ],
)
def modules() -> Iterator[Change]:
    from torchcompat.engine.removed_names import ServedModule

    output = ServedModule("librosa.output", ".librosa.removed", modules, "annotation times_csv write_wav")
    yield Supply(output.__name__, value=output, counted=False)
    if running(Releases("0.8.1"), "librosa"):
        moved = ServedModule("librosa.core.time_frequency", "librosa.core.convert", modules)
        yield OnceImported("librosa.core", lambda: [Supply(moved.__name__, value=moved, counted=False)])


@neighbour(
    "librosa-kaiser",
    "librosa",
    "0.10",
    errors=["No module named 'resampy'"],
    fix="res_type 'kaiser_best' and 'kaiser_fast' work where resampy is not installed",
    edit="install resampy, or pass res_type='soxr_hq'",
    patterns=[
        Call(
            "librosa.{,core.}{load resample}",
            argument=(None, "res_type"),
            equals=["kaiser_best", "kaiser_fast"],
            when="resampy is not installed",
        )
    ],
)
def patch_kaiser() -> Iterator[Change]:
    from importlib.util import find_spec

    from .aliases import Functions
    from .kaiser import without_resampy

    if find_spec("resampy") is None:
        yield Functions(
            "librosa.core.audio", lambda _, name, __: without_resampy if name == "resample" else None, rank=0
        )


@neighbour(
    "librosa-defaults",
    "librosa",
    "0.7",
    errors=[],
    fix="with a declared torch release, your calls get the pad_mode, res_type and mel norms of librosa at that time",
    edit="pass what you relied on: pad_mode='reflect', res_type='kaiser_best', and norm='slaney' for norm=1",
    follows=settings.WRITTEN_FOR_VARIABLE,
    patterns=[
        CustomRule("default-padding", before="0.9", edit="pass pad_mode='reflect'"),
        CustomRule("default-resampler", before="0.10", edit="pass res_type='kaiser_best'"),
        Call("librosa.filters.mel", argument=(None, "norm"), equals=[1], before="0.8", edit="pass norm='slaney'"),
    ],
)
def defaults() -> Iterator[Change]:
    from .aliases import in_every_module
    from .old_defaults import changed_since_declared, filters_changed, for_old_meaning
    from .tables import DEFAULTS

    if filters_changed() or any(changed_since_declared(row[0]) for row in DEFAULTS):
        yield from in_every_module(for_old_meaning, rank=2)
