"""Matrix factorizations and inverses."""

from types import ModuleType
from typing import Iterator

from ..engine import Change, Releases, Supply, Wrap, find, patch


@patch(
    "linalg-qr",
    group="linalg",
    errors=["module 'torch' has no attribute 'linalg'", "module 'torch.linalg' has no attribute 'qr'"],
    fix="torch.linalg.qr is supplied, on top of torch.qr",
    releases=Releases(before="1.8"),
    probed=True,
)
def linalg_qr() -> Iterator[Change]:
    if find("torch.linalg.qr") is None:
        from .fallbacks.linalg_on_old import qr

        if find("torch.linalg") is None:
            yield Supply("torch.linalg", value=ModuleType("torch.linalg", "Supplied by torchcompat."))
        yield Supply("torch.linalg.qr", value=qr)


@patch(
    "qr",
    group="linalg",
    errors=["is now removed. `torch.qr` is deprecated"],
    fix="torch.qr and Tensor.qr are restored, on top of torch.linalg.qr",
    releases=Releases(since="2.14"),
    probed=True,
)
def removed_qr() -> Iterator[Change]:
    # The name outlives the operator, as a Python function that only raises.
    if find("torch._C._VariableFunctions.qr") is None:
        from .fallbacks.linalg_on_new import qr, qr_method

        yield Supply("torch.qr", value=qr)
        yield Supply("torch.Tensor.qr", value=qr_method)


@patch(
    "linalg-half",
    group="linalg",
    errors=[
        "Low precision dtypes not supported. Got Half",
        "not implemented for 'Half'",
        "is not implemented for type torch.HalfTensor",
    ],
    fix="inverses and determinants of half and bfloat16 matrices are computed in float",
    releases=Releases(),
)
def linalg_half() -> Iterator[Change]:
    from .fallbacks.widening import widen_half_if_refused

    for name in ("inverse", "logdet", "det", "slogdet"):
        for path in ("torch." + name, "torch.Tensor." + name):
            yield Wrap(path, handler=widen_half_if_refused)
    for path in ("torch.linalg.inv", "torch.linalg.det", "torch.linalg.slogdet"):
        if find(path):
            yield Wrap(path, handler=widen_half_if_refused)
