"""NumPy. These plans run in the middle of `import torch`, so they stay small."""

import sys
from typing import Any, Iterator

from torchcompat.engine import settings
from torchcompat.engine.api import (
    DECLINED,
    Args,
    Call,
    Change,
    Function,
    Kwargs,
    Library,
    Moved,
    OnceImported,
    Patch,
    Releases,
    Wrap,
    patch,
    written_for,
)

LIBRARY = Library(
    "1.0:1.16 1.2:1.17 1.4:1.18 1.6:1.19 1.8:1.20 1.10:1.21 1.11:1.22 1.12:1.23 2.0:1.24 2.1:1.26 2.4:2.0 2.5:2.1 "
    "2.6:2.2 2.8:2.3 2.10:2.4 2.14:2.5"
)
_OURS = ".numpy.removed"
_SCALARS = """
    float_=float64 complex_=complex128 cfloat=complex128 singlecomplex=complex64 longfloat=longdouble
    longcomplex=clongdouble clongfloat=clongdouble string_=bytes_ unicode_=str_ bool8=bool_ int0=intp uint0=uintp
    str0=str_ bytes0=bytes_ void0=void object0=object_
"""
_CONSTANTS = "Inf=inf Infinity=inf infty=inf PINF=inf NaN=nan NAN=nan"
_FUNCTIONS = "product=prod cumproduct=cumprod alltrue=all sometrue=any round_=round mat=asmatrix"
_EXCEPTIONS = "AxisError ComplexWarning RankWarning VisibleDeprecationWarning ModuleDeprecationWarning TooHardError"
_IN_LIB = """
    angle append apply_along_axis array_split average bartlett bincount blackman broadcast_arrays broadcast_to
    column_stack copy corrcoef cov delete diag diff digitize dstack expand_dims eye flip fliplr flipud gradient hamming
    hanning histogram hsplit i0 imag insert interp isin kaiser kron load loadtxt median meshgrid nan_to_num pad
    percentile polyfit polyval quantile real rot90 save savetxt savez select sinc split tile tril triu trim_zeros
    unique unravel_index unwrap vectorize vsplit
"""

# https://numpy.org/doc/stable/numpy_2_0_migration_guide.html#changes-to-namespaces
names = Patch(
    "numpy-names",
    since="1.23",
    errors=["module 'numpy' has no attribute", "was removed in the NumPy 2.0 release", "module 'numpy.lib' has no"],
    fix="np.float, np.Inf, np.product and the other removed names work, unless a line only tests for them",
    edit="use the builtin or today's name: float for np.float, np.inf for np.Inf, np.prod for np.product",
    rows=[
        Moved("numpy", "1.23", _OURS, "asscalar alen"),
        Moved("numpy", "1.24", "", "float int complex object str unicode=str warnings typeDict=numpy.sctypeDict"),
        Moved("numpy", "1.24", "", "bool long=int", before="2.0"),
        Moved("numpy", "2.0", "numpy", " ".join([_SCALARS, _CONSTANTS, _FUNCTIONS])),
        Moved("numpy", "2.0", "numpy.exceptions", _EXCEPTIONS),
        Moved("numpy", "2.0", _OURS, "NINF PZERO NZERO asfarray msort cast sctypes issubsctype issubclass_"),
        Moved("numpy", "2.0", "", "math find_common_type=.numpy.removed.find_common_type"),
        Moved("numpy", "2.4", "", "trapz=numpy.trapezoid in1d=.numpy.removed.in1d"),
        Moved("numpy", "2.5", "numpy", "row_stack=vstack"),
        Moved("numpy.lib", "2.0", "numpy", _IN_LIB),
    ],
)


def _from_bytes(original: Function, args: Args, kwargs: Kwargs) -> Any:
    call = dict(zip(("string", "dtype", "count", "sep"), args), **kwargs)
    malformed = len(call) != len(args) + len(kwargs) or not {"string", "dtype", "count", "sep"}.issuperset(call)
    if malformed or "string" not in call or call.get("sep") not in ("", None):
        return DECLINED
    data = call["string"].encode() if isinstance(call["string"], str) else call["string"]
    # A copy, as it was: the buffer's own view would be read-only.
    return sys.modules["numpy"].frombuffer(data, call.get("dtype", float), call.get("count", -1)).copy()


@patch(
    "numpy-fromstring",
    since="2.3",
    errors=["The binary mode of fromstring is removed", "fromstring() requires a non-empty 'sep' argument"],
    fix="np.fromstring reads bytes",
    edit="write np.frombuffer(data, dtype).copy()",
    patterns=[
        Call("numpy.fromstring", without=(3, "sep")),
        Call("numpy.fromstring", argument=(3, "sep"), equals=[""]),
    ],
)
def fromstring() -> Iterator[Change]:
    yield Wrap("numpy.fromstring", handler=_from_bytes)


@patch(
    "numpy-fft",
    since="2.0",
    errors=[],
    fix="np.fft computes in double precision whatever its input",
    edit="pass x.astype(np.float64)",
    follows=settings.WRITTEN_FOR_VARIABLE,
    patterns=[Call("numpy.fft.{,i}{,r}fft{,2,n}", before="2.0", when="the signal is float32")],
)
def fft() -> Iterator[Change]:
    declared = written_for("numpy")
    if declared is not None and Releases(before="2.0").include(declared):
        from .old_meanings import transforms_in_double

        yield OnceImported("numpy.fft", transforms_in_double)


# https://numpy.org/doc/stable/reference/generated/numpy.linalg.solve.html
@patch(
    "numpy-solve",
    since="2.0",
    errors=["solve: Input operand 1 has a mismatch in its core dimension 0"],
    fix="np.linalg.solve takes one vector for each matrix of a stack",
    edit="write np.linalg.solve(a, b[..., None])[..., 0]",
)
def solve() -> Iterator[Change]:
    from .stacks import solve_for_vectors

    # The kernel under the public function, which Numba and the array libraries know by its identity.
    yield Wrap("numpy.linalg._umath_linalg.solve", handler=solve_for_vectors)
