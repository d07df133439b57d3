"""Mixed precision."""

from typing import Iterator

from torchcompat.engine.api import Call, Change, Name, Supply, SupplyClass, Wrap, find, patch, supply_missing


@patch(
    "cuda-amp",
    errors=["No module named 'torch.cuda.amp'", "cannot import name 'autocast'"],
    fix="torch.cuda.amp is supplied: loss scaling, and an autocast that refuses where it would have to cast",
    edit="import torch.cuda.amp only where it exists, and train in float elsewhere",
    before="1.6",
    probed=True,
    patterns=[
        Name("torch.cuda.amp", before="1.5"),  # 1.5 has it, with the scaler alone.
        Name("torch.cuda.amp.{autocast autocast_mode custom_fwd custom_bwd}", since="1.5", before="1.6"),
        Name("torch.is_autocast_enabled"),
    ],
)
def cuda_amp() -> Iterator[Change]:
    if find("torch.cuda.amp.autocast") is None:
        from . import autocasting
        from .grad_scaler import CudaGradScaler

        yield from supply_missing(
            "torch.cuda.amp",
            autocast=autocasting.CudaAutocast,
            GradScaler=CudaGradScaler,
            custom_fwd=autocasting.cuda_custom_fwd,
            custom_bwd=autocasting.cuda_custom_bwd,
        )
        yield from _also_in("torch.cuda.amp.autocast_mode", autocast=autocasting.CudaAutocast)
        yield from _also_in("torch.cuda.amp.grad_scaler", GradScaler=CudaGradScaler)
        yield from supply_missing("torch", is_autocast_enabled=autocasting.is_autocast_enabled)


@patch(
    "amp",
    errors=["No module named 'torch.amp'", "cannot import name 'GradScaler'", "cannot import name 'custom_bwd'"],
    fix="torch.amp and torch.autocast are supplied, on top of the autocast that this release has",
    edit="use autocast, GradScaler, custom_fwd and custom_bwd from torch.cuda.amp",
    before="2.4",
    probed=True,
    patterns=[
        Name("torch.autocast", before="1.10"),
        Name("torch.amp", before="1.12"),
        Name("torch.amp.{GradScaler grad_scaler}", before="2.3"),
        Name("torch.amp.{custom_fwd custom_bwd}"),
    ],
)
def amp() -> Iterator[Change]:
    if find("torch.amp.custom_fwd") is None:
        from . import autocasting
        from .grad_scaler import GradScaler

        yield from supply_missing(
            "torch.amp", GradScaler=GradScaler, custom_fwd=autocasting.custom_fwd, custom_bwd=autocasting.custom_bwd
        )
        if autocasting.ANY_DEVICE is None:
            yield SupplyClass("torch.amp.autocast", "torch.autocast", value=autocasting.Autocast)
        elif find("torch.amp.autocast") is None:
            yield Supply("torch.amp.autocast", value=autocasting.ANY_DEVICE)
        yield from _also_in("torch.amp.autocast_mode", autocast=autocasting.ANY_DEVICE or autocasting.Autocast)
        yield from _also_in("torch.amp.grad_scaler", GradScaler=GradScaler)


@patch(
    "autocast-options",
    errors=["got an unexpected keyword argument 'dtype'"],
    fix="torch.cuda.amp.autocast accepts `cache_enabled`, and a `dtype` that it can honour",
    edit="pass only `enabled` to torch.cuda.amp.autocast",
    since="1.6",
    before="1.10",
    keywords="dtype cache_enabled",
    patterns=[Call("torch.cuda.amp.{,autocast_mode.}autocast", keywords="dtype cache_enabled")],
)
def autocast_options() -> Iterator[Change]:
    from .autocasting import ANY_DEVICE, CUDA_ONLY, accept_newer_options

    if CUDA_ONLY is not None and ANY_DEVICE is None:
        yield Wrap("torch.cuda.amp.autocast.__init__", handler=accept_newer_options)


@patch(
    "autocast-devices",
    errors=["autocast device_type must be", "unsupported autocast device_type", "unsupported scalarType"],
    fix="a disabled autocast does nothing for a device type that this release cannot autocast on",
    edit='enter autocast only if the device type is "cuda" or "cpu"',
    since="1.10",
)
def autocast_devices() -> Iterator[Change]:
    from .autocasting import ANY_DEVICE, do_nothing_if_disabled

    if ANY_DEVICE is not None:
        yield Wrap("torch.autocast.__init__", handler=do_nothing_if_disabled, inlined=True)


def _also_in(module: str, **classes: type) -> Iterator[Change]:
    """The submodule that defines these classes in later releases. Editors write their imports from there."""
    if find(module) is None:
        yield from supply_missing(module)
        yield from (Supply(module + "." + name, value=value) for name, value in classes.items())
