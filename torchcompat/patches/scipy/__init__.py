"""SciPy (https://docs.scipy.org/doc/scipy/release.html, under "Expired Deprecations")."""

import sys
from typing import Any, Iterator

from torchcompat.engine import settings
from torchcompat.engine.api import (
    DECLINED,
    Args,
    Call,
    Change,
    Function,
    Keyword,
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
from torchcompat.engine.callers import called_by_user

LIBRARY = Library(
    "1.0:1.2 1.2:1.3 1.4:1.4 1.6:1.5 1.8:1.6 1.10:1.7 1.11:1.8 1.13:1.9 2.0:1.10 2.1:1.11 2.2:1.12 2.3:1.13 2.4:1.14 "
    "2.6:1.15 2.8:1.16 2.10:1.17 2.14:1.18"
)
_WINDOWS = """
    barthann bartlett blackman blackmanharris bohman boxcar chebwin cosine exponential flattop gaussian
    general_gaussian hamming hann kaiser nuttall parzen triang tukey
"""
_FROM_NUMPY = """
    absolute angle append arange arctan arctan2 argmax argmin argsort around array asarray bartlett blackman ceil clip
    complex64 complex128 concatenate conj convolve correlate cos cumsum diag diff dot e empty exp eye float32 float64
    floor hamming hanning hstack imag inf int16 int32 int64 interp isinf isnan kaiser linspace loadtxt maximum mean
    median minimum nan ndarray newaxis ones pad pi real reshape shape sign sin sinc sort std sum tan tanh tile transpose
    unwrap var vstack where zeros zeros_like
"""

names = Patch(
    "scipy-names",
    since="1.3",
    errors=["from 'scipy.signal'", "module 'scipy.signal' has no attribute", "cannot import name 'logsumexp'"],
    fix="scipy.signal's windows, integrate.trapz, misc.logsumexp and SciPy's other moved names are restored",
    edit="take windows from scipy.signal.windows, and NumPy's functions from numpy",
    rows=[
        Moved("scipy", "1.12", "numpy", _FROM_NUMPY + " rand=random.rand randn=random.randn ifft=fft.ifft"),
        # These gave a complex result outside the real domain.
        Moved("scipy", "1.12", "numpy.lib.scimath", "sqrt log log2 log10 logn power arccos arcsin arctanh"),
        Moved("scipy.integrate", "1.14", "scipy.integrate", "trapz=trapezoid cumtrapz=cumulative_trapezoid"),
        Moved("scipy.integrate", "1.14", "scipy.integrate", "simps=simpson"),
        Moved("scipy.linalg", "1.9", "scipy.linalg", "pinv2=pinv"),
        Moved("scipy.linalg", "1.13", "numpy", "tri tril triu"),
        Moved("scipy.linalg", "1.17", "numpy", "kron"),
        Moved("scipy.misc", "1.3", "scipy.special", "comb factorial factorial2 logsumexp"),
        Moved("scipy.signal", "1.9", "scipy.signal.windows", "hanning=hann"),
        Moved("scipy.signal", "1.13", "scipy.signal.windows", _WINDOWS),
        Moved("scipy.signal.windows", "1.9", "scipy.signal.windows", "hanning=hann"),
    ],
)

filters = Patch(
    "scipy-filters",
    since="1.14",
    errors=["unexpected keyword argument 'nyq'"],
    fix="firwin, firwin2 and firls take `nyq`, and remez takes `Hz`",
    edit="write fs=2 * nyq, or fs=Hz",
    rows=[
        Keyword("scipy.signal.firwin", "nyq", "fs", "9, 2, nyq=8", times=2),
        Keyword("scipy.signal.firwin2", "nyq", "fs", "9, [0, 4, 8], [1, 1, 0], nyq=8", times=2),
        Keyword("scipy.signal.firls", "nyq", "fs", "9, [0, 2, 4, 8], [1, 1, 0, 0], nyq=8", times=2),
        Keyword("scipy.signal.remez", "Hz", "fs", "9, [0, 2, 4, 8], [1, 0], Hz=16"),
    ],
)


def _keeping_the_axis(original: Function, args: Args, kwargs: Kwargs) -> Any:
    if len(args) > 3 or "keepdims" in kwargs or not called_by_user():
        return DECLINED
    call = dict(zip(("a", "axis", "nan_policy"), args), **kwargs)
    if "a" in call and call.get("axis", 0) is None:  # Over all axes, it kept a single one.
        call.update(a=sys.modules["numpy"].ravel(call["a"]), axis=0)
    return original(keepdims=True, **call)


@patch(
    "scipy-mode",
    since="1.11",
    errors=[],
    fix="stats.mode keeps the axis that it reduces",
    edit="pass keepdims=True",
    follows=settings.WRITTEN_FOR_VARIABLE,
    patterns=[Call("scipy.stats.mode", without=(3, "keepdims"), before="1.11")],
)
def mode() -> Iterator[Change]:
    declared = written_for("scipy")
    if declared is not None and Releases(before="1.11").include(declared):
        yield OnceImported("scipy.stats", lambda: [Wrap("scipy.stats.mode", handler=_keeping_the_axis)])
