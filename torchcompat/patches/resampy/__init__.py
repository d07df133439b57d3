"""resampy, with which librosa resampled by default until 0.10."""

from typing import Iterator

from torchcompat.engine import settings
from torchcompat.engine.api import Call, Change, Library, Releases, Wrap, patch, running

LIBRARY = Library("1.0:0.2.2 1.12:0.4.3")
_RESAMPLE = "resampy.{,core.}resample"


# 0.3 gave kaiser_best and kaiser_fast other shapes under the same names.
@patch(
    "resampy-filters",
    errors=[],
    fix="kaiser_best and kaiser_fast are that release's filters",
    edit="install the author's resampy: its filters changed in 0.3",
    follows=settings.WRITTEN_FOR_VARIABLE,
    patterns=[Call(_RESAMPLE, before="0.3"), Call(_RESAMPLE, since="0.3")],
)
def filters() -> Iterator[Change]:
    if settings.releases:
        from .kaiser import declared_design, with_declared_filter

        design = declared_design()
        if design is not None and running(Releases(before="0.3"), "resampy") != design.is_first:
            yield Wrap("resampy.resample", "resampy.core.resample", handler=with_declared_filter)
