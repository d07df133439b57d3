"""torchaudio."""

from typing import Iterator

from torchcompat.engine import Change, Releases, Supply, Wrap, find, running
from torchcompat.engine.supplies import parameters_of, supply_missing
from torchcompat.patches.records import PatternsFromTables, neighbour
from torchcompat.source.patterns import Call, Name


@neighbour(
    "torchaudio-files",
    "torchaudio",
    "2.9",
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


@neighbour(
    "torchaudio-arguments",
    "torchaudio",
    "0.8",
    errors=["unexpected keyword argument 'normalization'", "unexpected keyword argument 'offset'"],
    fix="load takes normalization, offset, filetype and filepath, and save takes precision and filepath",
    edit="write normalize=, frame_offset=, format= and bits_per_sample=, and pass the path first",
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


@neighbour(
    "torchaudio-names",
    "torchaudio",
    "0.9",
    errors=["module 'torchaudio' has no attribute", "No module named 'torchaudio.backend'"],
    fix="info, load_wav, torchaudio.backend, and the back end's setter and getters are restored",
    edit="drop set_audio_backend; write soundfile.info for info, and load(...)[0] * 32768 for load_wav's samples",
    patterns=PatternsFromTables("retired_names", "torchaudio"),
)
def names() -> Iterator[Change]:
    from torchcompat.engine.removed_names import ServedModule, serve

    from .tables import MODULES, NAMES

    yield from serve("torchaudio", NAMES["torchaudio"])
    if running(Releases("2.9"), "torchaudio") and find("torchaudio.backend") is None:
        for home, (source, members) in MODULES.items():
            yield Supply(home, value=ServedModule(home, source, names, members), counted=False)


@neighbour(
    "torchaudio-functional",
    "torchaudio",
    "0.7",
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

    functions = {name: getattr(old, name) for name in ("istft", "complex_norm", "magphase", "angle")}
    renamed = find("torchaudio.functional.melscale_fbanks")
    if renamed is not None and find("torchaudio.functional.create_fb_matrix") is None:
        yield Supply("torchaudio.functional.create_fb_matrix", value=renamed, native=True)
    yield from supply_missing("torchaudio.functional", **functions)
    yield from supply_missing("torchaudio.transforms", ComplexNorm=old.ComplexNorm)
