"""torchvision, with which speech code stretches spectrograms."""

from typing import Iterator

from torchcompat.engine import settings
from torchcompat.engine.api import Call, Change, Library, OnceImported, Releases, patch, written_for

LIBRARY = Library(
    "1.0:0.2 1.1:0.3 1.2:0.4 1.4:0.5 1.5:0.6 1.6:0.7 1.7:0.8 1.8:0.9 1.9:0.10 1.10:0.11 1.11:0.12 1.12:0.13 1.13:0.14 "
    "2.0:0.15 2.1:0.16 2.2:0.17 2.3:0.18 2.4:0.19 2.5:0.20 2.6:0.21 2.7:0.22 2.8:0.23 2.9:0.24 2.10:0.25 2.11:0.26 "
    "2.12:0.27 2.13:0.28 2.14:0.29"
)


@patch(
    "torchvision-antialias",
    since="0.17",
    errors=[],
    fix="resizing a tensor does not antialias",
    edit="pass antialias=False",
    follows=settings.WRITTEN_FOR_VARIABLE,
    patterns=[
        Call("torchvision.transforms." + path, without=(place, "antialias"), before="0.17", when="it shrinks a tensor")
        for path, place in [
            ("functional.resize", 4),
            ("functional.resized_crop", 7),
            ("{,transforms.}Resize", 3),
            ("{,transforms.}RandomResizedCrop", 4),
        ]
    ],
)
def antialias() -> Iterator[Change]:
    declared = written_for("torchvision")
    if declared is not None and Releases(before="0.17").include(declared):
        from .resizing import without_antialiasing

        yield OnceImported("torchvision.transforms", lambda: without_antialiasing(antialias))
