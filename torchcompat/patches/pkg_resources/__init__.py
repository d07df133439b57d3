"""pkg_resources, which left setuptools with its release 82."""

from typing import Iterator

from torchcompat.engine.api import Change, Importable, Library, Name, Releases, patch, running
from torchcompat.engine.supplies import SuppliedModule

LIBRARY = Library("1.0:40 1.6:49 1.13:65 2.5:75 2.11:82", distribution="setuptools", group="python")


# https://setuptools.pypa.io/en/latest/history.html#v82-0-0
@patch(
    "pkg-resources",
    since="82",
    probed=True,  # A program has missed it, whatever the reason.
    errors=["No module named 'pkg_resources'"],
    fix="where pkg_resources is missing, its versions, requirements, resource files and entry points are supplied",
    edit="use importlib.metadata, importlib.resources or packaging",
    patterns=[Name("pkg_resources")],
)
def pkg_resources() -> Iterator[Change]:
    if running(Releases("3.8"), "python"):  # It stands on importlib.metadata.
        yield Importable(SuppliedModule("pkg_resources", pkg_resources, ".pkg_resources.api"))
