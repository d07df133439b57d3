"""Layers, and options of layers, that newer model code takes for granted."""

from typing import Iterator

from ..engine import Change, Releases, Supply, Wrap, find, patch
from ..engine.supplies import SupplyClass


@patch(
    "activations",
    group="layers",
    errors=["has no attribute 'SiLU'", "has no attribute 'GELU'", "has no attribute 'Mish'"],
    fix="SiLU, GELU and Mish are supplied, as modules and as functions",
    releases=Releases(before="1.9"),
    probed=True,
)
def activations() -> Iterator[Change]:
    for name in ("SiLU", "GELU", "Mish"):
        if find("torch.nn." + name) is None:
            from .fallbacks import activations

            homes = ["torch.nn.{}{}".format(home, name) for home in ("modules.activation.", "modules.", "")]
            yield SupplyClass(*homes, value=getattr(activations, name))
            if find("torch.nn.functional." + name.lower()) is None:
                yield Supply("torch.nn.functional." + name.lower(), value=getattr(activations, name.lower()))


@patch(
    "gelu-approximate",
    group="layers",
    errors=["got an unexpected keyword argument 'approximate'", "takes 1 positional argument but 2 were given"],
    fix="gelu and nn.GELU honour `approximate`",
    releases=Releases(since="1.2", before="1.12"),
)
def gelu_approximate() -> Iterator[Change]:
    from .fallbacks import activations

    yield Wrap("torch.nn.functional.gelu", handler=activations.honour_approximate)
    if activations.NATIVE_GELU is not None:
        yield Wrap("torch.nn.GELU.__init__", handler=activations.construct_approximate)


@patch(
    "padding-same",
    group="layers",
    errors=["argument 'padding' (position 5) must be tuple of ints, not str"],
    fix='convolutions honour padding="same" and padding="valid"',
    releases=Releases(before="1.9"),
)
def padding_same() -> Iterator[Change]:
    from .fallbacks.padding import convolve_with_named_padding, prepare_padding_mode

    for name in ("conv1d", "conv2d", "conv3d"):
        yield Wrap("torch." + name, "torch.nn.functional." + name, handler=convolve_with_named_padding)
    yield Wrap("torch.nn.modules.conv._ConvNd.__init__", handler=prepare_padding_mode)
