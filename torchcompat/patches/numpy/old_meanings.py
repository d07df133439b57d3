"""What the user's calls meant in the declared NumPy."""

from typing import Any, Iterator

import numpy as np

from torchcompat.engine.api import DECLINED, Args, Change, Function, Kwargs, Wrap, argument, with_argument
from torchcompat.engine.callers import called_by_user

_TRANSFORMS = "fft ifft rfft irfft hfft ihfft fft2 ifft2 rfft2 irfft2 fftn ifftn rfftn irfftn"
_WIDER = {"e": np.float64, "f": np.float64, "F": np.complex128}


def transforms_in_double() -> Iterator[Change]:
    return (Wrap("numpy.fft." + name, handler=_in_double) for name in _TRANSFORMS.split())


def _in_double(original: Function, args: Args, kwargs: Kwargs) -> Any:
    signal = argument(args, kwargs, 0, "a")
    # CuPy's and Dask's arrays answer these functions themselves, and `out` is newer than the old meaning.
    is_foreign = hasattr(signal, "__array_function__") and not isinstance(signal, np.ndarray)
    if is_foreign or "out" in kwargs or not called_by_user():
        return DECLINED
    signal = np.asarray(signal)
    if signal.dtype.char not in _WIDER:
        return DECLINED
    args, kwargs = with_argument(args, kwargs, 0, "a", signal.astype(_WIDER[signal.dtype.char]))
    return original(*args, **kwargs)
