"""PyYAML, which reads the configuration of many repositories."""

from typing import Any, Iterator

from torchcompat.engine import DECLINED, Args, Change, Function, Kwargs, Wrap, find
from torchcompat.patches.records import neighbour
from torchcompat.source.patterns import Call


def _with_full_loader(original: Function, args: Args, kwargs: Kwargs) -> Any:
    """The default of PyYAML 5. Unlike that of PyYAML 3, it calls nothing that the file names."""
    if len(args) + len(kwargs) != 1 or "Loader" in kwargs:
        return DECLINED
    return original(*args, Loader=find("yaml.FullLoader"), **kwargs)


@neighbour(
    "yaml-loader",
    "yaml",
    "6.0",
    errors=["missing 1 required positional argument: 'Loader'"],
    fix="yaml.load and load_all without a Loader use FullLoader, as in PyYAML 5",
    edit="write yaml.safe_load",
    patterns=[Call("yaml.{load load_all}", without=(1, "Loader"))],
)
def loader() -> Iterator[Change]:
    yield Wrap("yaml.load", handler=_with_full_loader)
    yield Wrap("yaml.load_all", handler=_with_full_loader)
