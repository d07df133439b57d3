"""SciPy's moved names. Data alone."""

from torchcompat.engine.removed_names import renamed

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

NAMES = {
    "scipy": {
        "1.12": {
            **renamed("numpy.", _FROM_NUMPY),
            # These gave a complex result outside the real domain.
            **renamed("numpy.lib.scimath.", "sqrt log log2 log10 logn power arccos arcsin arctanh"),
            **renamed("numpy.random.", "rand randn"),
            "ifft": "numpy.fft.ifft",
        }
    },
    "scipy.integrate": {
        "1.14": renamed("scipy.integrate.", "trapz=trapezoid cumtrapz=cumulative_trapezoid simps=simpson")
    },
    "scipy.linalg": {
        "1.9": {"pinv2": "scipy.linalg.pinv"},
        "1.13": renamed("numpy.", "tri tril triu"),
        "1.17": {"kron": "numpy.kron"},
    },
    "scipy.misc": {"1.3": renamed("scipy.special.", "comb factorial factorial2 logsumexp")},
    "scipy.signal": {
        "1.9": {"hanning": "scipy.signal.windows.hann"},
        "1.13": renamed("scipy.signal.windows.", _WINDOWS),
    },
    "scipy.signal.windows": {"1.9": {"hanning": "scipy.signal.windows.hann"}},
}
