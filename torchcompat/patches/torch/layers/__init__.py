"""Layers, and options of layers, that newer model code takes for granted."""

from typing import Iterator

from torchcompat.engine.api import Call, Change, Name, Supply, SupplyClass, Wrap, find, patch


@patch(
    "activations",
    errors=["has no attribute 'SiLU'", "has no attribute 'GELU'", "has no attribute 'Mish'"],
    fix="SiLU, GELU and Mish are supplied, as modules and as functions",
    edit="write it out: x * sigmoid(x) for SiLU, x * tanh(softplus(x)) for Mish, the erf formula for GELU",
    before="1.9",
    probed=True,
    patterns=[
        Name("torch.nn.functional.gelu", before="1.2", edit="write x * 0.5 * (1 + torch.erf(x / 2 ** 0.5))"),
        Name("torch.nn.GELU", before="1.4", edit="write a module for x * 0.5 * (1 + torch.erf(x / 2 ** 0.5))"),
        Name("torch.nn.{SiLU functional.silu}", before="1.7", edit="write x * torch.sigmoid(x)"),
        Name("torch.nn.{Mish functional.mish}", edit="write x * torch.tanh(F.softplus(x))"),
    ],
)
def patch_activations() -> Iterator[Change]:
    for name in ("SiLU", "GELU", "Mish"):
        if find("torch.nn." + name) is None:
            from . import activations

            homes = ["torch.nn.{}{}".format(home, name) for home in ("modules.activation.", "modules.", "")]
            yield SupplyClass(*homes, value=getattr(activations, name))
            if find("torch.nn.functional." + name.lower()) is None:
                yield Supply("torch.nn.functional." + name.lower(), value=getattr(activations, name.lower()))


@patch(
    "gelu-approximate",
    errors=["got an unexpected keyword argument 'approximate'", "takes 1 positional argument but 2 were given"],
    fix="gelu and nn.GELU honour `approximate`",
    edit="drop `approximate`, or write 0.5 * x * (1 + tanh(0.7978845608 * (x + 0.044715 * x ** 3)))",
    since="1.2",
    before="1.12",
    keywords="approximate",
    patterns=[
        Call("torch.nn.functional.gelu", argument=(1, "approximate")),
        Call("torch.nn.GELU", argument=(0, "approximate")),
    ],
)
def gelu_approximate() -> Iterator[Change]:
    from . import activations

    yield Wrap("torch.nn.functional.gelu", handler=activations.honour_approximate)
    if activations.NATIVE_GELU is not None:
        yield Wrap("torch.nn.GELU.__init__", handler=activations.construct_approximate)


@patch(
    "padding-same",
    errors=["argument 'padding' (position 5) must be tuple of ints, not str"],
    fix='convolutions honour padding="same" and padding="valid"',
    edit='pass a number: dilation * (kernel_size - 1) // 2 for "same" with an odd kernel, 0 for "valid"',
    before="1.9",
    patterns=[
        Call("torch.{nn.Conv nn.functional.conv conv}{1 2 3}d", argument=(4, "padding"), equals=["same", "valid"])
    ],
)
def padding_same() -> Iterator[Change]:
    from .padding import convolve_with_named_padding, prepare_padding_mode

    for name in ("conv1d", "conv2d", "conv3d"):
        yield Wrap("torch." + name, "torch.nn.functional." + name, handler=convolve_with_named_padding)
    yield Wrap("torch.nn.modules.conv._ConvNd.__init__", handler=prepare_padding_mode)


@patch(
    "transformer-layers",
    errors=[
        "unexpected keyword argument 'is_causal'",
        "unexpected keyword argument 'src_is_causal'",
        "unexpected keyword argument 'tgt_is_causal'",
        "object has no attribute 'batch_first'",
        "object has no attribute 'self_attn'",
    ],
    fix="torch's transformers call a layer, encoder or decoder from before `is_causal` as they did then",
    edit="let your layer's forward take **kwargs, and give it a `self_attn` that has `batch_first`",
    since="1.14",
)
def transformer_layers() -> Iterator[Change]:
    from .transformers import HANDLERS

    for name, handler in HANDLERS.items():
        yield Wrap("torch.nn.{}.forward".format(name), handler=handler, plain=True)
