"""What concerns every library. This folder is loaded with the first of the others."""

from typing import Iterator

from torchcompat.engine.api import Change, Library, patch

LIBRARY = Library("1.0:3.6 1.2:3.7 1.7:3.8 1.11:3.9 2.0:3.10 2.2:3.11 2.5:3.12 2.9:3.13", group="libraries")


@patch(
    "library-probes",
    errors=[],
    fix="a line that tests for a name, a module or a keyword that we supply is told what it would be told without us",
    edit="none: without us the test finds no such name",
    library=None,
)
def library_probes() -> Iterator[Change]:
    from .hidden_names import HiddenNames

    yield HiddenNames()
