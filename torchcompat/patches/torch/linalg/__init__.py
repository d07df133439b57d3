"""Solvers, factorizations and inverses, under the names of three eras."""

from typing import Dict, Iterator

from torchcompat.engine.api import Call, Change, Function, Import, Name, Supply, Wrap, find, patch, supply_from
from torchcompat.source.paths import expand

# The functions, the first release without them, and what to write now.
_SUCCESSORS = [
    ("gesv", "1.2", "torch.linalg.solve(A, B)"),
    ("potrf pstrf", "1.2", "torch.linalg.cholesky"),
    ("potri", "1.2", "torch.cholesky_inverse"),
    ("potrs", "1.2", "torch.cholesky_solve"),
    ("trtrs", "1.2", "torch.linalg.solve_triangular(A, B, upper=True)"),
    ("btrifact btrifact_with_info btrisolve", "1.2", "torch.linalg.lu_factor and lu_solve"),
    ("gels", "1.3", "torch.linalg.lstsq(A, B).solution"),
    ("solve", "1.12", "torch.linalg.solve(A, B), which takes A first and returns the solution alone"),
    ("lstsq", "1.13", "torch.linalg.lstsq(A, B).solution, which takes A first"),
    ("eig", "1.13", "torch.linalg.eig, which returns complex tensors"),
    ("matrix_rank", "1.13", "torch.linalg.matrix_rank"),
    ("symeig", "2.0", "torch.linalg.eigh(A, UPLO='U')"),
    ("qr", "2.14", "torch.linalg.qr"),
    ("cholesky", "2.14", "torch.linalg.cholesky"),
]
_LINALG_SINCE = {
    "1.7": "norm det",
    "1.8": "cholesky cond eigh eigvalsh inv matrix_rank pinv qr slogdet solve svd",
    "1.9": "vector_norm matrix_norm lstsq svdvals matrix_power multi_dot",
    "1.11": "solve_triangular cross",
}


def _is_gone(path: str) -> bool:
    """A removed function may keep its name, as a Python function that only raises."""
    value = find(path)
    return value is None or getattr(value, "__module__", None) == "torch._linalg_utils"


def _supply_missing(functions: Dict[str, Function]) -> Iterator[Change]:
    from torchcompat.patches.torch.outputs import as_method

    for name, function in functions.items():
        if _is_gone("torch." + name):
            yield Supply("torch." + name, value=function)
            if not name.endswith("unpack"):
                yield Supply("torch.Tensor." + name, value=as_method(function))


@patch(
    "linalg-removed",
    errors=[
        "module 'torch' has no attribute 'gesv'",
        "module 'torch' has no attribute 'potrf'",
        "was deprecated since version 1.9 and is now removed",
    ],
    fix="qr, cholesky, solve, lstsq, symeig, eig, matrix_rank and the LAPACK names of 1.0 are restored",
    edit="use the function of torch.linalg, minding the order of its arguments and results",
    since="1.2",
    probed=True,
    patterns=[
        *(Name("torch.{,Tensor.}{%s}" % names, since=since, edit="use " + new) for names, since, new in _SUCCESSORS),
        Name("torch.btriunpack", edit="use torch.lu_unpack"),
    ],
)
def linalg_removed() -> Iterator[Change]:
    if _is_gone("torch.gesv"):
        from .lapack import LAPACK_NAMES
        from .removed import REMOVED

        yield from _supply_missing({**LAPACK_NAMES, **REMOVED})


@patch(
    "linalg-renamed",
    errors=["module 'torch' has no attribute 'solve'", "module 'torch' has no attribute 'lstsq'"],
    fix="solve, lstsq, lu, triangular_solve, cholesky_solve and their kin are supplied, on top of their LAPACK names",
    edit="use the LAPACK name: gesv, gels, trtrs, potrs, potri, btrifact, btrisolve or btriunpack",
    before="1.2",
    patterns=[
        Name("torch.{,Tensor.}{solve triangular_solve cholesky_solve cholesky_inverse lu lu_solve}", before="1.1"),
        Name("torch.lu_unpack", before="1.1"),
        Name("torch.{,Tensor.}lstsq"),
    ],
)
def linalg_renamed() -> Iterator[Change]:
    from .renamed import RENAMED

    yield from _supply_missing(RENAMED)


@patch(
    "linalg-module",
    errors=["module 'torch' has no attribute 'linalg'", "module 'torch.linalg' has no attribute"],
    fix="torch.linalg is supplied, or completed, for real matrices",
    edit="use the older function at the top of torch: norm, det, inverse, pinverse, solve, svd, symeig",
    before="1.11",
    probed=True,
    patterns=[
        Import("torch.linalg", before="1.7"),
        *(Name("torch.linalg.{%s}" % names, before=since) for since, names in _LINALG_SINCE.items()),
    ],
)
def linalg_module() -> Iterator[Change]:
    if find("torch.linalg.solve_triangular") is None:
        from . import module

        yield from supply_from(module, "torch.linalg", " ".join(_LINALG_SINCE.values()))


@patch(
    "linalg-half",
    errors=[
        "Low precision dtypes not supported. Got Half",
        "not implemented for 'Half'",
        "not supported on CPUType for Half",
        "is not implemented for type torch.HalfTensor",
    ],
    fix="inverses and determinants of half and bfloat16 matrices are computed in float",
    edit="cast the matrix with .float(), and the result back",
    patterns=[
        Call("torch.{,Tensor.}{inverse logdet det slogdet}", argument=(0, "input"), holds="half"),
        Call("torch.linalg.{inv det slogdet}", argument=(0, "A"), holds="half"),
    ],
)
def linalg_half() -> Iterator[Change]:
    from torchcompat.patches.torch.widening import widen_half_if_refused

    for path in filter(find, expand("torch.{,Tensor.}{inverse logdet det slogdet} torch.linalg.{inv det slogdet}")):
        yield Wrap(path, handler=widen_half_if_refused)
