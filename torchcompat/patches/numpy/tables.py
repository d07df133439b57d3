"""NumPy's removed names. Data alone."""

from torchcompat.engine.removed_names import renamed

_OURS = ".numpy.removed."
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

NAMES = {
    "numpy": {
        "1.23": renamed(_OURS, "asscalar alen"),
        "1.24": {
            **renamed("", "float int bool complex object str long=int unicode=str warnings"),
            "typeDict": "numpy.sctypeDict",
        },
        "2.0": {
            **renamed("numpy.", " ".join([_SCALARS, _CONSTANTS, _FUNCTIONS])),
            **renamed("numpy.exceptions.", _EXCEPTIONS),
            **renamed(_OURS, "NINF PZERO NZERO asfarray msort cast sctypes issubsctype issubclass_ find_common_type"),
            "math": "math",
        },
        "2.4": {"trapz": "numpy.trapezoid", "in1d": _OURS + "in1d"},
        "2.5": {"row_stack": "numpy.vstack"},
    },
    "numpy.lib": {"2.0": renamed("numpy.", _IN_LIB)},
}
