"""What installed libraries learn when they ask whether torch has a name."""

from typing import Iterator

from torchcompat.engine import Change, Releases, patch


@patch(
    "library-probes",
    group="libraries",
    errors=[],
    fix="an installed library that tests for a name that we supply is told what bare torch would tell it",
    edit="none: without us the library finds no such name",
    releases=Releases(),
)
def library_probes() -> Iterator[Change]:
    from .hidden_names import Veils

    yield Veils()
