"""Names that libraries use as version tests, and no-ops. Either can mislead a working program, so all are opt-in."""

from functools import partial
from types import SimpleNamespace
from typing import Iterator

from torchcompat.engine.api import Change, Supply, Wrap, find, parameters_of, patch, supply_from, supply_missing
from torchcompat.engine.versions import Releases, running
from torchcompat.source.patterns import Call, Name

_ATTENTION = "torch.nn.functional.scaled_dot_product_attention"


@patch(
    "compile",
    errors=["module 'torch' has no attribute 'compile'", "has no attribute 'compiler'", "'is_compiling'"],
    fix="torch.compile and torch.compiler are supplied, and leave the code to run eagerly",
    edit="call torch.compile only if hasattr(torch, 'compile')",
    before="2.3",
    probed=True,
    default=False,
    patterns=[
        Name("torch.compile", before="2.0"),
        Name("torch.compiler.{disable reset}", before="2.1", edit="test hasattr(torch, 'compiler') first"),
        Name("torch.compiler.is_compiling", edit="test that torch has compiler.is_compiling first"),
    ],
)
def patch_eager_compile() -> Iterator[Change]:
    if find("torch.compiler.is_compiling") is None:
        from . import eager_compile as eager

        yield from supply_missing("torch", compile=eager.compile)
        yield from supply_missing("torch.nn.Module", compile=eager.compile_in_place)
        yield from supply_from(eager, "torch.compiler", "disable reset is_compiling")


@patch(
    "attention",
    errors=[
        "has no attribute 'scaled_dot_product_attention'",
        "unexpected keyword argument 'scale'",
        "unexpected keyword argument 'enable_gqa'",
    ],
    fix="scaled_dot_product_attention is supplied with all its options, and the choice of a kernel is ignored",
    edit="write it out: softmax(q @ k.transpose(-2, -1) * scale + mask, -1) @ v",
    before="2.5",
    default=False,
    keywords="scale enable_gqa",
    patterns=[
        Name(_ATTENTION, before="2.0"),
        Call(_ATTENTION, keywords="scale", before="2.1", edit="multiply the query by scale * sqrt(its last size)"),
        Call(_ATTENTION, keywords="enable_gqa", edit="repeat the heads of key and value with repeat_interleave"),
        Name("torch.backends.cuda.sdp_kernel", before="1.13", edit="drop the choice of a kernel"),
        Name("torch.nn.attention.{sdpa_kernel SDPBackend}", before="2.3", edit="drop the choice of a kernel"),
    ],
)
def patch_attention() -> Iterator[Change]:
    from . import attention

    if find(_ATTENTION) is None:
        yield Supply(_ATTENTION, value=attention.scaled_dot_product_attention)
    else:
        yield Wrap(_ATTENTION, handler=attention.honour_newer_options)
    yield from supply_missing("torch.backends.cuda", sdp_kernel=attention.sdp_kernel)
    native_choice = find("torch.backends.cuda.sdp_kernel")
    if native_choice is not None and "enable_cudnn" not in parameters_of(native_choice):
        handler = partial(attention.drop_unknown_kernels, parameters_of(native_choice))
        yield Wrap("torch.backends.cuda.sdp_kernel", handler=handler)
    if running(Releases(before="2.3")):  # From then on the package is real, and loaded on demand.
        yield from supply_missing("torch.nn.attention", sdpa_kernel=attention.sdpa_kernel)
        yield Supply("torch.nn.attention.SDPBackend", value=attention.SDPBackend)


@patch(
    "hardware-queries",
    errors=["has no attribute 'set_float32_matmul_precision'", "has no attribute 'mps'"],
    fix="switches for TF32 are accepted and ignored, and MPS and bfloat16 are reported as absent",
    edit="test for the name with hasattr first",
    before="1.12",
    probed=True,
    default=False,
    patterns=[
        Name("torch.{set get}_float32_matmul_precision torch.backends.mps"),
        Name("torch.cuda.is_bf16_supported", before="1.10"),
        Name("torch.backends.cuda.matmul", before="1.7"),
    ],
)
def hardware_queries() -> Iterator[Change]:
    if find("torch.set_float32_matmul_precision") is None:
        from . import hardware

        yield from supply_from(hardware, "torch", "{set get}_float32_matmul_precision")
        yield from supply_missing("torch.backends.mps", is_available=hardware.absent, is_built=hardware.absent)
        yield from supply_missing("torch.cuda", is_bf16_supported=hardware.absent)
        if find("torch.backends.cuda.matmul") is None:
            yield Supply("torch.backends.cuda.matmul", value=SimpleNamespace(allow_tf32=False))


@patch(
    "autocast-ignored",
    errors=["cannot autocast"],
    fix="an autocast region that this release cannot honour runs without casts",
    edit="pass enabled=False to autocast on this release",
    before="1.10",
    default=False,
    patterns=[Call("torch.{,amp.}autocast", argument=(0, "device_type"), equals=["cpu"], without=(2, "enabled"))],
)
def autocast_ignored() -> Iterator[Change]:
    from torchcompat.patches.torch.amp import autocasting

    yield Supply(autocasting.__name__ + ".unavailable", value=autocasting.run_without_casts)
