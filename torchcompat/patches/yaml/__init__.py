"""PyYAML, which reads the configuration of many repositories."""

from typing import Any, Iterator

from torchcompat.engine.api import DECLINED, Args, Call, Change, Function, Kwargs, Library, Wrap, find, patch

LIBRARY = Library("1.0:3.13 1.1:5.1 1.10:6.0", distribution="PyYAML")


def _with_full_loader(original: Function, args: Args, kwargs: Kwargs) -> Any:
    """The default of PyYAML 5. Unlike that of PyYAML 3, it calls nothing that the file names."""
    if len(args) + len(kwargs) != 1 or "Loader" in kwargs:
        return DECLINED
    return original(*args, Loader=find("yaml.FullLoader"), **kwargs)


# https://github.com/yaml/pyyaml/wiki/PyYAML-yaml.load(input)-Deprecation
@patch(
    "yaml-loader",
    since="6.0",
    errors=["missing 1 required positional argument: 'Loader'"],
    fix="yaml.load and load_all without a Loader use FullLoader, as in PyYAML 5",
    edit="write yaml.safe_load",
    patterns=[Call("yaml.{load load_all}", without=(1, "Loader"))],
)
def loader() -> Iterator[Change]:
    yield Wrap("yaml.load", handler=_with_full_loader)
    yield Wrap("yaml.load_all", handler=_with_full_loader)
