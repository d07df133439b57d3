"""The two sets of names for the windows of `resample`.

2.0 renamed them, and still admits the old ones. But it then takes every name other than "sinc_interp_hann" for the
Kaiser window, so "sinc_interpolation", the old default, silently changes the filter.
"""

from typing import Any, Dict, Optional

from torch import Tensor

from torchcompat.engine.api import DECLINED, Args, Function, Kwargs, argument, find, with_argument

_resample = find("torchaudio.functional.resample")


def rename(names: Dict[str, str], position: int, function: Function, args: Args, kwargs: Kwargs) -> Any:
    method = argument(args, kwargs, position, "resampling_method")
    if not isinstance(method, str) or method not in names:
        return DECLINED
    args, kwargs = with_argument(args, kwargs, position, "resampling_method", names[method])
    return function(*args, **kwargs)


def resample(
    waveform: Tensor,
    orig_freq: int,
    new_freq: int,
    lowpass_filter_width: int = 6,
    rolloff: float = 0.99,
    resampling_method: str = "sinc_interp_hann",
    beta: Optional[float] = None,
) -> Tensor:
    """What TorchScript and torch.compile read from 2.0 on, since no handler runs there."""
    method = "sinc_interp_hann" if resampling_method == "sinc_interpolation" else resampling_method
    resampled: Tensor = _resample(waveform, orig_freq, new_freq, lowpass_filter_width, rolloff, method, beta)
    return resampled
