"""Solvers, factorizations and inverses, under the names of three eras."""

from types import ModuleType
from typing import Dict, Iterator

from ..engine import Change, Function, Releases, Supply, Wrap, find, patch


def _is_gone(path: str) -> bool:
    """A removed function may keep its name, as a Python function that only raises."""
    value = find(path)
    return value is None or getattr(value, "__module__", None) == "torch._linalg_utils"


def _supply_missing(functions: Dict[str, Function]) -> Iterator[Change]:
    from .fallbacks.outputs import as_method

    for name, function in functions.items():
        if _is_gone("torch." + name):
            yield Supply("torch." + name, value=function)
            if not name.endswith("unpack"):
                yield Supply("torch.Tensor." + name, value=as_method(function))


@patch(
    "linalg-removed",
    group="linalg",
    errors=[
        "module 'torch' has no attribute 'gesv'",
        "module 'torch' has no attribute 'potrf'",
        "was deprecated since version 1.9 and is now removed",
    ],
    fix="qr, cholesky, solve, lstsq, symeig, eig, matrix_rank and the LAPACK names of 1.0 are restored",
    releases=Releases(since="1.2"),
    probed=True,
)
def linalg_removed() -> Iterator[Change]:
    if _is_gone("torch.gesv"):
        from .fallbacks.linalg_lapack import LAPACK_NAMES
        from .fallbacks.linalg_removed import REMOVED

        yield from _supply_missing({**LAPACK_NAMES, **REMOVED})


@patch(
    "linalg-renamed",
    group="linalg",
    errors=["module 'torch' has no attribute 'solve'", "module 'torch' has no attribute 'lstsq'"],
    fix="solve, lstsq, lu, triangular_solve, cholesky_solve and their kin are supplied, on top of their LAPACK names",
    releases=Releases(before="1.2"),
)
def linalg_renamed() -> Iterator[Change]:
    from .fallbacks.linalg_renamed import RENAMED

    yield from _supply_missing(RENAMED)


@patch(
    "linalg-module",
    group="linalg",
    errors=["module 'torch' has no attribute 'linalg'", "module 'torch.linalg' has no attribute"],
    fix="torch.linalg is supplied, or completed, for real matrices",
    releases=Releases(before="1.11"),
    probed=True,
)
def linalg_module() -> Iterator[Change]:
    if find("torch.linalg.solve_triangular") is not None:
        return
    from .fallbacks.linalg_module import FUNCTIONS

    if find("torch.linalg") is None:
        yield Supply("torch.linalg", value=ModuleType("torch.linalg", "Supplied by torchcompat."))
    for name, function in FUNCTIONS.items():
        if find("torch.linalg." + name) is None:
            yield Supply("torch.linalg." + name, value=function)


@patch(
    "linalg-half",
    group="linalg",
    errors=[
        "Low precision dtypes not supported. Got Half",
        "not implemented for 'Half'",
        "not supported on CPUType for Half",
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
